"""R's matrices: plain ones, and those of the Matrix package."""

from typing import Any

import numpy as np
from scipy.sparse import coo_array, csc_array, csr_array

from scverdict.errors import InputError, listing
from scverdict.study.read.r_object import RValue

_CLASSES = {"dgCMatrix", "dgRMatrix", "dgTMatrix", "dgeMatrix"}


def matrix_shape(matrix: RValue) -> tuple[int, ...]:
    """Empty for an empty matrix, and for anything else."""
    shape = tuple(map(int, (matrix["Dim"] or matrix["dim"]).vector()))
    return shape if len(shape) == 2 and all(shape) else ()


def dimnames(matrix: RValue) -> list[np.ndarray]:
    names = [axis.vector() for axis in (matrix["Dimnames"] or matrix["dimnames"]).elements()]
    return names or [np.empty(0, object)] * 2


def is_readable(matrix: RValue) -> bool:
    return bool(matrix_shape(matrix)) and (matrix.is_atomic or not _CLASSES.isdisjoint(matrix.classes))


def matrix_values(matrix: RValue) -> Any:
    """In R's own orientation."""
    if not is_readable(matrix):
        raise InputError(
            f"Its matrix is empty, or of a class that is not read: {listing(matrix.classes[:1])}. "
            'In R, convert it with as(counts, "dgCMatrix") and save it again.'
        )
    shape = matrix_shape(matrix)
    if matrix.is_atomic:
        return matrix.vector().reshape(shape, order="F")
    data, rows, columns, offsets = (matrix[slot].vector() for slot in "xijp")
    match matrix.classes[0]:
        case "dgCMatrix":
            return csc_array((data, rows, offsets), shape)
        case "dgRMatrix":
            return csr_array((data, columns, offsets), shape)
        case "dgTMatrix":
            return coo_array((data, (rows, columns)), shape)
    return data.reshape(shape, order="F")
