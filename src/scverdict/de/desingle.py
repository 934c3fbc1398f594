"""DEsingle (Miao et al. 2018): one zero-inflated negative binomial for all cells against one per group.

The likelihood ratio has 3 df. Counts are divided by the cell's size factor and rounded up.
"""

from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.core.observations import Observations
from scverdict.de.effects import two_groups
from scverdict.de.estimates import Estimates
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.linear import over_genes
from scverdict.stats.tails import log10_chi2_p
from scverdict.stats.zinb_histogram import max_log_likelihood


def test(observations: Observations, recipe: Recipe) -> Estimates:
    """The effect is log2 of the ratio of normalised means. No mean is below half a count in all cells."""
    counts, (group, sizes) = observations.counts, two_groups(observations)
    if sizes.min() < 2:
        raise Skip("DEsingle needs at least two cells in each group")
    # Rounding error must not lift a whole quotient to the next count.
    divisor = _size_factors(counts) * (1 + 1e-12)

    def fit(genes: slice) -> list[Floats]:
        results, histogram = [], np.empty((4, len(group)))
        for start, stop in pairwise(counts.indptr[genes.start : genes.stop + 1].tolist()):
            rows = counts.indices[start:stop]
            keys = 2 * np.ceil(counts.data[start:stop] / divisor[rows]).astype(np.int64) + group[rows]
            results.append(_likelihood_ratio(np.sort(keys), sizes, histogram))
        return list(np.array(results).T)

    statistic, *totals = over_genes(fit, counts.shape[1])
    reference, target = np.maximum(np.array(totals) / sizes[:, None], 0.5 / sizes.sum())
    log10_pvalue = np.where(np.diff(counts.indptr) > 0, log10_chi2_p(statistic, 3), np.nan)
    return Estimates(np.log2(target / reference), "log2fc", log10_pvalue, status="no counts")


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
def _likelihood_ratio(keys: Ints, sizes: Floats, histogram: Floats) -> tuple[float, float, float]:
    """The statistic and both groups' totals, from the sorted values of 2 × count + group."""
    length, reference_total, target_total = 0, 0.0, 0.0
    for key in keys:
        count, side = key >> 1, key & 1
        if length == 0 or count != histogram[3, length - 1]:
            histogram[0, length] = histogram[1, length] = histogram[2, length] = 0
            histogram[3, length] = count
            length += 1
        histogram[side, length - 1] += 1
        histogram[2, length - 1] += 1
        reference_total, target_total = reference_total + count * (1 - side), target_total + count * side
    counts = histogram[3, :length]
    apart = max_log_likelihood(counts, histogram[0, :length], sizes[0])
    apart += max_log_likelihood(counts, histogram[1, :length], sizes[1])
    pooled = max_log_likelihood(counts, histogram[2, :length], sizes[0] + sizes[1])
    return 2 * (apart - pooled), reference_total, target_total
