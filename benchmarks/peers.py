"""Time one Python peer: `python peers.py PEER FOLDER GENES...` prints its CPU seconds on that many genes.

It runs in the peers' own environment, on the files that speed.py writes. Normalising is not timed, and
making the counts dense is.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

Run = Callable[[], object]


def _logged(study: AnnData) -> AnnData:
    scaled = sparse.diags(1e4 / study.obs["size"].to_numpy()) @ study.X
    return AnnData(scaled.log1p().astype(np.float32), study.obs.copy())


def _design(study: AnnData) -> np.ndarray:
    return np.column_stack([pd.get_dummies(study.obs["batch"]), study.obs["group"] == "case"]).astype(float)


def illico(study: AnnData) -> Run:
    from illico import asymptotic_wilcoxon

    logged = _logged(study)
    logged.X.sort_indices()
    return lambda: asymptotic_wilcoxon(logged, is_log1p=True, group_keys="group", reference="control")


def duet(study: AnnData) -> Run:
    from duet import run_duet

    logged = _logged(study)
    logged.obs["type"] = "all"
    labels = {"celltype_col": "type", "sample_col": "group", "ref_label": "control", "test_label": "case"}

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            run_duet(
                logged, folder, **labels, covariates=("CDR", "batch"), memory_log=False, assume_logged=True
            )

    return run


def pydeseq2(study: AnnData) -> Run:
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    def run() -> None:
        dense = AnnData(study.X.toarray().astype(int), study.obs.copy())
        fit = DeseqDataSet(adata=dense, design="~batch + group", size_factors_fit_type="poscounts", n_cpus=1)
        fit.deseq2()
        DeseqStats(fit, contrast=["group", "case", "control"], n_cpus=1).summary()

    return run


def edgepython(study: AnnData) -> Run:
    from edgepython import glm_ql_fit, glm_ql_ftest, make_dgelist

    def run() -> None:
        design, counts = _design(study), make_dgelist(study.X.T.toarray(), study.obs["size"].to_numpy())
        glm_ql_ftest(glm_ql_fit(counts, design), coef=design.shape[1] - 1)

    return run


def nebula(study: AnnData) -> Run:
    from edgepython import glm_sc_fit

    design = np.column_stack([np.ones(study.n_obs), study.obs["group"] == "case"])
    return lambda: glm_sc_fit(study.X.T, design=design, sample=study.obs["batch"].to_numpy(), verbose=False)


def combat(study: AnnData) -> Run:
    import scanpy

    logged = _logged(study)
    return lambda: scanpy.pp.combat(logged, "batch", inplace=False)


def main(peer: str, folder: str, *sizes: str) -> None:
    counts = sparse.load_npz(Path(folder) / "counts.npz")
    cells = pd.read_csv(Path(folder) / "cells.csv", dtype={"batch": "category", "group": "category"}).rename(
        index=str
    )
    seconds = []
    # The first run only compiles.
    for genes in (sizes[0], *sizes):
        part = counts[:, : int(genes)]
        detected = np.diff(part.indptr) > 0
        run = globals()[peer](AnnData(part[detected], cells[detected]))
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    print("\nseconds", *seconds[1:])


if __name__ == "__main__":
    main(*sys.argv[1:])
