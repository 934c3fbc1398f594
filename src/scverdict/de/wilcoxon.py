"""The Wilcoxon rank-sum test as Seurat runs it: normal approximation, corrected for ties and continuity.

Only the values that are not zero are sorted, each carrying its group in its last bit. The zeros are one tie.
"""

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.de.effects import seurat_effect, two_groups
from scverdict.de.estimates import Estimates
from scverdict.recipes import Recipe
from scverdict.stats.kernel import kernel
from scverdict.stats.linear import over_genes
from scverdict.stats.moments import entries, stored_values
from scverdict.stats.tails import log10_normal_p
from scverdict.study.observations import Observations

#: Values this many floating-point steps apart are tied: 1 count in 100 must tie with 3 in 300.
_ROUNDING_STEPS = 8


def test(observations: Observations, recipe: Recipe) -> Estimates:
    matrix, scale = stored_values(observations)
    group, sizes = two_groups(observations)
    # A logarithm changes no rank, so it is not taken.
    factor = np.ones(len(group)) if scale is None else scale.factor

    def rank(genes: slice) -> list[Floats]:
        starts, rows, values = entries(matrix, genes)
        keys = np.empty(len(group))
        bits = keys.view(np.int64)
        results = []
        for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True):
            length = _list_keys(start, stop, rows, values, factor, group, keys, bits)
            keys[:length].sort()
            results.append(_count_pairs(bits, length, sizes))
        return list(np.array(results).T)

    wins, ties = over_genes(rank, matrix.shape[1])
    n, pairs = sizes.sum(), sizes.prod()
    variance = pairs / 12 * (n + 1 - ties / (n * (n - 1)))
    # A constant gene has no variance, and no excess either.
    z = np.maximum(np.abs(wins - pairs / 2) - 0.5, 0) / np.sqrt(np.where(variance > 0, variance, 1))
    return Estimates(*seurat_effect(observations), log10_normal_p(z))


@kernel
def _list_keys(
    start: int, stop: int, rows: Ints, values: Floats, factor: Floats, group: Ints, keys: Floats, bits: Ints
) -> int:
    """Fill `keys`, of which `bits` is a view, and return their number."""
    length = np.uint64(0)
    for k in range(np.uint64(start), np.uint64(stop)):
        row = np.uint32(rows[k]) if len(rows) else np.uint32(k - np.uint64(start))
        keys[length] = values[k] * factor[row]
        bits[length] = bits[length] & -2 | group[row]
        length += np.uint64(values[k] != 0)
    return int(np.int64(length))


@kernel
def _count_pairs(bits: Ints, length: int, sizes: Floats) -> tuple[float, float]:
    """The pairs in which the target's cell is higher, ties counting half, and Σ(t³ − t) over ties of size t."""
    twice_wins = targets = tied = tied_targets = negatives = negative_targets = 0
    ties, previous = 0.0, bits[0]
    for i in range(length):
        key = bits[i]
        target = key & 1
        same = (key ^ previous >= 0) & (abs(key - previous) <= _ROUNDING_STEPS)
        tied, tied_targets, previous = tied * same, tied_targets * same, key
        twice_wins += tied_targets + target * (2 * (i - targets) - tied)
        ties += tied * (tied + 1)
        tied, tied_targets, targets = tied + 1, tied_targets + target, targets + target
        negatives, negative_targets = negatives + (key < 0), negative_targets + (target & (key < 0))
    zero_references, zero_targets = sizes[0] - (length - targets), sizes[1] - targets
    zeros = zero_references + zero_targets
    wins = twice_wins / 2 + zero_references * (targets - negative_targets + zero_targets / 2)
    return wins + zero_targets * (negatives - negative_targets), 3 * ties + zeros * (zeros * zeros - 1)
