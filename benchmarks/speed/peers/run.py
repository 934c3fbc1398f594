"""Time one Python peer: `python run.py PEER FOLDER GENES...` prints its CPU seconds on that many genes.

It runs in the peers' own environment. Normalising is not timed, and making the counts dense is.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from scipy import sparse

Run = Callable[[], object]
_WARM_UP_CELLS = 2000


def _logged(study: AnnData) -> AnnData:
    scaled = sparse.diags(1e4 / study.obs["size"].to_numpy()) @ study.X
    return AnnData(scaled.log1p().astype(np.float32), study.obs.copy())


def _design(study: AnnData) -> np.ndarray:
    return np.column_stack([pd.get_dummies(study.obs["batch"]), study.obs["group"] == "case"]).astype(float)


def _members(study: AnnData) -> sparse.csr_matrix:
    """Samples × cells."""
    sample = study.obs.groupby(["batch", "group"], observed=True).ngroup().to_numpy()
    return sparse.csr_matrix((np.ones(study.n_obs, np.float32), (sample, np.arange(study.n_obs))))


def scipy_sum(study: AnnData) -> Run:
    members = _members(study)
    return lambda: members @ study.X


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


def on_sums(peer: Callable[[AnnData], Run], study: AnnData) -> Run:
    members = _members(study)
    samples = study.obs.iloc[members.indices[members.indptr[:-1]]].assign(size=members @ study.obs["size"])
    test = peer(AnnData(members @ study.X, samples))
    return lambda: (members @ study.X, test())


def main(peer: str, folder: str, *sizes: str) -> None:
    study = read_h5ad(Path(folder) / "study.h5ad")
    name = peer.removesuffix("_on_sums")
    prepare = globals()[name] if name == peer else partial(on_sums, globals()[name])

    def seconds(part: AnnData) -> float:
        run, times = prepare(part[np.diff(part.X.indptr) > 0].copy()), []
        while len(times) < 5 and sum(times) < 3:
            start = time.process_time()
            run()
            times.append(time.process_time() - start)
        return min(times)

    # This run only compiles.
    seconds(study[:_WARM_UP_CELLS, :12].copy())
    print("\nseconds", *(seconds(study[:, : int(genes)].copy()) for genes in sizes))


if __name__ == "__main__":
    main(*sys.argv[1:])
