"""The Wilcoxon rank-sum test as Seurat runs it: normal approximation, corrected for ties and continuity.

Only the values that are not zero are sorted, each carrying its group in its last bit. The zeros are one tie.
"""

from itertools import pairwise

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.core.observations import Observations
from scverdict.de.effects import fold_change, seurat_effect, two_groups
from scverdict.de.estimates import Estimates
from scverdict.recipes import Recipe
from scverdict.stats.linear import over_genes
from scverdict.stats.moments import entries, stored_values
from scverdict.stats.tails import log10_normal_p

#: Ratios c / L of whole numbers are equal or differ by 1 / (c L) of their size. Below this product, single
#: precision tells which, and it sorts twice as fast.
_SINGLE_PRECISION_PRODUCT = 2e6
#: The types of a key and of its bits, and the steps of it that rounding alone can explain: 1 count in 100
#: must tie with 3 in 300.
_PRECISIONS: tuple[tuple[type, type, int], ...] = ((np.float32, np.int32, 1), (np.float64, np.int64, 4))
_KEYS_AT_ONCE = 2**15
#: What is found for each gene. The last is its largest value if all are whole, and else infinite.
_WINS, _TIES, _REFERENCE_TOTAL, _TARGET_TOTAL, _LARGEST = range(5)


def test(observations: Observations, recipe: Recipe) -> Estimates:
    matrix, scale = stored_values(observations)
    group, sizes = two_groups(observations)
    # A logarithm changes no rank, so it is not taken.
    factor = np.ones(len(group)) if scale is None else scale.factor

    largest_single = _largest_single_count(observations)

    def rank(genes: slice) -> list[Floats]:
        starts, rows, values = entries(matrix, genes)
        found, pending = np.empty((5, len(starts) - 1)), np.arange(len(starts) - 1)
        for real, whole, steps in _PRECISIONS if largest_single else _PRECISIONS[1:]:
            keys: np.ndarray = np.empty(_KEYS_AT_ONCE + len(group) + 1, real)
            bits: Ints = keys.view(whole)
            cuts = np.cumsum(np.diff(starts)[pending]) // _KEYS_AT_ONCE
            for run in np.split(pending, np.flatnonzero(np.diff(cuts)) + 1):
                ends = np.zeros(len(run) + 1, np.int64)
                _list_keys(run, starts, rows, values, factor, group, keys, bits, ends, found)
                for start, stop in pairwise(ends.tolist()):
                    keys[start:stop].sort()
                _count_pairs(run, bits, ends, steps, sizes, found)
            pending = pending[found[_LARGEST, pending] > largest_single]
        return list(found[:_LARGEST])

    wins, ties, *totals = over_genes(rank, matrix.shape[1])
    n, pairs = sizes.sum(), sizes.prod()
    variance = pairs / 12 * (n + 1 - ties / (n * (n - 1)))
    # A constant gene has no variance, and no excess either.
    z = np.maximum(np.abs(wins - pairs / 2) - 0.5, 0) / np.sqrt(np.where(variance > 0, variance, 1))
    # The pass over the counts has already summed what their effect needs.
    counted = observations.corrected is None
    effect = fold_change(*np.array(totals) / sizes[:, None]) if counted else seurat_effect(observations)
    return Estimates(*effect, log10_normal_p(z))


def _largest_single_count(observations: Observations) -> float:
    """The largest count of a gene that single precision ranks exactly; 0 if the values are not ratios."""
    if observations.corrected is not None or observations.scale is None:
        return 0
    size = observations.library_size
    totals = observations.scale.factor * size
    ratios = np.ptp(totals) < 1e-12 * totals[0] and not np.any(size % 1)
    return _SINGLE_PRECISION_PRODUCT / size.max() if ratios else 0


@kernel
def _list_keys(
    genes: Ints,
    starts: Ints,
    rows: Ints,
    values: Floats,
    factor: Floats,
    group: Ints,
    keys: Floats,
    bits: Ints,
    ends: Ints,
    found: Floats,
) -> None:
    """Fill `keys`, which `bits` views, with one gene after another."""
    length = np.uint64(0)
    for place, gene in enumerate(genes):
        first, largest, reference, target = np.uint64(starts[gene]), 0.0, 0.0, 0.0
        for k in range(first, np.uint64(starts[gene + 1])):
            row = np.uint32(rows[k]) if len(rows) else np.uint32(k - first)
            keys[length] = value = values[k] * factor[row]
            in_target = value * group[row]
            reference, target = reference + (value - in_target), target + in_target
            bits[length] = bits[length] & -2 | group[row]
            length += np.uint64(values[k] != 0)
            largest = max(largest, values[k] if values[k] == np.floor(values[k]) else np.inf)
        ends[place + 1], found[_LARGEST, gene] = length, largest
        found[_REFERENCE_TOTAL, gene], found[_TARGET_TOTAL, gene] = reference, target


@kernel
def _count_pairs(genes: Ints, bits: Ints, ends: Ints, steps: int, sizes: Floats, found: Floats) -> None:
    for place, gene in enumerate(genes):
        own = bits[ends[place] :]
        found[_WINS, gene], found[_TIES, gene] = _pairs(own, ends[place + 1] - ends[place], steps, sizes)


@kernel
def _pairs(bits: Ints, length: int, steps: int, sizes: Floats) -> tuple[float, float]:
    """The pairs that the target's cell wins, ties counting half, and Σ(t³ − t) over ties of size t."""
    twice_wins = targets = tied = tied_targets = negatives = negative_targets = 0
    ties, previous = 0.0, bits[0] >> 1
    for i in range(length):
        key, target = bits[i] >> 1, bits[i] & 1
        same = abs(key - previous) <= steps
        tied, tied_targets, previous = tied * same, tied_targets * same, key
        twice_wins += tied_targets + target * (2 * (i - targets) - tied)
        ties += tied * (tied + 1)
        tied, tied_targets, targets = tied + 1, tied_targets + target, targets + target
    while negatives < length and bits[negatives] < 0:
        negatives, negative_targets = negatives + 1, negative_targets + (bits[negatives] & 1)
    zero_references, zero_targets = sizes[0] - (length - targets), sizes[1] - targets
    zeros = zero_references + zero_targets
    wins = twice_wins / 2 + zero_references * (targets - negative_targets + zero_targets / 2)
    return wins + zero_targets * (negatives - negative_targets), 3 * ties + zeros * (zeros * zeros - 1)
