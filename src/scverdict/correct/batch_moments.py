"""Each gene's mean and spread in each batch, and the linear maps that corrections build from them."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.sums import sum_by_group

_ROUNDING = 1e-20


def batch_means(values: csc_array, batch: Ints) -> Floats:
    """Batches × genes."""
    size = np.bincount(batch)
    return sum_by_group(values, batch, len(size)) / size[:, None]


def batch_offsets(values: csc_array, batch: Ints) -> Floats:
    """Batches × genes: how far each batch's mean lies from the unweighted mean of those means."""
    means = batch_means(values, batch)
    return means - means.mean(axis=0)


def batch_moments(values: csc_array, batch: Ints) -> tuple[Floats, Floats]:
    """Batches × genes: means, and sums of squares about them, which are exactly 0 for a constant."""
    size = np.bincount(batch)
    means = batch_means(values, batch)
    squares = np.zeros_like(means, order="F")
    sparse = (values.indptr, values.indices, values.data)
    in_parallel(_squares, values.shape[1], *sparse, batch.astype(np.int32), size, _by_gene(means), squares.T)
    squares[squares < _ROUNDING * size[:, None] * means**2] = 0
    return means, squares


def rescale(values: csc_array, batch: Ints, slope: Floats, shift: Floats, dtype: type = np.float64) -> Floats:
    """The dense matrix slope × value + shift, where both are batches × genes."""
    out: Floats = np.empty(values.shape, dtype, order="F")
    sparse = (values.indptr, values.indices, values.data)
    maps = (_by_gene(slope), _by_gene(shift))
    in_parallel(_rescale, values.shape[1], *sparse, batch.astype(np.int32), *maps, out.T)
    return out


def _by_gene(table: Floats) -> Floats:
    return np.ascontiguousarray(table.T)


@kernel
def _squares(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    values: Floats,
    batch: Ints,
    size: Ints,
    means: Floats,
    out: Floats,
) -> None:
    zeros = np.empty(len(size))
    for gene in range(start, stop):
        for b in range(len(size)):
            zeros[b] = size[b]
        for k in range(indptr[gene], indptr[gene + 1]):
            b = batch[rows[k]]
            out[gene, b] += (values[k] - means[gene, b]) ** 2
            zeros[b] -= 1
        for b in range(len(size)):
            out[gene, b] += zeros[b] * means[gene, b] ** 2


@kernel
def _rescale(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    values: Floats,
    batch: Ints,
    slope: Floats,
    shift: Floats,
    out: Floats,
) -> None:
    for gene in range(start, stop):
        for cell in range(len(batch)):
            out[gene, cell] = shift[gene, batch[cell]]
        for k in range(indptr[gene], indptr[gene + 1]):
            b = batch[rows[k]]
            out[gene, rows[k]] = slope[gene, b] * values[k] + shift[gene, b]
