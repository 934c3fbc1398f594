"""Median-of-ratios size factors (Anders and Huber 2010)."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats
from scverdict.stats.nb.histogram import Histogram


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
    by_observation = counts.tocsr()
    factors = np.empty(n_observations)
    for observation, (start, stop) in enumerate(pairwise(by_observation.indptr.tolist())):
        genes = by_observation.indices[start:stop]
        ratios = by_observation.data[start:stop] * scale.take(genes)
        if pseudocount:
            stored, ratios = ratios, pseudocount * scale
            ratios[genes] += stored
        factors[observation] = _median_of_logs(ratios)
    return factors / np.exp(np.log(factors).mean()) if tolerate_zeros else factors
