"""How early a ranking finds genes that are known to matter (Nguyen 2023)."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import smirnov

from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError
from scverdict.score.names import gene_column, header, matching_names
from scverdict.score.tables import Named
from scverdict.score.truth import Calls
from scverdict.stats.fdr import ALPHA
from scverdict.study.read.table import read_table

TOP_SHARE = 0.2
_EXACT_BELOW = 100
_CURVE_POINTS = 100


def read_known_genes(path: str) -> pd.Series:
    """A list of genes, a table with gene and weight, or a survival table for its prognostic genes."""
    table = read_table(path)
    if header(table, ("time",)) and header(table, ("event",)):
        from scverdict.score.prognostic import prognostic_genes

        found = prognostic_genes(table).query(f"qvalue < {ALPHA}")
        if found.empty:
            raise InputError(f"No gene of the survival table {path!r} is prognostic at q < {ALPHA}.")
        return pd.Series(1.0, found["gene"])
    if table.shape[1] == 2 and pd.notna(pd.to_numeric(table.columns[1], errors="coerce")):
        raise InputError(f"{path!r} has no header. Add one that names its columns gene and weight.")
    if table.shape[1] == 1:
        # A plain list has no header, and a header is no gene.
        table = pd.DataFrame({"gene": [table.columns[0], *table.iloc[:, 0]]}, [1, *table.index])
    table = table[table[gene_column(table)].notna()]  # as a row of units under the header
    names, weight = table[gene_column(table)], header(table, ("weight",))
    weights = pd.to_numeric(table[weight], errors="coerce") if weight else pd.Series(1.0, names.index)
    for line in table.index[~(np.isfinite(weights) & (weights >= 0))]:
        given = f"the weight {text!r}" if (text := table.at[line, weight]) else "no weight"
        raise InputError(
            f"{path}: Line {line:,} gives {names[line]!r} {given}, "
            "and weights must be numbers from 0 up. Correct that line, or remove it."
        )
    if not weights.any():
        raise InputError(f"{path}: It lists no gene with a weight above 0.")
    return weights[weights > 0].groupby(names).max()


def gene_ranks(calls: Calls, called_only: bool = False) -> Floats:
    """By priority or p-value, then by |effect|. Ties take their last rank, and unranked genes infinity."""
    first = calls.log10_pvalue if calls.priority is None else -calls.priority
    keys = np.column_stack([first, -np.abs(calls.effect)])
    _, block, size = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    ranks = np.cumsum(size)[block].astype(float)
    return np.where(calls.called, ranks, np.inf) if called_only else ranks


@dataclass(frozen=True)
class Recovery:
    """`weights` is 0 for a gene that is not known, and positive for at least one."""

    ranks: Floats
    weights: Floats

    @property
    def top(self) -> int:
        return max(round(TOP_SHARE * len(self.ranks)), 1)

    def cumulative(self, cutoffs: Ints) -> Floats:
        """The summed weight of the known genes ranked up to each cut-off."""
        order = np.argsort(self.ranks)
        return np.append(0, np.cumsum(self.weights[order]))[
            np.searchsorted(self.ranks[order], cutoffs, "right")
        ]

    def chance(self, cutoffs: Ints | int) -> Floats:
        return np.asarray(cutoffs * self.weights.mean())

    def pauc(self) -> float:
        """The area under the cumulative score over the top fifth of the genes."""
        return float(np.trapezoid(self.cumulative(np.arange(self.top + 1))))

    def pauc_by_chance(self) -> float:
        return float(self.chance(self.top) * self.top / 2)

    def truncated_ks(self) -> tuple[float, float]:
        """D⁺ and its p-value, with the known genes beyond the top fifth spread evenly over the rest.

        As in the paper, the null distribution takes no account of the weights.
        """
        n_genes, known = len(self.ranks), self.weights > 0
        top = min(self.top, np.isfinite(self.ranks).sum())
        ranks, weights = np.where(self.ranks[known] <= top, self.ranks[known], np.inf), self.weights[known]
        ends, block, size = np.unique(ranks, return_inverse=True, return_counts=True)
        starts = np.where(np.isinf(ends), top, np.append(0, ends[:-1]))
        ends = np.minimum(ends, n_genes)
        position = np.concatenate([np.linspace(*run)[1:] for run in zip(starts, ends, size + 1, strict=True)])
        share = np.cumsum(np.repeat(np.bincount(block, weights) / size, size)) / weights.sum()
        distance = float(np.clip((share - position / n_genes).max(), 0, 1))
        if len(ranks) < _EXACT_BELOW:
            return distance, float(smirnov(len(ranks), distance))
        return distance, float(np.exp(-2 * len(ranks) * distance**2))


def known_gene_tables(
    calls: Mapping[str, Calls], genes: pd.DataFrame, known: pd.Series, called_only: bool
) -> Named:
    names = matching_names(genes, known.index)
    weights = known.reindex(names).fillna(0).to_numpy(float)
    is_known = weights > 0
    for workflow, one in calls.items():
        summary = {"workflow": workflow, "genes": len(names), "known_genes": is_known.sum()}
        if is_known.any():
            recovery = Recovery(gene_ranks(one, called_only), weights)
            summary |= {"called": (one.called & is_known).sum(), "pauc": recovery.pauc()}
            summary["pauc_by_chance"] = recovery.pauc_by_chance()
            summary["ks_distance"], summary["ks_pvalue"] = recovery.truncated_ks()
            rank = np.unique(np.linspace(0, recovery.top, _CURVE_POINTS + 1).astype(int))
            curve = {"rank": rank, "score": recovery.cumulative(rank), "chance": recovery.chance(rank)}
            yield "known_gene_curves", pd.DataFrame({"workflow": workflow, **curve})
            places = {"gene": names, "weight": weights, "percentile": 100 * gene_ranks(one) / len(names)}
            yield "known_gene_ranks", pd.DataFrame({"workflow": workflow, **places})[is_known]
        yield "known_genes", pd.DataFrame([summary])
