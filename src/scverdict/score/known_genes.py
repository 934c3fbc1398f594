"""How early a ranking finds genes that are known to matter (Nguyen 2023)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import smirnov

from scverdict.arrays import Floats, Ints
from scverdict.score.truth import Calls

TOP_SHARE = 0.2
_EXACT_BELOW = 100


def gene_ranks(calls: Calls, called_only: bool = False) -> Floats:
    """Ranks by p-value, then by larger |effect|. Ties take their last rank, and unranked genes infinity."""
    keys = np.column_stack([calls.log10_pvalue, -np.abs(calls.effect)])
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
