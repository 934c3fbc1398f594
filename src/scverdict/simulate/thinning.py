"""Binomial thinning: a known change put into real counts, as if fewer molecules had been caught."""

import math

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
#: Up to this count, tossing a coin per molecule is quicker than inverting the distribution.
_FEW = 40


@kernel
def _uniform(state: np.uint64) -> float:
    """The output function of SplitMix64 (Steele 2014), on [0, 1)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((state ^ (state >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def _invert_binomial(trials: int, keep: float, uniform: float) -> int:
    """Spend `uniform` on the outcomes from the mode outwards, which takes about √trials steps."""
    low = high = min(int((trials + 1) * keep), trials)
    ways = math.lgamma(trials + 1.0) - math.lgamma(low + 1.0) - math.lgamma(trials - low + 1.0)
    below = above = math.exp(ways + low * math.log(keep) + (trials - low) * math.log1p(-keep))
    odds = keep / (1 - keep)
    uniform -= above
    while uniform >= 0 and below + above > 1e-18:
        above *= odds * (trials - high) / (high + 1)
        high = min(high + 1, trials)
        uniform -= above
        if uniform < 0:
            return high
        below *= low / (odds * (trials - low + 1))
        low = max(low - 1, 0)
        uniform -= below
    return low


@kernel
def _thin_genes(
    start: int, stop: int, indptr: Ints, rows: Ints, values: Floats, group: Ints, keep: Floats, states: Ints
) -> None:
    for gene in range(start, stop):
        state = states[gene]
        for k in range(indptr[gene], indptr[gene + 1]):
            chance = keep[gene, group[rows[k]]]
            if chance >= 1:
                continue
            whole = int(values[k])
            kept = 0.0
            if whole <= _FEW:
                for _ in range(whole):
                    state += _STRIDE
                    kept += _uniform(state) < chance
            elif chance > 0:
                state += _STRIDE
                kept += _invert_binomial(whole, chance, _uniform(state))
            if values[k] > whole:
                state += _STRIDE
                kept += (values[k] - whole) * (_uniform(state) < chance)
            values[k] = kept


def thin(counts: csc_array, group: Ints, keep: Floats, rng: np.random.Generator) -> csc_array:
    """A copy of cells × genes `counts` in which y becomes Binomial(y, keep[group of the cell, gene]).

    A count's fractional part is kept or lost whole. Each gene has its own random stream, so the thread
    count plays no part. The copy stores no zeros, but a cell may end up empty.
    """
    thinned = counts.astype(np.float64, copy=True)
    states = rng.integers(2**64, size=counts.shape[1], dtype=np.uint64)
    by_gene = np.ascontiguousarray(keep.T, dtype=np.float64)
    arrays = (thinned.indptr, thinned.indices, thinned.data, group.astype(np.int32), by_gene, states)
    in_parallel(_thin_genes, counts.shape[1], *arrays)
    thinned.eliminate_zeros()
    return thinned


def keep_for(log2_change: Floats) -> Floats:
    """The highest chances, groups × genes, whose ratios between groups are those of 2^`log2_change`."""
    return 2.0 ** (log2_change - log2_change.max(axis=0))
