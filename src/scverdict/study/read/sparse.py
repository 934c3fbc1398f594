"""Bringing a matrix of any layout into sound CSR form."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csc_array, csr_array, issparse

from scverdict.arrays import Ints, narrow_offsets
from scverdict.core.blocks import in_blocks
from scverdict.core.kernel import kernel
from scverdict.errors import InputError

_SORTED, _UNSORTED, _DUPLICATED, _BROKEN = range(4)
_VALUES_PER_BLOCK, _ROWS_PER_BLOCK = 4_000_000, 8192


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
    layouts = in_blocks(
        lambda rows: _layout(matrix.indptr[rows.start : rows.stop + 1], matrix.indices, matrix.shape[1]),
        matrix.shape[0],
        _ROWS_PER_BLOCK,
    )
    layout = max(layouts, default=_SORTED)
    if layout == _BROKEN:
        raise InputError("The sparse matrix is damaged: its indices point outside it.")
    if layout == _DUPLICATED:
        return as_csr(matrix.tocoo())
    matrix.has_sorted_indices = matrix.has_canonical_format = layout == _SORTED
    return matrix


def read_compressed(group: Any, layout: str, shape: tuple[int, ...], part: slice = slice(None)) -> Any:
    """A CSR or CSC matrix from the arrays data, indices and indptr of an HDF5 or Zarr group.

    `part` is a run of the rows of a CSR one.
    """
    first, last, _ = part.indices(shape[0])
    rows, columns = last - first, shape[1]
    offsets = group["indptr"][first : (last if layout == "csr" else columns) + 1]
    data, indices = (group[name][int(offsets[0]) : int(offsets[-1])] for name in ("data", "indices"))
    indptr = narrow_offsets(offsets - offsets[0])
    if indices.dtype != indptr.dtype and indices.max(initial=0) < max(shape):
        indices = indices.astype(indptr.dtype)
    build = csr_array if layout == "csr" else csc_array
    return build((data.astype(_supported(data.dtype), copy=False), indices, indptr), shape=(rows, columns))


def move_columns(matrix: csr_array, targets: Ints, width: int) -> csr_array:
    """Put each column at its target in a matrix of the given width, or leave it out where that is -1."""
    if (targets < 0).any():
        matrix, targets = matrix[:, targets >= 0], targets[targets >= 0]
    columns = targets.astype(matrix.indices.dtype)[matrix.indices]
    return csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], width))


def _supported(dtype: np.dtype) -> np.dtype:
    """scipy takes neither half precision nor a foreign byte order."""
    return np.result_type(dtype, np.float32 if dtype.kind == "f" else np.bool_)


def _widened(matrix: Any) -> Any:
    """In 64 bits, so that adding up duplicate entries cannot overflow."""
    entries = coo_array(matrix)
    # The matrix's own astype() would first sort all entries.
    wide = entries.data.astype(np.float64 if matrix.dtype.kind == "f" else np.int64, copy=False)
    return coo_array((wide, entries.coords), matrix.shape)


def dense_step(values: Any, axis: int = 0) -> int:
    """How many rows, or columns, to read at a time: whole chunks, or each would be decompressed again."""
    chunk = (getattr(values, "chunks", None) or (1, 1))[axis]
    return int(chunk * max(1, _VALUES_PER_BLOCK // (chunk * max(values.shape[1 - axis], 1))))


def _from_dense(values: Any) -> csr_array:
    """In blocks of rows, so that an array on disk is never in memory as a whole."""
    rows, width = values.shape
    step = dense_step(values)
    data, indices, lengths = [], [], [np.zeros(1, np.int64)]
    for start in range(0, rows or 1, step):
        block = np.asarray(values[start : start + step], _supported(values.dtype))
        stored = block != 0
        positions = np.flatnonzero(stored)
        data.append(block.ravel()[positions])
        indices.append((positions % width).astype(np.int32))
        lengths.append(np.count_nonzero(stored, axis=1))
    indptr = narrow_offsets(np.concatenate(lengths).cumsum())
    return csr_array((np.concatenate(data), np.concatenate(indices), indptr), shape=(rows, width))
