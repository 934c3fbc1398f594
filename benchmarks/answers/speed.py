"""CPU seconds on one thread: each answer beside its fastest peer, and all of them as a share of `analyze`."""

import logging
import subprocess
import tempfile
import time
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd

import scverdict
from answers import variance
from answers.designs import EFFECT, design_of
from answers.gene_sets import in_limma
from answers.material import DATA, fitted, pathways, split, sums
from answers.proportions import drawn
from scverdict import mixed
from scverdict.core.kernel import use_threads
from scverdict.infer.answers import Answers
from scverdict.infer.gene_sets import test_sets
from scverdict.infer.meta import pool_cohorts
from scverdict.infer.proportions import test_proportions
from scverdict.infer.responses import test_differences
from scverdict.infer.variance import variance_shares
from scverdict.options import Options
from scverdict.study.prepare import prepare

#: The steps of propeller, on limma.
PROPELLER = """library(limma); for (k in 1:50) {
    share <- (y + 0.5) / rowSums(y + 0.5); fit <- eBayes(lmFit(t(qlogis(share)), x), robust = TRUE)
    topTable(fit, 2, Inf)}"""
METAFOR = "for (g in 1:ncol(y)) metafor::rma(y[, g], sei = x[, g], method = 'DL')"


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def seconds_in_r(code: str, **arrays: np.ndarray) -> float:
    """The second of two runs, so that loading the packages does not count."""
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.savetxt(f"{folder}/{name}", values)
        reads = "".join(f"{name} <- drop(as.matrix(read.table('{name}')))\n" for name in arrays)
        script = f"{reads}work <- function() {{{code}}}\ninvisible(work()); cat(system.time(work())[1])"
        done = subprocess.run(
            ["Rscript", "-"], cwd=folder, input=script, capture_output=True, text=True, check=True
        )
    return float(done.stdout)


def beside_peers() -> dict[str, tuple[float, float]]:
    rng, members, parts = (
        np.random.default_rng(0),
        pathways("velmeshev_asd"),
        list(sums("velmeshev_asd").values()),
    )
    found = fitted(parts, split(parts[0][0]["donor"], 10, rng))
    one, summary = found[0]
    theirs, ours = (
        in_limma(summary, one.fit.design, members).iloc[0],
        seconds(lambda: test_sets(one, summary, members)),
    )
    rows = {
        "sets: camera": (ours, theirs["camera_s"]),
        "sets: fry and camera": (ours, theirs["camera_s"] + theirs["fry_s"]),
    }
    rows["differences of three types: no peer"] = (
        seconds(lambda: test_differences([f for f, _ in found])),
        np.nan,
    )

    counts, group, donor, _ = drawn(rng, 20, 1000, 0.4, False)
    design = design_of(group, donor)
    ours = seconds(lambda: test_proportions(counts, design, [EFFECT]))
    rows["proportions: propeller"] = ours, seconds_in_r(PROPELLER, y=counts, x=design.matrix) / 50

    data = variance.simulated(genes=2000)
    study = prepare(data, Options(**variance.OPTIONS))[0]
    inquiry = study.inquiry(study.cell_types[0])
    ours = seconds(lambda: variance_shares(mixed.fit(inquiry.summary, inquiry.design), inquiry.summary), 2)
    labels = {name: data.obs[name].factorize()[0] for name in ("donor", "batch", "group")}
    theirs = seconds_in_r(variance.IN_R, y=np.log(data.X[:, :40]), age=data.obs["age"], **labels)
    rows["variance of 2,000 genes, with the fit: lme4"] = ours, theirs * 50

    effect, error = rng.normal(size=(3, 10_000)), rng.uniform(0.5, 1, (3, 10_000))
    ours = seconds(lambda: pool_cohorts(effect, error, 10 + 0 * error))
    rows["meta of 10,000 genes: metafor"] = (
        ours,
        seconds_in_r(METAFOR, y=effect[:, :200], x=error[:, :200]) * 50,
    )
    return rows


def added_to_analyze(path: str, **options: object) -> str:
    """Beside the same run, files included, in which nothing is asked."""

    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            scverdict.analyze(DATA / path, threads=1, **options).save(folder)

    whole = seconds(run, 1)
    with (
        patch("scverdict.verdict.findings.answer", return_value=Answers()),
        patch("scverdict.jobs.analysis.sum_subtypes", return_value=[]),
    ):
        rest = seconds(run, 1)
    return f"{rest:.1f} s + {whole / rest - 1:.0%}"


if __name__ == "__main__":
    logging.disable()
    with use_threads(1):
        table = pd.DataFrame(beside_peers(), ["ours", "peer"]).T
    print(table.assign(times=table["peer"] / table["ours"]).round(4).to_string())
    sets = {"gene_sets": DATA / "known_genes" / "wikipathways_2021_human.gmt.gz"}
    usual = {"condition": "group", "donor": "donor", "cell_type": "cell_type"}
    studies = {
        "kang_pbmc": usual | {"reference": "ctrl"},
        "velmeshev_asd": usual | {"reference": "Control", "batch": "batch"},
        "liu_covid/study.h5ad": usual | {"reference": "HC", "batch": "batch", "sample": "sample"},
    }
    added_to_analyze("kang_small", **studies["kang_pbmc"], **sets)  # imports and kernels
    for path, options in studies.items():
        print(path, added_to_analyze(path, **options), "with sets", added_to_analyze(path, **options, **sets))
