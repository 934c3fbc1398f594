"""One matrix of an AnnData on disk: an HDF5 or Zarr array if it is dense, and else a group."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from scverdict.study.read import stash
from scverdict.study.read.labels import as_text
from scverdict.study.read.sparse import as_csr, dense_step, move_columns, read_compressed
from scverdict.study.read.spool import Spool, pieces

PEEKED_CELLS = 50
#: A matrix with more nonzeros than this, about a gigabyte of them, is spooled if it is stored by cell.
MOST_HELD = 130_000_000


def sparse_format(matrix: Any) -> str | None:
    if hasattr(matrix, "dtype"):
        return None
    return as_text([matrix.attrs.get("encoding-type", matrix.attrs.get("h5sparse_format"))])[0][:3]


def shape_of(matrix: Any) -> tuple[int, ...]:
    if hasattr(matrix, "dtype"):
        return matrix.shape or ()
    return tuple(map(int, matrix.attrs.get("shape", matrix.attrs.get("h5sparse_shape", ()))))


def first_cells(matrix: Any) -> Any:
    return (
        matrix[:PEEKED_CELLS]
        if sparse_format(matrix) is None
        else _cells(matrix, shape_of(matrix), slice(PEEKED_CELLS))
    )


def stored_matrix(matrix: Any) -> Any:
    layout, shape = sparse_format(matrix), shape_of(matrix)
    if layout is None:
        return stored_dense(matrix)
    if layout == "csr":
        return stored_by_cell(matrix, shape)
    if (nonzeros := matrix["data"].shape[0]) > stash.MOST_CONVERTED:
        runs = pieces(np.diff(matrix["indptr"][: shape[1] + 1].astype(np.int64)), stash.BLOCK)
        return stash.turned((_genes(matrix, shape, run) for run in runs), (shape[0], shape[1]), nonzeros)
    return read_compressed(matrix, layout, shape)


def stored_by_cell(group: Any, shape: tuple[int, ...]) -> Any:
    """The arrays of a CSR matrix of cells × genes."""
    if group["data"].shape[0] > MOST_HELD:
        return Spool(partial(_cells, group, shape), np.diff(group["indptr"][: shape[0] + 1].astype(np.int64)))
    return read_compressed(group, "csr", shape)


def stored_dense(matrix: Any, cell_axis: int = 0) -> Any:
    """Made sparse block by block."""

    def read(cells: slice) -> csr_array:
        return as_csr(matrix[:, cells].T if cell_axis else matrix[cells])

    size, step = matrix.shape[cell_axis], dense_step(matrix, cell_axis)
    runs = [slice(start, min(start + step, size)) for start in range(0, size, step)]
    if read(slice(PEEKED_CELLS)).nnz * size / min(PEEKED_CELLS, size) > stash.MOST_CONVERTED:
        return Spool(read, np.zeros(size), runs)
    return as_csr(matrix).T if cell_axis else matrix


def _cells(group: Any, shape: tuple[int, ...], cells: slice) -> csr_array:
    return as_csr(read_compressed(group, "csr", shape, cells))


def _genes(group: Any, shape: tuple[int, ...], genes: slice) -> csr_array:
    """These genes of a CSC matrix, in their places among all."""
    block = _cells(group, shape[::-1], genes).T.tocsr()
    return move_columns(block, np.arange(genes.start, genes.stop), shape[1])
