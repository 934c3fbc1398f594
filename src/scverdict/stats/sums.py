"""Sums over the nonzero entries of a gene-by-gene sparse matrix."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.stats.kernel import in_parallel, kernel


@kernel
def _accumulate(
    start: int, stop: int, indptr: Ints, rows: Ints, values: Floats, group: Ints, count: bool, out: Floats
) -> None:
    for gene in range(start, stop):
        totals = out[gene]
        for k in range(indptr[gene], indptr[gene + 1]):
            totals[group[rows[k]]] += 1.0 if count else values[k]


def _by_group(matrix: csc_array, group: Ints, n_groups: int, count: bool) -> Floats:
    out = np.zeros((matrix.shape[1], n_groups))
    codes = group.astype(np.int32, copy=False)
    in_parallel(_accumulate, len(out), matrix.indptr, matrix.indices, matrix.data, codes, count, out)
    return out.T


def sum_by_group(matrix: csc_array, group: Ints, n_groups: int) -> Floats:
    """Groups × genes: the sum over each group's rows."""
    return _by_group(matrix, group, n_groups, count=False)


def detected_by_group(matrix: csc_array, group: Ints, n_groups: int) -> Floats:
    """Groups × genes: the number of each group's rows that are not zero."""
    return _by_group(matrix, group, n_groups, count=True)


@kernel
def _add_rows(rows: Ints, values: Floats, out: Floats) -> None:
    for k in range(len(rows)):
        row = np.uint32(rows[k])
        out[row, 0] += values[k]
        out[row, 1] += 1.0


def row_totals(matrix: csc_array) -> Floats:
    """2 × rows: each row's sum, and its number of stored entries."""
    out = np.zeros((matrix.shape[0], 2))
    _add_rows(matrix.indices, matrix.data, out)
    return np.ascontiguousarray(out.T)
