"""Sums over the nonzero entries of a gene-by-gene sparse matrix."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel

_ONES = np.empty(0)


@kernel
def _accumulate(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    values: Floats,
    group: Ints,
    weights: Floats,
    out: Floats,
) -> None:
    """Empty `values` or `weights` stand for ones."""
    for gene in range(start, stop):
        totals = out[gene]
        for k in range(np.uint64(indptr[gene]), np.uint64(indptr[gene + 1])):
            row = np.uint32(rows[k])
            value = values[k] if len(values) else 1.0
            totals[np.uint32(group[row])] += value * weights[row] if len(weights) else value


def _by_group(matrix: csc_array, values: Floats, group: Ints, n_groups: int, weights: Floats) -> Floats:
    out = np.zeros((matrix.shape[1], n_groups))
    codes = group.astype(np.int32, copy=False)
    in_parallel(_accumulate, len(out), matrix.indptr, matrix.indices, values, codes, weights, out)
    return out.T


def sum_by_group(matrix: csc_array, group: Ints, n_groups: int, weights: Floats = _ONES) -> Floats:
    """Groups × genes: the sum over each group's rows, each times any weight."""
    return _by_group(matrix, matrix.data, group, n_groups, weights)


def detected_by_group(matrix: csc_array, group: Ints, n_groups: int) -> Floats:
    """Groups × genes: the number of each group's rows that are not zero."""
    return _by_group(matrix, _ONES, group, n_groups, _ONES)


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
