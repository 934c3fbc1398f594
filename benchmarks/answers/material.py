"""Real studies as sums per donor, and their splits."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import read_h5ad
from scipy.io import mmread
from scipy.sparse import csr_array

from answers.designs import EFFECT, design_of
from scverdict import mixed
from scverdict.core.summary import Summary
from scverdict.infer.fitted import Fitted, from_their_zeros
from scverdict.score.gene_sets import Members, read_gene_sets

DATA = Path(os.environ.get("SCVERDICT_SHARED", "")) / "data"
#: A cell type's samples, sums, squares and squared totals.
Part = tuple[pd.DataFrame, np.ndarray, np.ndarray | None, np.ndarray]
#: Studies, the group that is split (or None: one library of every donor), and donors a side.
NULLS = [
    ("velmeshev_asd", None, 9),
    ("velmeshev_asd", None, 4),
    ("kang_pbmc", "ctrl", 4),
    ("onek1k_40", None, 20),
    ("onek1k_40", None, 5),
    ("schulte_covid_sums", None, 8),
    ("liu_covid", None, 10),
]


@cache
def study(name: str, group: str | None = None) -> tuple[csr_array, pd.DataFrame, pd.DataFrame]:
    """Counts, cells and genes. Without a `group`, each donor keeps one library; "all" keeps everything."""
    if found := list((DATA / name).glob("*.h5ad")):
        data = read_h5ad(found[0])
        counts, cells, genes = csr_array(data.X, dtype=float), data.obs.astype(str), data.var_names
    else:
        counts = csr_array(mmread(DATA / name / "counts.mtx.gz").T, dtype=float)
        cells, genes = (
            pd.read_csv(DATA / name / f"{n}.tsv", sep="\t", dtype=str) for n in ("cells", "genes")
        )
        genes = genes["gene"]
    cells = cells.assign(sample=cells.get("sample", cells["donor"]), n=cells.get("n_cells", 1)).astype(
        {"n": float}
    )
    keep = cells["sample"] == cells.groupby("donor")["sample"].transform("min")
    keep = keep | True if group == "all" else keep if group is None else cells["group"] == group
    return counts[keep.to_numpy()], cells[keep], pd.DataFrame({"gene": list(genes), "symbol": list(genes)})


@cache
def sums(name: str, group: str | None = None) -> dict[str, Part]:
    """For each cell type: its samples of 10 cells or more, with their sums and squares."""
    counts, cells, _ = study(name, group)
    found = {}
    for kind, rows in cells.reset_index().groupby("cell_type"):
        rows = rows[rows.groupby("sample")["n"].transform("sum") >= 10]
        if rows["donor"].nunique() >= 6:
            own, add = counts[rows.index], csr_array(pd.get_dummies(rows["sample"]).to_numpy(float).T)
            total, samples = own.sum(axis=1), rows.groupby("sample").first().assign(n=add @ rows["n"])
            squares = (add @ (own.power(2) / total[:, None])).toarray() if rows["n"].max() == 1 else None
            found[kind] = samples.reset_index(), (add @ own).toarray(), squares, add @ total**2
    return found


def summary_of(part: Part, keep: np.ndarray | slice) -> Summary:
    samples, totals, squares, total_squares = part
    genes = np.flatnonzero(totals[keep].any(axis=0))
    spread = () if squares is None else (squares[keep][:, genes], total_squares[keep])
    return Summary(genes, totals[keep][:, genes], samples["n"].to_numpy()[keep], *spread)


def split(donors: pd.Series, per_side: int, rng: np.random.Generator) -> pd.Series:
    chosen = rng.permutation(np.unique(donors))[: 2 * per_side]
    return pd.Series(np.arange(len(chosen)) % 2, chosen)


def fitted(
    parts: list[Part], side: pd.Series, thinned: list[np.ndarray] | None = None
) -> list[tuple[Fitted, Summary]]:
    """Each cell type's fit and summary, where both sides have three donors."""
    found = []
    for number, part in enumerate(parts):
        keep = part[0]["donor"].isin(side.index).to_numpy()
        donors = part[0]["donor"][keep]
        if np.bincount(side[donors], minlength=2).min() >= 3:
            summary = summary_of(part, keep)
            if thinned is not None:
                columns = np.arange(len(summary.gene_rows))
                summary = mixed.thinned(summary, thinned[number][keep][:, summary.gene_rows], columns)
            fit = mixed.fit(summary, design_of(side[donors], donors))
            found.append((summary, fit, fit.estimate([EFFECT])[0]))
    centred = from_their_zeros([(fit, EFFECT, effect) for _, fit, effect in found])
    return [(one, summary) for one, (summary, *_) in zip(centred, found, strict=True) if one]


@cache
def pathways(name: str) -> Members:
    return read_gene_sets(DATA / "known_genes" / "wikipathways_2021_human.gmt.gz").match(study(name)[2])
