"""DEsingle (Miao et al. 2018): one zero-inflated negative binomial for all cells against one per group.

The likelihood ratio has 3 df. Counts are divided by the cell's size factor and rounded up. A gene with
q < 0.05 gets a class from two more tests: DEs if only the zero inflation differs, DEa if only the negative
binomial does, and else DEg.
"""

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array
from scipy.special import chdtri

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel, map_in_parallel
from scverdict.core.observations import Observations
from scverdict.de.effects import two_groups
from scverdict.de.estimates import Estimates
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.fdr import ALPHA, benjamini_hochberg
from scverdict.stats.linear import over_genes
from scverdict.stats.tails import log10_chi2_p
from scverdict.stats.zinb_histogram import max_log_likelihood, with_one_abundance, with_one_inflation


def test(observations: Observations, recipe: Recipe) -> Estimates:
    """The effect is log2 of the ratio of normalised means. No mean is below half a count in all cells."""
    counts, (group, sizes) = observations.counts, two_groups(observations)
    if sizes.min() < 2:
        raise Skip("DEsingle needs at least two cells in each group")
    # Rounding error must not lift a whole quotient to the next count.
    divisor = _size_factors(counts) * (1 + 1e-12)

    def histogram(gene: int) -> tuple[Floats, Floats]:
        entries = slice(counts.indptr[gene], counts.indptr[gene + 1])
        rows = counts.indices[entries]
        keys = 2 * np.ceil(counts.data[entries] / divisor[rows]).astype(np.int64) + group[rows]
        return _histogram(np.sort(keys))

    def fit(genes: slice) -> list[Floats]:
        return list(np.array([_fits(*histogram(gene), sizes) for gene in range(counts.shape[1])[genes]]).T)

    apart, pooled, *totals = over_genes(fit, counts.shape[1])
    reference, target = np.maximum(np.array(totals) / sizes[:, None], 0.5 / sizes.sum())
    log10_pvalue = np.where(np.diff(counts.indptr) > 0, log10_chi2_p(2 * (apart - pooled), 3), np.nan)

    def classify(gene: int) -> str:
        counts, times = histogram(gene)
        status = 2 * (apart[gene] - with_one_inflation(counts, times, sizes)) > chdtri(1, ALPHA)
        abundance = 2 * (apart[gene] - with_one_abundance(counts, times, sizes)) > chdtri(2, ALPHA)
        return "DEg" if status == abundance else "DEs" if status else "DEa"

    classes, called = (
        np.full(len(apart), "", "U3"),
        np.flatnonzero(benjamini_hochberg(10**log10_pvalue) < ALPHA),
    )
    classes[called] = map_in_parallel(classify, called.tolist())
    return Estimates(np.log2(target / reference), "log2fc", log10_pvalue, status="no counts", classes=classes)


def _size_factors(counts: csc_array) -> Floats:
    """The median, over a cell's detected genes, of its count over the gene's nonzero geometric mean."""
    detected = np.diff(counts.indptr)
    log_sums = np.add.reduceat(np.log(counts.data), counts.indptr[:-1][detected > 0])
    typical = np.ones(len(detected))
    typical[detected > 0] = np.exp(log_sums / detected[detected > 0])
    by_cell = counts.tocsr()
    factors = np.empty(counts.shape[0])
    for cell, (start, stop) in enumerate(pairwise(by_cell.indptr.tolist())):
        ratios = np.sort(by_cell.data[start:stop] / typical[by_cell.indices[start:stop]])
        factors[cell] = (ratios[len(ratios) // 2] + ratios[(len(ratios) - 1) // 2]) / 2
    return factors


@kernel
def _histogram(keys: Ints) -> tuple[Floats, Floats]:
    """The distinct counts, and 2 × those of their cells, from the sorted values of 2 × count + group."""
    length, counts, times = 0, np.empty(len(keys)), np.zeros((2, len(keys)))
    for key in keys:
        if length == 0 or key >> 1 != counts[length - 1]:
            counts[length] = key >> 1
            length += 1
        times[key & 1, length - 1] += 1
    return counts[:length], times[:, :length].copy()


@kernel
def _fits(counts: Floats, times: Floats, sizes: Floats) -> tuple[float, float, float, float]:
    """The log likelihoods of the groups apart and pooled, and both groups' totals."""
    apart = max_log_likelihood(counts, times[0], sizes[0]) + max_log_likelihood(counts, times[1], sizes[1])
    pooled = max_log_likelihood(counts, times[0] + times[1], sizes[0] + sizes[1])
    return apart, pooled, (counts * times[0]).sum(), (counts * times[1]).sum()
