"""Exact nearest neighbours by Euclidean distance."""

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.kernel import kernel

#: Distances held at once by a thread.
_BLOCK_ENTRIES = 2**22


def squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def unit_rows(rows: Floats) -> Floats:
    """Rows scaled to length 1; a row of zeros stays."""
    length = np.sqrt(squared_lengths(rows))
    return rows / np.where(length > 0, length, 1)[:, None]


def squared_distances(first: Floats, second: Floats) -> Floats:
    """From every row of `first` to every row of `second`."""
    distances = first @ second.T
    distances *= -2
    distances += squared_lengths(first)[:, None]
    distances += squared_lengths(second)
    return np.maximum(distances, 0, out=distances)


def _smallest(distances: Floats, k: int) -> Ints:
    """The columns of each row's k smallest entries, in no order; all columns if there are fewer."""
    distances = np.ascontiguousarray(distances)
    columns = np.zeros((len(distances), min(k, distances.shape[1])), np.intp)
    _within(distances, _radius(distances, k), columns)
    return columns


def _radius(distances: Floats, k: int) -> Floats:
    """Each row's k-th smallest entry. NumPy finds values several times faster than their places."""
    place, ordered = min(k, distances.shape[1]) - 1, np.array(distances, order="C")
    ordered.partition(place, axis=1)
    return ordered[:, place].copy()


@kernel
def _within(distances: Floats, radius: Floats, columns: Ints) -> None:
    """Closer entries fill each row from the front, and those at its radius what is left, from the back."""
    for row in range(len(distances)):
        front, back, limit = 0, columns.shape[1], radius[row]
        for column, distance in enumerate(distances[row]):
            if distance <= limit:
                if distance < limit:
                    columns[row, front] = column
                    front += 1
                elif back > front:
                    back -= 1
                    columns[row, back] = column


def nearest(queries: Floats, points: Floats, k: int) -> tuple[Ints, Floats]:
    """Each query's k nearest points (all, if there are fewer), nearest first, and their distances."""
    shape = (len(queries), min(k, len(points)))
    indices, distances = np.empty(shape, np.intp), np.empty(shape, queries.dtype)

    def search(block: slice) -> None:
        squared = squared_distances(queries[block], points)
        found = _smallest(squared, k)
        squared = np.take_along_axis(squared, found, axis=1)
        order = np.argsort(squared, axis=1)
        indices[block] = np.take_along_axis(found, order, axis=1)
        distances[block] = np.sqrt(np.take_along_axis(squared, order, axis=1))

    in_blocks(search, len(queries), max(64, _BLOCK_ENTRIES // len(points)))
    return indices, distances


def mutual(forward: Ints, backward: Ints) -> tuple[Ints, Ints]:
    """The pairs (i, j), sorted by i, with j in `forward[i]` and i in `backward[j]`."""
    first, place = np.nonzero((backward[forward] == np.arange(len(forward))[:, None, None]).any(axis=2))
    return first, forward[first, place]


def mutual_nearest(distances: Floats, k: int) -> tuple[Ints, Ints]:
    """The (row, column) pairs, sorted by row, that are each among the other's k nearest."""
    return mutual(_smallest(distances, k), _smallest(distances.T, k))


def count_mutual(distances: Floats, k: int) -> int:
    """How many pairs `mutual_nearest` would give, or more where distances tie."""
    near = distances <= _radius(distances, k)[:, None]
    return int(np.count_nonzero(near & (distances <= _radius(distances.T, k))))
