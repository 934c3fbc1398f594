"""Getting at the rows of a gene-by-gene sparse matrix."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.sums import detected_by_group


@kernel(inline="always")
def first_at_least(rows: Ints, low: int | np.integer, high: int | np.integer, row: int) -> int:
    """The first place from `low` to `high` of the sorted `rows` that is not before `row`."""
    start, stop = int(np.int64(low)), int(np.int64(high))
    while start < stop:
        middle = (start + stop) // 2
        if rows[middle] < row:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def _deal(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    values: Floats,
    group: Ints,
    place: Ints,
    first: Ints,
    out_rows: Ints,
    out_values: Floats,
) -> None:
    for gene in range(start, stop):
        cursor = first[gene].copy()
        for k in range(np.uint64(indptr[gene]), np.uint64(indptr[gene + 1])):
            row = np.uint32(rows[k])
            own = np.uint32(group[row])
            position = np.uint64(cursor[own])
            out_rows[position], out_values[position] = place[row], values[k]
            cursor[own] += 1


def split_rows(matrix: csc_array, group: Ints) -> list[csc_array]:
    """`[matrix[group == code] for code in range(group.max() + 1)]`, in one pass."""
    sizes = np.bincount(group)
    place = np.empty(len(group), np.int32)
    place[np.argsort(group, kind="stable")] = np.concatenate([np.arange(size) for size in sizes])
    entries = detected_by_group(matrix, group, len(sizes)).astype(np.int64)
    ends = np.cumsum(entries).reshape(entries.shape)
    rows, values = np.empty_like(matrix.indices), np.empty_like(matrix.data)
    source = matrix.indptr, matrix.indices, matrix.data, group.astype(np.int32), place
    in_parallel(_deal, matrix.shape[1], *source, np.ascontiguousarray((ends - entries).T), rows, values)
    parts = []
    for size, own, last in zip(sizes, entries, ends[:, -1], strict=True):
        # Set directly, since the constructor would copy a view of a much larger array.
        part, span = csc_array((size, matrix.shape[1])), slice(last - own.sum(), last)
        part.data, part.indices = values[span], rows[span]
        part.indptr = np.append(0, np.cumsum(own)).astype(rows.dtype)
        parts.append(part)
    return parts
