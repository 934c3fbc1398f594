"""The genes on which cells are matched across batches."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.correct.batch_moments import batch_moments
from scverdict.stats.lowess import lowess

_SPAN = 0.3


def variable_genes(counts: csc_array, batch: Ints, most: int) -> Ints:
    """The genes that are among the `most` variable in most batches; ties go by median rank in those.

    A gene's variance is taken relative to the trend on the mean, with outlying counts clipped (Stuart et
    al. 2019). The trend is locally linear, where Seurat's is locally quadratic.
    """
    if counts.shape[1] <= most:
        return np.arange(counts.shape[1])
    size = np.bincount(batch)[:, None]
    means, squares = batch_moments(counts, batch)
    expected = np.array([_trend(*moments) for moments in zip(means, squares, strict=True)])
    limit = means + np.sqrt(expected * size / np.maximum(size - 1, 1))
    clipped = counts.copy()
    for gene, values in enumerate(np.split(clipped.data, counts.indptr[1:-1])):
        cells = counts.indices[counts.indptr[gene] : counts.indptr[gene + 1]]
        np.minimum(values, limit[:, gene][batch[cells]], out=values)
    clipped_means, squares = batch_moments(clipped, batch)
    excess = (squares + size * (clipped_means - means) ** 2) / expected
    rank = np.argsort(np.argsort(-excess.round(9), axis=1, kind="stable"), axis=1)
    listed = np.ma.masked_greater_equal(rank, most)
    return np.sort(np.lexsort((np.ma.median(listed, axis=0).filled(most), -listed.count(axis=0)))[:most])


def _trend(means: Floats, squares: Floats) -> Floats:
    """The sum of squares that is usual at each gene's mean; infinite for a constant gene."""
    varies = squares > 0
    expected = np.full(len(means), np.inf)
    if varies.sum() > 1:
        level = np.log(means[varies])
        expected[varies] = np.exp(np.interp(level, *lowess(level, np.log(squares[varies]), _SPAN, 0)))
    return expected
