"""Measure the native batch corrections.

    python benchmarks/corrections.py speed --cells 7728 --genes 10278 --batches 7
    python benchmarks/corrections.py approximation

Times are CPU seconds of the correction alone, on one thread, once its kernels are compiled.
"""

import time
import tracemalloc
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
from agreement import lin, signed_log_p
from anndata import AnnData

import scverdict
from scverdict.catalog.workflows import BUILT_IN
from scverdict.correct import mnn, seurat
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.run.observe import normalised, observe
from scverdict.score.truth import Calls, paupr
from scverdict.simulate.donors import DonorSettings, simulate
from scverdict.stats.kernel import use_threads
from scverdict.study.prepare import prepare

NATIVE = ("ComBat", "limma_BEC", "RISC", "ZINB-WaVE", "MNN", "scMerge", "Seurat")
WORKFLOWS = [row for row in BUILT_IN if any(step.name in NATIVE for step in row.steps)]
DESIGN = {"condition": "group", "reference": "control", "batch": "batch"}


def score(table: pd.DataFrame, truth: pd.Series) -> float:
    calls = Calls.of(table["effect"].to_numpy(), table["log10_pvalue"].to_numpy())
    return paupr(calls, truth[table.index].to_numpy())


def results(study: Path | AnnData, workflows: list[str], **options: object) -> dict[str, pd.DataFrame]:
    table = scverdict.test(study, **DESIGN, workflow=workflows, threads=1, **options).set_index("gene")
    return {name: table[table["workflow"] == name] for name in workflows}


def simulated(cells: int, genes: int, batches: int, log2fc: float = 1.0) -> AnnData:
    """Each batch is a donor with both groups, and about a fifth of the counts are above zero."""
    size = {"genes": genes, "cells": cells // (2 * batches), "cells_sd": 0.0, "depth": 0.4}
    settings = DonorSettings("paired", batches, batches, batches=batches, log2fc=log2fc, **size)
    return simulate(settings, seed=1)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--study", type=click.Path(exists=True, path_type=Path), help="Instead of a simulated one.")
@click.option("--cells", default=1050)
@click.option("--genes", default=2000)
@click.option("--batches", default=2)
@click.option("--recipe", default="standard", type=click.Choice(list(RECIPES)))
@click.option("--method", "methods", multiple=True, default=NATIVE, type=click.Choice(NATIVE))
@click.option("--memory", is_flag=True, help="Also trace the peak bytes per cell and gene, which costs time.")
def speed(
    study: Path | None, cells: int, genes: int, batches: int, recipe: str, methods: tuple[str], memory: bool
) -> None:
    """Time each correction."""
    studies = (simulated(200, 500, 2), study or simulated(cells, genes, batches))
    comparisons = [next(prepare(data, Options.parse(DESIGN))[1]) for data in studies]
    for method in methods:
        workflow = next(row for row in WORKFLOWS if row.correction and row.correction.name == method)
        warm_up, observations = (normalised(observe(each, workflow), workflow) for each in comparisons)
        if not RECIPES[recipe].corrections_see_groups:
            observations = replace(observations, group=None)
        correct = workflow.correction.load()
        with use_threads(1):
            correct(warm_up, RECIPES[recipe])
            if memory:
                tracemalloc.start()
            start = time.process_time()
            correct(observations, RECIPES[recipe])
        line = f"{method:10} {observations.counts.shape} {time.process_time() - start:8.3f} s"
        if memory:
            line += f" {tracemalloc.get_traced_memory()[1] / np.prod(observations.counts.shape):6.1f} bytes"
            tracemalloc.stop()
        click.echo(line)


@main.command()
def approximation() -> None:
    """Compare MNN's and Seurat's shortcuts for large studies with their exact forms."""
    lifted = patch.multiple(mnn, MOST_CELLS=16000, MOST_FOR_ORDER=16000)
    four_references = patch.multiple(seurat, MOST_SEARCHED=24000)
    trials = [
        ("MNN", simulated(16000, 1000, 4, 0.3), lifted, nullcontext()),
        ("Seurat", simulated(3600, 1000, 12, 0.5), nullcontext(), four_references),
    ]
    for method, study, without_shortcut, with_shortcut in trials:
        names = [row.name for row in WORKFLOWS if row.name.startswith(method)]
        with with_shortcut:
            approximate = results(study, names)
        with without_shortcut:
            exact = results(study, names)
        for name in names:
            scores = [score(tables[name], study.var["true_log2fc"]) for tables in (exact, approximate)]
            agreed = lin(signed_log_p(exact[name]), signed_log_p(approximate[name]))
            click.echo(f"{name:16} concordance {agreed:.3f}, pAUPR {scores[0]:.3f} -> {scores[1]:.3f}")


if __name__ == "__main__":
    main()
