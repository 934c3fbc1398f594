"""Trimmed mean of M-values (Robinson and Oshlack 2010), with edgeR's defaults.

Most genes of a cell share one of a few pairs (its count, the reference's count). Each pair is tallied,
so that the logs and the trimming cost one step per distinct pair.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.stats.kernel import in_parallel, kernel
from scverdict.study.observations import Observations

_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05
#: Observations tallied together: few enough that their tallies stay in the cache.
_BLOCK = 256
#: Whole counts below this are merged; others are listed one by one.
_SMALL = 32
_COUNT, _REFERENCE, _TIMES = range(3)


def effective_library_size(observations: Observations) -> Floats:
    """Library sizes times their TMM factors."""
    return observations.library_size * tmm_factors(observations.counts, observations.library_size)


def tmm_factors(counts: csc_array, library_size: Floats) -> Floats:
    """One factor per observation, with geometric mean 1."""
    chosen = _reference_observation(counts, library_size)
    reference = counts[[chosen]].toarray()[0]
    log2_factors = _per_observation(_trimmed_means, counts, reference, library_size, library_size[chosen])
    return np.exp2(log2_factors - log2_factors.mean())


def _reference_observation(counts: csc_array, library_size: Floats) -> int:
    """The one with the most typical upper quartile or, where most of those are 0, the largest Σ√y."""
    detected, roots = np.zeros((2, counts.shape[0]))
    _add_roots(counts.indices, counts.data, detected, roots)
    expressed = np.diff(counts.indptr) > 0
    n_genes = int(expressed.sum())
    if np.median(n_genes - detected <= np.ceil(0.75 * (n_genes - 1))) == 0:
        return int(roots.argmax())
    quartile = _per_observation(_upper_quartiles, counts, expressed * 1.0, detected, float(n_genes))
    quartile /= library_size
    return int(np.abs(quartile - quartile.mean()).argmin())


def _per_observation(
    summarise: Callable[..., None], counts: csc_array, reference: Floats, own: Floats, shared: float
) -> Floats:
    """Summarise each observation's tally of the genes that `reference` detects."""
    genes = np.argsort(reference, kind="stable")[np.count_nonzero(reference == 0) :]
    out = np.empty(counts.shape[0])

    def work(start: int, stop: int) -> None:
        tallies = np.empty((min(_BLOCK, stop - start), len(genes) + 1, 3))
        scratch = np.empty((4, len(genes) + 1))
        cursor = np.full(len(genes), -1)
        for first in range(start, stop, _BLOCK):
            block = slice(first, min(first + _BLOCK, stop))
            lengths = np.zeros(block.stop - first, np.uint32)
            slots = np.zeros((len(lengths), _SMALL), np.uint32)
            arrays = counts.indptr, counts.indices, counts.data
            _tally(first, *arrays, genes, reference, cursor, slots, tallies, lengths)
            summarise(tallies, lengths, own[block], shared, scratch, out[block])

    in_parallel(work, len(out))
    return out


@kernel
def _add_roots(rows: Ints, counts: Floats, detected: Floats, roots: Floats) -> None:
    for k in range(len(rows)):
        row = np.uint32(rows[k])
        detected[row] += 1
        roots[row] += np.sqrt(counts[k])


@kernel
def _tally(
    first: int,
    indptr: Ints,
    rows: Ints,
    counts: Floats,
    genes: Ints,
    reference: Floats,
    cursor: Ints,
    slots: Ints,
    tallies: Floats,
    lengths: Ints,
) -> None:
    """List the pairs of the observations from `first`. `genes` come in order of their reference count.

    `slots[row, count]` is one more than the place of that count's pair, under the current reference count.
    """
    for g in range(len(genes)):
        gene = genes[g]
        if g > 0 and reference[gene] != reference[genes[g - 1]]:
            for row in range(len(lengths)):
                for small in range(_SMALL):
                    slots[row, small] = 0
        k, end = cursor[g], indptr[gene + 1]
        if k < 0:
            k, above = indptr[gene], end
            while k < above:
                middle = (k + above) // 2
                if rows[middle] < first:
                    k = middle + 1
                else:
                    above = middle
        while k < end and rows[np.uint64(k)] < first + len(lengths):
            at, count = np.uint32(rows[np.uint64(k)] - first), counts[np.uint64(k)]
            k += 1
            whole = np.uint32(np.int64(count) % _SMALL)
            if whole == count:
                if slots[at, whole]:
                    tallies[at, np.uint32(slots[at, whole] - 1), _TIMES] += 1
                    continue
                slots[at, whole] = lengths[at] + 1
            tallies[at, lengths[at], _COUNT] = count
            tallies[at, lengths[at], _REFERENCE] = reference[gene]
            tallies[at, lengths[at], _TIMES] = 1
            lengths[at] += 1
        cursor[g] = k


@kernel
def _select(values: Floats, tally: Floats, length: int, rank: float, scratch: Floats) -> tuple[float, float]:
    """The value of this rank (from 1) among `values` repeated as `tally` says, and its mid-rank."""
    left, times = scratch[0], scratch[1]
    for i in range(length):
        left[i], times[i] = values[i], tally[i, _TIMES]
    passed = 0.0
    while True:
        pivot = left[length // 2]
        below = equal = 0.0
        for i in range(length):
            below += times[i] * (left[i] < pivot)
            equal += times[i] * (left[i] == pivot)
        side = -1.0
        if rank > passed + below + equal:
            side = 1.0
            passed += below + equal
        elif rank > passed + below:
            return pivot, passed + below + (equal + 1) / 2
        kept = np.uint64(0)
        for i in range(length):
            value = left[i]
            left[kept], times[kept] = value, times[i]
            kept += np.uint64(side * value > side * pivot)
        length = np.int64(kept)


@kernel
def _upper_quartiles(
    tallies: Floats, lengths: Ints, detected: Floats, n_genes: float, scratch: Floats, out: Floats
) -> None:
    position = 1 + 0.75 * (n_genes - 1)
    lower = np.floor(position)
    for row in range(len(out)):
        tally, length, counts = tallies[row], np.int64(lengths[row]), scratch[2]
        for i in range(length):
            counts[i] = tally[i, _COUNT]
        out[row] = 0
        for rank, share in ((lower, 1 + lower - position), (lower + 1, position - lower)):
            if share > 0 and rank > n_genes - detected[row]:
                out[row] += share * _select(counts, tally, length, rank - n_genes + detected[row], scratch)[0]


@kernel
def _kept_range(
    values: Floats, tally: Floats, length: int, total: float, trim: float, scratch: Floats
) -> tuple[float, float]:
    """The closed range of the values whose mid-ranks survive trimming at both ends."""
    lowest = np.floor(total * trim) + 1
    highest = total + 1 - lowest
    low, low_rank = _select(values, tally, length, lowest, scratch)
    high, high_rank = _select(values, tally, length, highest, scratch)
    return (
        low if low_rank >= lowest else np.nextafter(low, np.inf),
        high if high_rank <= highest else np.nextafter(high, -np.inf),
    )


@kernel
def _trimmed_means(
    tallies: Floats, lengths: Ints, sizes: Floats, reference_size: float, scratch: Floats, out: Floats
) -> None:
    ratio, abundance = scratch[2], scratch[3]
    for row in range(len(out)):
        tally, length, size = tallies[row], np.int64(lengths[row]), sizes[row]
        out[row] = total = 0.0
        if length == 0:
            continue
        for i in range(length):
            # Rounding decides which pairs tie, and so what is trimmed: the order of operations matters.
            share, reference_share = tally[i, _COUNT] / size, tally[i, _REFERENCE] / reference_size
            ratio[i] = np.log2(share / reference_share)
            abundance[i] = np.log2(share) + np.log2(reference_share)
            total += tally[i, _TIMES]
        least_ratio, most_ratio = _kept_range(ratio, tally, length, total, _RATIO_TRIM, scratch)
        least, most = _kept_range(abundance, tally, length, total, _ABUNDANCE_TRIM, scratch)
        weighted = weights = 0.0
        for i in range(length):
            if least_ratio <= ratio[i] <= most_ratio and least <= abundance[i] <= most:
                variance = 1 / tally[i, _COUNT] - 1 / size + 1 / tally[i, _REFERENCE] - 1 / reference_size
                weighted += tally[i, _TIMES] * ratio[i] / variance
                weights += tally[i, _TIMES] / variance
        if 0 < weights < np.inf:
            out[row] = weighted / weights
