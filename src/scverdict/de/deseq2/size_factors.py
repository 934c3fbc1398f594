"""Median-of-ratios size factors (Anders and Huber 2010)."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.stats.nb.histogram import Histogram
from scverdict.stats.split import first_at_least

#: Observations whose ratios are gathered together.
_AT_ONCE = 512


def _median_of_logs(ratios: Floats) -> float:
    """The median on the log scale, without taking the logarithms. Reorders `ratios`."""
    middle = len(ratios) // 2
    ratios.partition(middle)
    lower = ratios[middle] if len(ratios) % 2 else ratios[:middle].max()
    return float(np.sqrt(lower * ratios[middle]))


def has_gene_without_zeros(counts: csc_array) -> bool:
    return bool((np.diff(counts.indptr) == counts.shape[0]).any())


def size_factors(counts: csc_array, pseudocount: int, tolerate_zeros: bool) -> Floats:
    """Each observation's median ratio to the genes' geometric means.

    Genes with a zero are left out, unless `tolerate_zeros`, which is DESeq2's "poscounts": a zero then counts
    as 1 in the geometric mean and has no ratio, and the factors are scaled to a geometric mean of 1.
    """
    n_observations = counts.shape[0]
    if not (pseudocount or tolerate_zeros):
        counts = counts[:, np.diff(counts.indptr) == n_observations]
    at_zero = np.log(max(pseudocount, 1))
    histogram = Histogram.of(counts)
    log_totals = histogram.times @ (np.log(histogram.values + pseudocount) - at_zero)
    scale = np.exp(-log_totals / n_observations - at_zero)
    factors = np.empty(n_observations)

    def work(start: int, stop: int) -> None:
        ratios, cursor = np.empty((min(_AT_ONCE, stop - start), len(scale))), np.full(len(scale), -1)
        for first in range(start, stop, _AT_ONCE):
            lengths = np.zeros(min(_AT_ONCE, stop - first), np.int64)
            if pseudocount:
                ratios[:] = pseudocount * scale
            _list_ratios(
                first,
                counts.indptr,
                counts.indices,
                counts.data,
                scale,
                pseudocount > 0,
                cursor,
                ratios,
                lengths,
            )
            factors[first : first + len(lengths)] = [
                _median_of_logs(own if pseudocount else own[:length])
                for own, length in zip(ratios, lengths.tolist(), strict=False)
            ]

    in_parallel(work, n_observations)
    return factors / np.exp(np.log(factors).mean()) if tolerate_zeros else factors


@kernel
def _list_ratios(
    first: int,
    indptr: Ints,
    rows: Ints,
    counts: Floats,
    scale: Floats,
    in_place: bool,
    cursor: Ints,
    ratios: Floats,
    lengths: Ints,
) -> None:
    """For the observations from `first`: each count × `scale`, added `in_place` or else listed in turn."""
    for gene in range(len(scale)):
        k, end = cursor[gene], indptr[gene + 1]
        if k < 0:
            k = first_at_least(rows, indptr[gene], end, first)
        while k < end and rows[np.uint64(k)] < first + len(lengths):
            at, ratio = np.uint64(rows[np.uint64(k)] - first), counts[np.uint64(k)] * scale[gene]
            if in_place:
                ratios[at, gene] += ratio
            else:
                ratios[at, np.uint64(lengths[at])] = ratio
                lengths[at] += 1
            k += 1
        cursor[gene] = k
