"""Each family of methods beside its peers, in CPU seconds on one thread."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from clock import best_seconds, command, rounded
from plot import draw
from scipy.sparse import csr_array
from sizes import OPTIONS, SIZES, study

import scverdict
from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.run.execute import run_workflows
from scverdict.study import passes
from scverdict.study.prepare import prepare

SCRIPTS = Path(__file__).parent / "peers"
PLOT = Path(__file__).resolve().parents[2] / "docs" / "images" / "speed.png"
SUM = "Summing a pseudobulk"
#: By workflow: each peer's label, its name in its script, and the observations × genes that it is given.
PEERS = {
    "Mixed": [("NEBULA-LN (edgepython)", "nebula", 3e6)],
    "Raw_Wilcox": [("illico", "illico", 8e8)],
    "MAST_Cov": [("duet-de", "duet", 2.1e6)],
    "limmatrend_Cov": [("R limma", "trend", 3e7)],
    "limmavoom_Cov": [("R limma", "voom", 4e6)],
    "DESeq2_Cov": [
        ("R DESeq2", "DESeq2", 3e5),
        ("R glmGamPoi", "glmGamPoi", 1e6),
        ("pydeseq2", "pydeseq2", 6e5),
    ],
    "edgeR_Cov": [("R edgeR", "edgeR", 5e5), ("edgepython", "edgepython", 1e6)],
    "Combat_limmatrend": [("scanpy's ComBat alone", "combat", 3e7)],
    SUM: [("SciPy", "scipy_sum", 8e8)],
    "Pseudobulk_DESeq2_Cov": [("R DESeq2", "DESeq2_on_sums", 2e4)],
    "Pseudobulk_edgeR_Cov": [("R edgeR", "edgeR_on_sums", 3e4), ("edgepython", "edgepython_on_sums", 1.5e5)],
    "Pseudobulk_limmavoom_Cov": [("R limma", "voom_on_sums", 8e5)],
}
_FEWEST_GENES = 6
_ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


def peer_environment() -> Path:
    """The Python of the peers, which is set up once in the temporary folder."""
    python = Path(tempfile.gettempdir()) / "scverdict-speed-peers" / "bin" / "python"
    if not python.exists():
        command(sys.executable, "-m", "venv", python.parents[1])
    command(python, "-m", "pip", "install", "--requirement", SCRIPTS / "requirements.txt")
    return python


class Peers:
    """One study, written into `folder` as the peers' scripts read it."""

    def __init__(self, data: AnnData, folder: str, python: Path | None = None) -> None:
        self.data, self.folder, self.python = data, folder, python
        cells = data.obs.assign(size=data.X.sum(axis=1).A1)
        AnnData(data.X, cells).write_h5ad(Path(folder, "study.h5ad"))
        self.sample = cells.groupby(["batch", "group"], observed=True).ngroup().to_numpy()
        members = csr_array((np.ones(len(cells), np.float32), (self.sample, np.arange(len(cells)))))
        samples = cells.groupby(self.sample).agg({"batch": "first", "group": "first", "size": "sum"})
        most = max(
            entries for peers in PEERS.values() for label, _, entries in peers if label.startswith("R ")
        )
        for unit, labels, counts in (("cells", cells, data.X), ("sums", samples, members @ data.X)):
            labels.to_csv(Path(folder, f"{unit}.csv"), index=False)
            dense = counts[:, : int(most / len(labels))].T.toarray()
            dense.astype(np.int32).tofile(Path(folder, f"{unit}.int32"))
        self.pass_seconds = best_seconds(lambda: members @ data.X)

    def seconds(self, label: str, name: str, entries: float) -> tuple[float, int]:
        """The time for all genes, and the number of genes that were run.

        A slow peer runs on two numbers of genes, and the line through them leaves its fixed costs unscaled.
        """
        on_sums, in_r, n_genes = name.endswith("_on_sums"), label.startswith("R "), self.data.n_vars
        observations = self.sample.max() + 1 if on_sums else self.data.n_obs
        most = int(np.clip(entries / observations, _FEWEST_GENES, n_genes))
        genes = [most] if most == n_genes else [max(most // 3, 3), most]
        script = ("Rscript", SCRIPTS / "run.R") if in_r else (self.python, SCRIPTS / "run.py")
        output = command(*script, name, self.folder, *genes, **_ONE_THREAD).output
        found = list(map(float, output.rpartition("\nseconds")[2].split()[: len(genes)]))
        seconds = found[0] if most == n_genes else np.polyval(np.polyfit(genes, found, 1), n_genes)
        return seconds + (self.pass_seconds if on_sums and in_r else 0), most


def _ours(name: str, peers: Peers) -> tuple[float, float]:
    """The whole call, and its passes over the counts and its fit alone."""
    data, counts = peers.data, csr_array(peers.data.X)
    with use_threads(1):
        summing = best_seconds(partial(passes.tally, counts, np.arange(data.n_obs), peers.sample))
        if name == SUM:
            return np.nan, summing
        comparison, rows = prepare(data, Options.parse(OPTIONS))[1][0], catalog.select([name])
        # A copy has yet to gather its cells.
        fitting = best_seconds(lambda: run_workflows(replace(comparison), rows))
    return best_seconds(partial(scverdict.test, data, **OPTIONS, workflow=name, threads=1)), summing + fitting


def _measure(seed: int) -> Iterator[dict[str, object]]:
    python = peer_environment()
    scverdict.test(study(*SIZES["S"], seed), **OPTIONS, workflow=[name for name in PEERS if name != SUM])
    for size, shape in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            peers = Peers(study(*shape, seed), folder, python)
            for name, rivals in PEERS.items():
                call, method = _ours(name, peers)
                for label, peer, entries in rivals:
                    theirs, genes = peers.seconds(label, peer, entries)
                    row = {"workflow": name, "size": size, "call": call, "method": method, "peer": label}
                    row |= {"theirs": theirs, "scaled": genes < shape[1]}
                    print(row, flush=True)
                    yield row


def measure(seed: int) -> list[pd.DataFrame]:
    """Our seconds, and the peers' with how many times as long that is."""
    times = pd.DataFrame(_measure(seed))
    draw(times, PLOT)

    def own(row: pd.Series) -> str:
        return (
            rounded(row["method"])
            if row["workflow"] == SUM
            else f"{rounded(row['call'])} ({rounded(row['method'])})"
        )

    def theirs(row: pd.Series) -> str:
        ours = row["method"] if row["workflow"] == SUM else row["call"]
        return f"{rounded(row['theirs'])}{'*' if row['scaled'] else ''}, **{rounded(row['theirs'] / ours)}×**"

    def by_size(cell: Callable[[pd.Series], str], keys: list[str]) -> pd.DataFrame:
        texts = times.assign(text=times.apply(cell, axis=1))
        wide = texts.pivot_table("text", keys, "size", "first", sort=False)
        return wide.reset_index().rename(columns={key: key.capitalize() for key in keys})

    return [by_size(own, ["workflow"]), by_size(theirs, ["workflow", "peer"])]
