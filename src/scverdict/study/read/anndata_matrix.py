"""One matrix of an AnnData on disk: an HDF5 or Zarr array if it is dense, and else a group."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from scverdict.study.read.labels import as_text
from scverdict.study.read.sparse import as_csr, read_compressed
from scverdict.study.read.spool import Spool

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
    return matrix[:PEEKED_CELLS] if sparse_format(matrix) is None else _cells(matrix, slice(PEEKED_CELLS))


def stored_matrix(matrix: Any) -> Any:
    """A dense matrix stays on disk, to be made sparse block by block."""
    layout, shape = sparse_format(matrix), shape_of(matrix)
    if layout is None:
        return matrix
    if layout == "csr" and matrix["data"].shape[0] > MOST_HELD:
        return Spool(partial(_cells, matrix), np.diff(matrix["indptr"][: shape[0] + 1].astype(np.int64)))
    return read_compressed(matrix, layout, shape)


def _cells(matrix: Any, cells: slice) -> csr_array:
    return as_csr(read_compressed(matrix, "csr", shape_of(matrix), cells))
