"""What a benchmark records of a data set itself."""

from dataclasses import asdict
from typing import Any

import numpy as np

from scverdict.benchmark.data_sets import DataSet
from scverdict.score.pvca import leading_components, log_normalised_sample, pvca
from scverdict.study.comparison import Comparison

_MAPPED_CELLS = 400


def profile(data: DataSet, detailed: bool) -> dict[str, Any]:
    comparison = data.comparison
    counts, side = comparison.counts, comparison.design.side
    group = comparison.sample * 0 if side is None else side[comparison.sample]
    shares = pvca(counts, {"batch": comparison.batch, "group": group})
    about: dict[str, Any] = {
        "figures": {
            "cells": counts.shape[0],
            "genes": counts.shape[1],
            "changed_genes": None if data.truth is None else int(np.count_nonzero(data.truth)),
            "zero_rate": 1 - counts.nnz / (counts.shape[0] * counts.shape[1]),
            "depth": float(counts.data.mean()),
            **{f"pvca_{name.replace(':', '_by_')}": share for name, share in shares.items()},
        },
        "notes": [asdict(note) for note in data.study.notes] if data.truth is None else [],
    }
    if detailed:
        about["contrast"] = comparison.contrast
        about["genes"] = data.genes[["gene", "symbol"]].to_dict("list")
        about["tsne"] = _tsne(comparison) if comparison.batch.any() else {}
    return about


def _tsne(comparison: Comparison) -> dict[str, list[Any]]:
    """A sample of the cells, from their leading components."""
    from sklearn.manifold import TSNE

    cells, values = log_normalised_sample(comparison.counts, _MAPPED_CELLS)
    if len(cells) < 10:
        return {}
    explained, components = leading_components(values)
    tsne = TSNE(perplexity=min(30, len(cells) / 4), max_iter=400, random_state=0)
    x, y = tsne.fit_transform(components.T * np.sqrt(explained + 1e-12)).astype(float).round(2).T
    condition = comparison.design.samples["condition"].astype(str).to_numpy()[comparison.sample[cells]]
    batch = comparison.batch[cells] + 1
    return {"x": x.tolist(), "y": y.tolist(), "batch": batch.tolist(), "condition": condition.tolist()}
