"""Trimmed mean of M-values (Robinson and Oshlack 2010), with edgeR's defaults.

Most genes of a cell share one of a few pairs (its count, the reference's count). Each pair is tallied,
so that the logs and the trimming cost one step per distinct pair.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.observations import Observations
from scverdict.stats.split import first_at_least

_RATIO_TRIM, _ABUNDANCE_TRIM = 0.3, 0.05
#: Observations are tallied in blocks, with room for this many pairs in all.
_ROOM = 2**22
#: Whole counts below this are merged, where enough genes share a reference count to repay it.
_SMALL = 16
#: A sum over all counts is taken in this many parts, whatever the number of threads.
_PARTS = 8
_COUNT, _REFERENCE, _TIMES = range(3)


def effective_library_size(observations: Observations) -> Floats:
    """Library sizes times their TMM factors."""
    return observations.library_size * tmm_factors(observations.counts, *observations.totals)


def tmm_factors(counts: csc_array, library_size: Floats, detected: Floats) -> Floats:
    """One factor per observation, with geometric mean 1. `detected` is each one's number of nonzeros."""
    chosen = _reference_observation(counts, library_size, detected)
    reference = np.zeros(counts.shape[1])
    _copy_row(counts.indptr, counts.indices, counts.data, chosen, reference)
    log2_factors = _per_observation(_trimmed_means, counts, reference, library_size, library_size[chosen])
    return np.exp2(log2_factors - log2_factors.mean())


def _reference_observation(counts: csc_array, library_size: Floats, detected: Floats) -> int:
    """The one with the most typical upper quartile or, where most of those are 0, the largest Σ√y."""
    expressed = np.diff(counts.indptr) > 0
    n_genes = int(expressed.sum())

    def roots(entries: slice) -> Floats:
        sums = np.zeros(counts.shape[0])
        _add_roots(counts.indices[entries], counts.data[entries], np.empty(1024), sums)
        return sums

    if np.median(n_genes - detected <= np.ceil(0.75 * (n_genes - 1))) == 0:
        return int(np.sum(in_blocks(roots, counts.nnz, counts.nnz // _PARTS + 1), axis=0).argmax())
    quartile = _per_observation(_upper_quartiles, counts, expressed * 1.0, detected, float(n_genes))
    quartile /= library_size
    return int(np.abs(quartile - quartile.mean()).argmin())


def _per_observation(
    summarise: Callable[..., None], counts: csc_array, reference: Floats, own: Floats, shared: float
) -> Floats:
    """Summarise each observation's tally of the genes that `reference` detects."""
    genes = np.argsort(reference, kind="stable")[np.count_nonzero(reference == 0) :]
    levels = np.append(reference[genes], np.inf)
    merged = np.searchsorted(levels, levels, side="right") - np.searchsorted(levels, levels) >= _SMALL // 2
    out = np.empty(counts.shape[0])

    def work(start: int, stop: int) -> None:
        # Stored place by place, so that the room which short lists leave unused is never touched.
        tallies = np.empty((len(genes) + 1, min(max(_ROOM // len(genes), 1), stop - start), 3)).swapaxes(0, 1)
        scratch = np.empty((4, len(genes) + 1))
        cursor, histogram = np.full(len(genes), -1), np.zeros((len(tallies), _SMALL), np.uint32)
        for first in range(start, stop, len(tallies)):
            block = slice(first, min(first + len(tallies), stop))
            lengths = np.zeros(block.stop - first, np.uint32)
            arrays = counts.indptr, counts.indices, counts.data
            _tally(first, *arrays, genes, levels, merged, cursor, histogram, tallies, lengths)
            summarise(tallies, lengths, own[block], shared, scratch, out[block])

    in_parallel(work, len(out))
    return out


@kernel
def _add_roots(rows: Ints, counts: Floats, buffer: Floats, roots: Floats) -> None:
    for start in range(0, len(rows), len(buffer)):
        first, length = np.uint64(start), np.uint64(min(len(buffer), len(rows) - start))
        # A loop of its own takes several roots at once.
        for k in range(length):
            buffer[k] = np.sqrt(counts[first + k])
        for k in range(length):
            roots[np.uint32(rows[first + k])] += buffer[k]


@kernel
def _copy_row(indptr: Ints, rows: Ints, counts: Floats, row: int, out: Floats) -> None:
    for gene in range(len(out)):
        k = first_at_least(rows, indptr[gene], indptr[gene + 1], row)
        if k < indptr[gene + 1] and rows[k] == row:
            out[gene] = counts[k]


@kernel(inline="always")
def _append(
    tallies: Floats, lengths: Ints, row: int | np.integer, count: float, reference: float, times: float
) -> None:
    place = lengths[row]
    tallies[row, place, _COUNT] = count
    tallies[row, place, _REFERENCE] = reference
    tallies[row, place, _TIMES] = times
    lengths[row] += times > 0


@kernel
def _tally(
    first: int,
    indptr: Ints,
    rows: Ints,
    counts: Floats,
    genes: Ints,
    levels: Floats,
    merged: Flags,
    cursor: Ints,
    histogram: Ints,
    tallies: Floats,
    lengths: Ints,
) -> None:
    """List the pairs of the observations from `first`. `levels` are the reference's counts, ascending."""
    for g in range(len(genes)):
        k, end = cursor[g], indptr[genes[g] + 1]
        if k < 0:
            k = first_at_least(rows, indptr[genes[g]], end, first)
        while k < end and rows[np.uint64(k)] < first + len(lengths):
            at, count = np.uint32(rows[np.uint64(k)] - first), counts[np.uint64(k)]
            k += 1
            whole = np.uint32(np.int64(count) & (_SMALL - 1))
            if merged[g] and whole == count:
                histogram[at, whole] += 1
            else:
                _append(tallies, lengths, at, count, levels[g], 1.0)
        cursor[g] = k
        if merged[g] and levels[g + 1] != levels[g]:
            for row in range(len(lengths)):
                for small in range(1, _SMALL):
                    _append(tallies, lengths, row, small, levels[g], histogram[row, small])
                    histogram[row, small] = 0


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
        length = int(np.int64(kept))


@kernel
def _upper_quartiles(
    tallies: Floats, lengths: Ints, detected: Floats, n_genes: float, scratch: Floats, out: Floats
) -> None:
    position = 1 + 0.75 * (n_genes - 1)
    lower = np.floor(position)
    for row in range(len(out)):
        tally, length, counts = tallies[row], int(np.int64(lengths[row])), scratch[2]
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
        tally, length, size = tallies[row], int(np.int64(lengths[row])), sizes[row]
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
