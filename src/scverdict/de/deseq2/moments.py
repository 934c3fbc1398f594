"""Summaries of the normalised counts, (count + pseudocount) / size factor."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.stats.kernel import in_parallel, kernel
from scverdict.stats.nb.regression import Regression
from scverdict.stats.nb.strata import gene_ranges


@kernel
def _add_stored(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    counts: Floats,
    stratum: Ints,
    scale: Floats,
    pseudocount: int,
    out: Floats,
) -> None:
    """Correct sums, sums of squares and maxima that took every count to be zero."""
    for gene in range(start, stop):
        for k in range(indptr[gene], indptr[gene + 1]):
            row = np.uint64(rows[k])
            own = np.uint64(stratum[row])
            zero, value = pseudocount * scale[row], (counts[k] + pseudocount) * scale[row]
            out[gene, own, 0] += value - zero
            out[gene, own, 1] += value * value - zero * zero
            out[gene, own, 2] = max(out[gene, own, 2], value)


def stratum_moments(regression: Regression, genes: slice) -> tuple[Floats, Floats, Floats]:
    """Strata × genes, three times: the sums, the sums of squares and the maxima."""
    counts, strata, pseudocount = regression.counts, regression.strata, regression.pseudocount
    scale = np.exp(-regression.offset)
    zeros = pseudocount * scale
    out = np.empty((genes.stop - genes.start, len(strata.block), 3))
    out[..., 0] = np.bincount(strata.stratum, zeros)
    out[..., 1] = np.bincount(strata.stratum, zeros**2)
    out[..., 2] = strata.highest(zeros)
    stored = (counts.indptr[genes.start :], counts.indices, counts.data)
    in_parallel(_add_stored, len(out), *stored, strata.stratum, scale, pseudocount, out)
    sums, squares, maxima = out.T
    return sums, squares, maxima


def dense_counts(regression: Regression, genes: slice | Ints) -> Floats:
    """Genes × observations, with the pseudocount."""
    return regression.counts[:, genes].T.toarray() + regression.pseudocount


@dataclass(frozen=True)
class Moments:
    mean: Floats  #: DESeq2's base mean
    #: The smaller of two moment estimates: from the variance about the mean, and about a linear model.
    dispersion: Floats


def moments_of(regression: Regression) -> Moments:
    strata, n_observations = regression.strata, len(regression.offset)
    sizes, scale = strata.sizes[:, None], np.exp(-regression.offset)
    total, total_square, about_model = np.empty((3, regression.n_genes))
    for genes in gene_ranges(regression.n_genes, len(sizes)):
        sums, squares, _ = stratum_moments(regression, genes)
        total[genes], total_square[genes] = sums.sum(axis=0), squares.sum(axis=0)
        fitted = np.maximum(strata.predict(strata.least_squares(sums / sizes)), 1)
        excess = (squares / fitted - 2 * sums - sizes) / fitted + sizes
        about_model[genes] = excess.sum(axis=0) / strata.residual_df
    if regression.weights is not None:
        for genes in gene_ranges(regression.n_genes, n_observations):
            weighted = dense_counts(regression, genes) * scale * regression.weights[:, genes].T
            total[genes], total_square[genes] = weighted.sum(axis=1), np.square(weighted).sum(axis=1)
    mean = total / n_observations
    variance = (total_square - total * mean) / (n_observations - 1)
    with np.errstate(invalid="ignore"):
        return Moments(mean, np.fmin((variance - scale.mean() * mean) / mean**2, about_model))
