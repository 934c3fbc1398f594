"""How time and memory grow with the study."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import pandas as pd
from sizes import OPTIONS, study

import scverdict

#: Cells, genes, the share of nonzeros and donors. Ten times the donors brings ten times the cells.
_BASE = (2_000, 1_000, 0.2, 8)
_GROWN = {
    "cells": (20_000, 1_000, 0.2, 8),
    "genes": (2_000, 10_000, 0.2, 8),
    "donors": (20_000, 1_000, 0.2, 80),
}
TESTS = ("Mixed", "Raw_Wilcox", "MAST_Cov", "limmatrend_Cov", "limmavoom_Cov", "DESeq2_Cov", "edgeR_Cov")
TESTS += ("LogN_FEM", "Pseudobulk_edgeR_Cov")
_CORRECTED = ("Combat_limmatrend", "RISC_limmatrend", "ZW_BEC_Wilcox", "scMerge_limmatrend", "MNN_limmatrend")
_CORRECTED += ("Seurat_Wilcox",)


def _cost(run: Callable[[], object]) -> tuple[float, float]:
    """CPU seconds, and the peak of the memory that the call allocates. Tracing slows it, so it runs twice."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    run()
    return time.process_time() - start, peak


def measure(seed: int) -> list[pd.DataFrame]:
    jobs = {name: partial(scverdict.test, workflow=name) for name in (*TESTS, *_CORRECTED)}
    jobs["`analyze`"] = scverdict.analyze
    base, grown = study(*_BASE, seed), {name: study(*shape, seed) for name, shape in _GROWN.items()}
    rows = []
    for name, job in jobs.items():
        job(base, **OPTIONS)
        seconds, peak = _cost(partial(job, base, **OPTIONS, threads=1))
        row = {"Workflow": name}
        for what, data in grown.items():
            more_seconds, more_peak = _cost(partial(job, data, **OPTIONS, threads=1))
            row[f"10× {what}"] = f"{more_seconds / seconds:.1f}, {more_peak / peak:.1f}"
        print(row, flush=True)
        rows.append(row)
    return [pd.DataFrame(rows)]
