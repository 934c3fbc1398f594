"""Reasons to look twice at a called gene."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Ints
from scverdict.catalog import DEFAULT
from scverdict.infer.ambient import ambient_sources
from scverdict.run.results import Results
from scverdict.study.study import Study
from scverdict.verdict.fragility import Fragility, check_fragility
from scverdict.verdict.power import detectable_change

ONE_DONOR, DEPTH, CELLS, AMBIENT, SUBTYPES = (
    "rests on one donor",
    "follows depth",
    "follows cell numbers",
    "likely ambient RNA",
    "subtype shift",
)


def with_flags(
    genes: pd.DataFrame, results: Results, shifts: Mapping[int, Mapping[int, str]]
) -> pd.DataFrame:
    """`genes` holds all genes of each comparison in turn, in the input's order."""
    study = results.study
    shape = len(study.outlines), len(study.genes)
    flags = genes["flags"].to_numpy(object, copy=True).reshape(shape)
    called = genes["called"].to_numpy().reshape(shape)
    source = _ambient(genes, study, called)
    detectable = np.full(shape, np.nan)
    totals = study.sums @ np.ones(len(study.genes))

    for index, (outline, outcomes) in enumerate(zip(study.outlines, results.outcomes, strict=True)):
        found: list[tuple[int, str]] = []
        mixed = next(one for one in outcomes if one.workflow.name == DEFAULT)
        if mixed.estimates and not outline.hypothesis.is_joint:
            detectable[index, mixed.gene_rows] = detectable_change(mixed.estimates, results.settings)
            if len(rows := mixed.gene_rows[called[index, mixed.gene_rows]]) and outline.kind != "cells":
                found += _fragile(check_fragility(study, outline, mixed, rows, totals), rows)
        found += [
            (gene, f"{AMBIENT} ({study.outlines[source[index, gene]].cell_type})")
            for gene in np.flatnonzero(source[index] >= 0).tolist()
        ]
        found += [(gene, f"{SUBTYPES} ({label})") for gene, label in shifts.get(index, {}).items()]
        for gene, text in found:
            if called[index, gene]:
                flags[index, gene] = "; ".join(filter(None, (flags[index, gene], text)))
    return genes.assign(flags=flags.ravel(), detectable_log2fc=detectable.ravel())


def _fragile(fragility: Fragility, rows: Ints) -> Iterator[tuple[int, str]]:
    yield from (
        (gene, f"{ONE_DONOR} ({donor})") for gene, donor in zip(rows, fragility.donor, strict=True) if donor
    )
    yield from ((gene, DEPTH) for gene in rows[fragility.follows_depth])
    yield from ((gene, CELLS) for gene in rows[fragility.follows_cells])


def _ambient(genes: pd.DataFrame, study: Study, called: Flags) -> Ints:
    """Comparisons × genes: the comparison that a call's RNA could have leaked from, or -1."""
    effect, low, high = (
        genes[f"log2fc{end}"].to_numpy().reshape(called.shape) for end in ("", "_low", "_high")
    )
    source, contrasts = np.full(called.shape, -1), pd.Series([one.contrast for one in study.outlines])
    for alike in contrasts.groupby(contrasts).indices.values():
        sums = np.array([study.outlines[k].compared @ study.outlines[k].gather(study.sums) for k in alike])
        share, error = sums / sums.sum(axis=1, keepdims=True), (high[alike] - low[alike]) / 4
        source[alike] = np.append(alike, -1)[ambient_sources(share, effect[alike], error, called[alike])]
    return source
