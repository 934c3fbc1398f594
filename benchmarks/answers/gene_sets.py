"""Gene sets: real donors split at random, and sets planted in such splits, beside limma's fry and camera."""

import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import mmwrite

from answers.designs import EFFECT, design_of
from answers.material import NULLS, fitted, pathways, split, summary_of, sums
from scverdict import mixed
from scverdict.core.design import Design
from scverdict.core.summary import Summary
from scverdict.infer.fitted import from_their_zeros
from scverdict.infer.gene_sets import test_sets
from scverdict.score.gene_sets import Members

IN_R = """
suppressMessages({library(edgeR); library(Matrix)})
y <- as.matrix(read.table("sums")); x <- as.matrix(read.table("design"))
sets <- as(readMM("sets.mtx"), "CsparseMatrix")
keep <- filterByExpr(y, group = x[, 2]); v <- voom(calcNormFactors(DGEList(y[keep, ])), x)
sets <- sets[, keep]
index <- lapply(seq_len(nrow(sets)), function(k) which(sets[k, ] != 0))
names(index) <- seq_along(index) - 1
index <- index[lengths(index) >= 5]
a <- system.time(f <- fry(v, index, x, sort = "none"))[1]
b <- system.time(m <- camera(v, index, x, inter.gene.cor = NA, sort = FALSE))[1]
write.csv(data.frame(fry = f$FDR, camera = m$FDR, fry_s = a, camera_s = b, row.names = names(index)))
"""


def in_limma(summary: Summary, design: Design, members: Members) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "sums"), summary.sums.T, "%d")
        np.savetxt(Path(folder, "design"), design.matrix)
        mmwrite(Path(folder, "sets.mtx"), members.weights[:, summary.gene_rows])
        with subprocess.Popen(["Rscript", "-e", IN_R], cwd=folder, stdout=subprocess.PIPE) as process:
            return pd.read_csv(process.stdout, index_col=0)


def nulls(seeds: int = 40) -> Iterator[pd.Series]:
    for name, group, per_side in NULLS:
        parts, rows = list(sums(name, group).values()), []
        for seed in range(seeds):
            side = split(
                pd.concat([part[0]["donor"] for part in parts]), per_side, np.random.default_rng(seed)
            )
            for one, summary in fitted([parts[seed % len(parts)]], side):
                table = test_sets(one, summary, pathways(name))
                rows.append(
                    {
                        "moves": (table["qvalue"] < 0.05).any(),
                        "competitive": (table["competitive_qvalue"] < 0.05).any(),
                        "p < 0.05": (table["pvalue"] < 0.05).mean(),
                        "competitive p < 0.05": (table["competitive_pvalue"] < 0.05).mean(),
                    }
                )
        yield pd.DataFrame(rows).mean().rename(f"{name}, {per_side} a side, {len(rows)} splits")


def planted(seeds: int = 10, n_sets: int = 8, kept: float = 0.6) -> Iterator[pd.Series]:
    """In each of some sets, seven in ten members are thinned on one side."""
    for name, group, per_side in NULLS:
        parts, members, rows = (
            sorted(sums(name, group).values(), key=lambda p: -p[1].sum()),
            pathways(name),
            [],
        )
        for seed in range(seeds):
            rng, (samples, totals, *_) = np.random.default_rng(seed), parts[seed % 2]
            side = split(samples["donor"], per_side, rng)
            size = members.weights @ (totals.sum(axis=0) >= 5 * len(totals))
            chosen, totals = (
                rng.permutation(np.flatnonzero((size >= 8) & (size <= 60)))[:n_sets],
                totals.copy(),
            )
            for number in chosen:
                genes = members.weights[[number]].indices
                cells = np.ix_(samples["donor"].map(side) == 1, genes[rng.random(len(genes)) < 0.7])
                totals[cells] = rng.binomial(totals[cells].astype(int), kept)
            for one, summary in fitted([parts[seed % 2]], side, [totals]):
                table = test_sets(one, summary, members).join(in_limma(summary, one.fit.design, members))
                rows.append(table.reindex(chosen)[["qvalue", "fry", "competitive_qvalue", "camera"]] < 0.05)
        yield pd.concat(rows).mean().rename(f"{name}, {per_side} a side")


def interferon() -> Iterator[pd.Series]:
    """And sets of random genes, which in the midst of a real response should seldom stand out."""
    members, rng = pathways("kang_pbmc"), np.random.default_rng(0)
    shuffled = replace(members, weights=members.weights[:, rng.permutation(members.weights.shape[1])])
    for kind, part in sums("kang_pbmc", "all").items():
        summary, samples = summary_of(part, slice(None)), part[0]
        fit = mixed.fit(summary, design_of(samples["group"] == "stim", samples["donor"]))
        (one,) = from_their_zeros([(fit, EFFECT, *fit.estimate([EFFECT]))])
        table, random = test_sets(one, summary, members), test_sets(one, summary, shuffled)
        rank = members.names[table.index].str.contains("interferon", case=False).argmax()
        row = {"rank": rank + 1, **table.iloc[rank][["qvalue", "competitive_qvalue"]]}
        row["random sets: competitive p < 0.05"] = (random["competitive_pvalue"] < 0.05).mean()
        yield pd.Series(row | {"called": (random["competitive_qvalue"] < 0.05).sum()}, name=kind)


if __name__ == "__main__":
    for measure in (nulls, planted, interferon):
        print(pd.DataFrame(measure()).to_string(float_format="{:.3g}".format))
