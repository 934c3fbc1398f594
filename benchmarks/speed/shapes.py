"""How time grows with the conditions, covariates and cell types."""

import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from clock import best_seconds
from scipy.sparse import csr_array

import scverdict

_GENES, _CELLS = 2000, 20
#: For each row of the table: the argument of `study` that grows, from what, and the other arguments.
ROWS: dict[str, tuple[str, int, dict[str, int]]] = {
    "conditions": ("conditions", 6, {}),
    "knockouts": ("conditions", 200, {"genes": 300}),
    "covariates": ("covariates", 2, {"donors": 40}),
    "cell types": ("types", 3, {"donors": 6}),
}


def study(
    seed: int, conditions: int = 2, donors: int = 3, types: int = 1, covariates: int = 0, genes: int = _GENES
) -> tuple[AnnData, dict[str, Any]]:
    """Each donor is in every condition. With its options."""
    rng = np.random.default_rng(seed)
    labels = pd.MultiIndex.from_product(map(range, (conditions, donors, types))).to_frame(
        False, ["group", "donor", "type"]
    )
    rate = rng.lognormal(-1, 1.2, genes) * rng.lognormal(0, 0.2, (donors, genes))[labels["donor"]]
    rate *= (
        rng.lognormal(0, 0.1, rate.shape)
        * np.where(rng.random((conditions, genes)) < 0.02, 2, 1)[labels["group"]]
    )
    numbers = pd.DataFrame(rng.normal(size=(len(labels), covariates))).add_prefix("x")
    cells = labels.astype(str).join(numbers).loc[labels.index.repeat(_CELLS)].reset_index(drop=True)
    counts = csr_array(rng.poisson(rate.repeat(_CELLS, axis=0)).astype(np.int32))
    options = {"condition": "group", "reference": "0", "donor": "donor", "cell_type": "type"}
    return AnnData(counts, cells.rename(index=str)), options | {"covariate": list(numbers), "threads": 1}


def _analyze(data: AnnData, **options: Any) -> None:
    with TemporaryDirectory() as folder:
        scverdict.analyze(data, **options).save(folder)


JOBS: dict[str, Callable[..., object]] = {
    "check": scverdict.check,
    "test": scverdict.test,
    "analyze": _analyze,
}


def _seconds(job: str, data: AnnData, options: dict[str, Any]) -> float:
    """The best of several runs, but for `analyze`, which takes long."""
    run = partial(JOBS[job], data, **options)
    return timeit(run, timer=time.process_time, number=1) if job == "analyze" else best_seconds(run)


def measure(
    seed: int, names: tuple[str, ...] = tuple(ROWS), jobs: tuple[str, ...] = tuple(JOBS)
) -> list[pd.DataFrame]:
    rows = []
    for name in names:
        grown, start, others = ROWS[name]
        small, large = (study(seed, **others, **{grown: size}) for size in (start, 10 * start))
        row = {"Ten times the": f"{name}, {start:,} to {10 * start:,}"}
        for job in jobs:
            _seconds(job, *study(seed, genes=200))
            before, after = (_seconds(job, *given) for given in (small, large))
            row[f"`{job}`"] = f"{before:.2g} s × {after / before:.1f}"
        print(row, flush=True)
        rows.append(row)
    return [pd.DataFrame(rows)]
