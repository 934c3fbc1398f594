"""RISC's corrected expression (Liu et al. 2021): version 1.6 with `align = "OLS"`.

Its reference batch and eigenvectors shape only the embedding, which no test uses.
"""

import numpy as np
from scipy.sparse import csc_array
from scipy.special import ndtri

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.observations import Observations
from scverdict.correct.batch_moments import batch_offsets
from scverdict.correct.correction import Correction
from scverdict.errors import Skip
from scverdict.recipes import Recipe

_LIBRARY_SIZE = 1e6
#: In each batch, a gene's highest values are capped at the quantile that leaves this many cells above it.
_CAPPED_CELLS = 5


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Subtract each batch's offset from the nonzero values alone, and floor at zero."""
    batch = observations.batch.astype(np.int32)
    values = normalise(observations.counts, batch)
    offsets = np.ascontiguousarray(batch_offsets(values, batch).T)
    in_parallel(_subtract, values.shape[1], values.indptr, values.indices, values.data, batch, offsets)
    values.eliminate_zeros()
    return Correction(values)


def normalise(counts: csc_array, batch: Ints) -> csc_array:
    """ln(1 + counts per million), with outlying counts capped before and each gene's top values after."""
    size = np.bincount(batch)
    if size.min() <= _CAPPED_CELLS:
        raise Skip(f"RISC needs more than {_CAPPED_CELLS} cells in every batch, and one has {size.min()}.")
    values = counts.copy()
    limit = _count_limits(counts, batch)[batch[counts.indices]]
    outlying = values.data > limit
    values.data[outlying] = np.ceil(limit[outlying])
    del limit, outlying
    values.data *= (_LIBRARY_SIZE / (values @ np.ones(values.shape[1])))[values.indices]
    np.log1p(values.data, out=values.data)
    in_parallel(_cap_genes, values.shape[1], values.indptr, values.indices, values.data, batch, size)
    return values


def _count_limits(counts: csc_array, batch: Ints) -> Floats:
    """Per batch, about the third highest of its nonzero counts, had they been normal."""
    owner = batch[counts.indices]
    number = np.bincount(owner)
    mean = np.bincount(owner, counts.data) / number
    variance = (np.bincount(owner, counts.data**2) - number * mean**2) / (number - 1)
    return mean - np.sqrt(np.maximum(variance, 0)) * ndtri(1 / (number // 2 - 1))


@kernel
def _cap_genes(
    start: int, stop: int, indptr: Ints, rows: Ints, values: Floats, batch: Ints, size: Ints
) -> None:
    highest = np.empty((len(size), _CAPPED_CELLS + 1))
    for gene in range(start, stop):
        highest.fill(0.0)
        for k in range(indptr[gene], indptr[gene + 1]):
            b, place = batch[rows[k]], _CAPPED_CELLS
            if values[k] > highest[b, place]:
                while place > 0 and values[k] > highest[b, place - 1]:
                    highest[b, place] = highest[b, place - 1]
                    place -= 1
                highest[b, place] = values[k]
        for k in range(indptr[gene], indptr[gene + 1]):
            b = batch[rows[k]]
            below, above = highest[b, _CAPPED_CELLS], highest[b, _CAPPED_CELLS - 1]
            if values[k] > below:
                values[k] = below + (above - below) * _CAPPED_CELLS / size[b]


@kernel
def _subtract(
    start: int, stop: int, indptr: Ints, rows: Ints, values: Floats, batch: Ints, offsets: Floats
) -> None:
    for gene in range(start, stop):
        for k in range(indptr[gene], indptr[gene + 1]):
            if values[k] > 0:
                values[k] = max(values[k] - offsets[gene, batch[rows[k]]], 0.0)
