"""Time the workflows beside their peers: CPU seconds on one thread, from counts in memory to the table.

    python benchmarks/speed.py --size M --peer-python PEERS/bin/python

PEERS is an environment with benchmarks/peers.txt; the R peers are Debian's. Our time includes checking,
filtering and normalising, and the peers' does not. A peer that would take minutes is timed on two smaller
numbers of genes, and the line through them is extended to all genes, which leaves its fixed costs out of
the scaling.
"""

import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
from anndata import AnnData
from scipy import sparse
from sizes import OPTIONS, SIZES, study

import scverdict

HERE = Path(__file__).parent
#: By workflow, each peer's label, script, name there, and the cells × genes that it does in about 5 seconds.
PEERS = {
    "Mixed": [("NEBULA-LN (edgepython)", "py", "nebula", 3e6)],
    "Raw_Wilcox": [("illico", "py", "illico", 8e8)],
    "MAST_Cov": [("duet-de", "py", "duet", 4e6)],
    "limmatrend_Cov": [("R limma", "R", "trend", 4e7)],
    "limmavoom_Cov": [("R limma", "R", "voom", 8e6)],
    "DESeq2_Cov": [
        ("R DESeq2", "R", "DESeq2", 6e5),
        ("R glmGamPoi", "R", "glmGamPoi", 2e6),
        ("pydeseq2", "py", "pydeseq2", 1e6),
    ],
    "edgeR_Cov": [("R edgeR", "R", "edgeR", 8e5), ("edgepython", "py", "edgepython", 1.5e6)],
    "LogN_FEM": [],
    "Pseudobulk_edgeR_Cov": [],
    "Pseudobulk_DESeq2_Cov": [],
    "Pseudobulk_limmavoom_Cov": [],
}
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def cpu_seconds(run: Callable[[], object]) -> float:
    """The best of up to three runs, stopping once they have taken 5 seconds."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def write_for_peers(data: AnnData, folder: Path) -> None:
    sparse.save_npz(folder / "counts.npz", data.X, compressed=False)
    data.obs.assign(size=data.X.sum(axis=1).A1).to_csv(folder / "cells.csv", index=False)
    most = max(entries for peers in PEERS.values() for _, script, _, entries in peers if script == "R")
    data.X[:, : int(most / data.n_obs)].T.toarray().astype(np.int32).tofile(folder / "dense.int32")


def peer_seconds(command: list[str | Path], entries: float, shape: tuple[int, int]) -> tuple[float, int]:
    """The time for all genes, and the number of genes that were run."""
    most = min(max(int(entries / shape[0]), 12), shape[1])
    genes = [most] * 2 if most == shape[1] else [most // 3, most]
    done = subprocess.run(
        [*command, *map(str, genes)], capture_output=True, text=True, env=os.environ | ONE_THREAD
    )
    if done.returncode:
        raise click.ClickException(done.stderr)
    seconds = list(map(float, done.stdout.split()[-2:]))
    return (min(seconds) if most == shape[1] else np.polyval(np.polyfit(genes, seconds, 1), shape[1])), most


@click.command(help=__doc__)
@click.option("--size", type=click.Choice(list(SIZES)), default="M")
@click.option("--workflow", "workflows", multiple=True, default=list(PEERS))
@click.option("--peer-python", type=click.Path(exists=True), help="Without it, no peer is timed.")
@click.option("--seed", default=0)
def main(size: str, workflows: tuple[str, ...], peer_python: str | None, seed: int) -> None:
    logging.disable(logging.WARNING)
    data = study(*SIZES[size], seed)
    scverdict.test(study(*SIZES["S"]), **OPTIONS, workflow=workflows)
    sample = data.obs.groupby(["batch", "group"], observed=True).ngroup().to_numpy()
    members = sparse.csr_matrix((np.ones(data.n_obs, np.float32), (sample, np.arange(data.n_obs))))
    click.echo(f"{data.n_obs:,} cells × {data.n_vars:,} genes, {data.X.nnz:,} nonzeros")
    click.echo(f"One sparse pass that sums the samples: {cpu_seconds(lambda: members @ data.X):.3f} s\n")
    click.echo("| workflow | seconds | peer | its seconds | genes that it ran | times faster |")
    click.echo("|---|--:|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        if peer_python:
            write_for_peers(data, Path(folder))
        for name in workflows:
            ours = cpu_seconds(partial(scverdict.test, data, **OPTIONS, workflow=name, threads=1))
            peers = PEERS.get(name, []) if peer_python else []
            for label, script, peer, entries in peers:
                command = [
                    "Rscript" if script == "R" else peer_python,
                    HERE / f"peers.{script}",
                    peer,
                    folder,
                ]
                theirs, genes = peer_seconds(command, entries, data.shape)
                click.echo(
                    f"| {name} | {ours:.2f} | {label} | {theirs:.4g} | {genes:,} | {theirs / ours:.1f} |"
                )
            if not peers:
                click.echo(f"| {name} | {ours:.2f} | | | | |")


if __name__ == "__main__":
    main()
