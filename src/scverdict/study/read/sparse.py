"""Bringing a matrix of any layout into sound CSR form."""

from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, issparse

from scverdict.arrays import Ints
from scverdict.errors import InputError
from scverdict.stats.kernel import kernel

_SORTED, _UNSORTED, _DUPLICATED, _BROKEN = range(4)
_VALUES_PER_BLOCK = 4_000_000


@kernel
def _layout(indptr: Ints, indices: Ints, width: int) -> int:
    """The worst that can be said of the rows of a compressed matrix."""
    last_row = np.full(width, -1)
    worst = _SORTED
    for row in range(len(indptr) - 1):
        if not 0 <= indptr[row] <= indptr[row + 1] <= len(indices):
            return _BROKEN
        columns = indices[indptr[row] : indptr[row + 1]]
        if len(columns) == 0:
            continue
        disordered = (columns[0] < 0) | (columns[-1] >= width)
        following = columns[1:]
        for position in range(len(following)):
            disordered |= following[position] <= columns[position]
        if disordered:
            worst = max(worst, _UNSORTED)
            for column in columns:
                if not 0 <= column < width:
                    return _BROKEN
                if last_row[column] == row:
                    worst = _DUPLICATED
                last_row[column] = row
    return worst


def as_csr(values: Any) -> csr_array:
    """CSR without duplicate entries. A CSR input that has none is neither copied nor changed."""
    if values.dtype.kind not in "biuf":
        raise InputError("The matrix holds text or other values that are not numbers.")
    if not issparse(values):
        return _from_dense(values)
    if values.format == "csc":
        return as_csr(csc_array(values).T).T.tocsr()
    if values.format != "csr":
        return csr_array(_widened(values))
    matrix = csr_array(values)
    layout = _layout(matrix.indptr, matrix.indices, matrix.shape[1])
    if layout == _BROKEN:
        raise InputError("The sparse matrix is damaged: its indices point outside it.")
    if layout == _DUPLICATED:
        return as_csr(matrix.tocoo())
    matrix.has_sorted_indices = matrix.has_canonical_format = layout == _SORTED
    return matrix


def _widened(matrix: Any) -> Any:
    """In 64 bits, so that adding up duplicate entries cannot overflow."""
    return matrix.astype(np.float64 if matrix.dtype.kind == "f" else np.int64, copy=False)


def _from_dense(values: Any) -> csr_array:
    """In blocks of rows, so that an array on disk is never in memory as a whole."""
    rows, width = values.shape
    step = max(1, _VALUES_PER_BLOCK // max(width, 1))
    # scipy takes neither half precision nor a foreign byte order.
    dtype = np.result_type(values.dtype, np.float32 if values.dtype.kind == "f" else np.bool_)
    data, indices, lengths = [], [], [np.zeros(1, np.int64)]
    for start in range(0, rows, step):
        block = np.asarray(values[start : start + step], dtype)
        stored = block != 0
        positions = np.flatnonzero(stored)
        data.append(block.ravel()[positions])
        indices.append((positions % width).astype(np.int32))
        lengths.append(np.count_nonzero(stored, axis=1))
    indptr = np.concatenate(lengths).cumsum()
    if indptr[-1] <= np.iinfo(np.int32).max:
        indptr = indptr.astype(np.int32)
    return csr_array((np.concatenate(data), np.concatenate(indices), indptr), shape=(rows, width))
