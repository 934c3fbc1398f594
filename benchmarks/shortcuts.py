"""Compare MNN's and Seurat's shortcuts for large studies with their exact forms."""

from contextlib import nullcontext
from unittest.mock import patch

import click
import pandas as pd
from anndata import AnnData
from concordance import concordance, signed_log_p

import scverdict
from scverdict.catalog.workflows import BUILT_IN
from scverdict.correct import mnn, seurat
from scverdict.score.truth import Calls, paupr
from scverdict.simulate.donors import DonorSettings, simulate

DESIGN = {"condition": "group", "reference": "control", "batch": "batch"}


def score(table: pd.DataFrame, truth: pd.Series) -> float:
    calls = Calls.of(table["effect"].to_numpy(), table["log10_pvalue"].to_numpy())
    return paupr(calls, truth[table.index].to_numpy())


def results(study: AnnData, workflows: list[str]) -> dict[str, pd.DataFrame]:
    table = scverdict.test(study, **DESIGN, workflow=workflows, threads=1).set_index("gene")
    return {name: table[table["workflow"] == name] for name in workflows}


def simulated(cells: int, genes: int, batches: int, log2fc: float = 1.0) -> AnnData:
    """Each batch is a donor with both groups, and about a fifth of the counts are above zero."""
    size = {"genes": genes, "cells": cells // (2 * batches), "cells_sd": 0.0, "depth": 0.4}
    settings = DonorSettings("paired", batches, batches, batches=batches, log2fc=log2fc, **size)
    return simulate(settings, seed=1)


def main() -> None:
    lifted = patch.multiple(mnn, MOST_CELLS=16000, MOST_FOR_ORDER=16000)
    four_references = patch.multiple(seurat, MOST_SEARCHED=24000)
    trials = [
        ("MNN", simulated(16000, 1000, 4, 0.3), lifted, nullcontext()),
        ("Seurat", simulated(3600, 1000, 12, 0.5), nullcontext(), four_references),
    ]
    for method, study, without_shortcut, with_shortcut in trials:
        names = [row.name for row in BUILT_IN if row.name.startswith(method)]
        with with_shortcut:
            approximate = results(study, names)
        with without_shortcut:
            exact = results(study, names)
        for name in names:
            scores = [score(tables[name], study.var["true_log2fc"]) for tables in (exact, approximate)]
            agreed = concordance(signed_log_p(exact[name]), signed_log_p(approximate[name]))
            click.echo(f"{name:16} concordance {agreed:.3f}, pAUPR {scores[0]:.3f} -> {scores[1]:.3f}")


if __name__ == "__main__":
    main()
