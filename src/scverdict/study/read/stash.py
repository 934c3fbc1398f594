"""Large counts that do not come cell by cell, or not from one file, on their way into a spool."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, csr_array

from scverdict.study.read.sparse import as_csr
from scverdict.study.read.spool import Spool, discard, room_in_tmpdir

#: Counts that have to be turned or joined are held in memory only up to this many nonzeros.
MOST_CONVERTED = 32_000_000
#: How many nonzeros are turned at a time.
BLOCK = 4_000_000


class Stash:
    """Pieces of a matrix in one temporary file, in the narrowest types that hold them."""

    def __enter__(self) -> Self:
        self._file: Any = None
        self._lock = threading.Lock()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._file:
            discard(self._file)

    def put(self, piece: Any) -> Callable[[], coo_array]:
        """Returns what reads the piece back."""
        entries = coo_array(piece)
        shape, dtype, length = entries.shape, entries.dtype, entries.nnz
        arrays = [_narrowed(array) for array in (entries.data, *entries.coords)]
        types = [array.dtype for array in arrays]
        with room_in_tmpdir():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            start = self._file.seek(0, 2)
            self._file.writelines(array.data for array in arrays)
            self._file.flush()

        def get() -> coo_array:
            with self._lock:
                self._file.seek(start)
                data, rows, columns = (
                    np.frombuffer(self._file.read(length * kind.itemsize), kind) for kind in types
                )
            return coo_array((data.astype(dtype), (rows, columns)), shape)

        return get


def _narrowed(array: np.ndarray) -> np.ndarray:
    for kind in (np.uint8, np.uint16):
        with np.errstate(invalid="ignore"):
            if ((narrow := array.astype(kind)) == array).all():
                return narrow
    return np.ascontiguousarray(array)


def stacked(runs: Sequence[tuple[int, Callable[[], csr_array]]], empty: csr_array) -> Spool:
    """From runs of cells, each given as their number and what reads them. `empty` is a run of none."""
    runs = [run for run in runs if run[0]]
    starts = np.cumsum([0, *(size for size, _ in runs)]).tolist()
    readers = {start: read for start, (_, read) in zip(starts, runs, strict=False)}
    return Spool(
        lambda cells: readers[cells.start]() if cells.stop else empty,
        np.zeros(starts[-1]),
        [slice(*bounds) for bounds in pairwise(starts)],
    )


def turned(blocks: Iterable[Any], shape: tuple[int, int], nonzeros: int) -> Spool:
    """The sum of blocks of entries, each cells × genes, in whatever order they come."""
    step = max(shape[0] * BLOCK // max(nonzeros, 1), 1)
    bands: dict[int, list[Callable[[], coo_array]]] = {start: [] for start in range(0, shape[0], step)}

    def joined(start: int) -> csr_array:
        parts = [get() for get in bands[start]]
        data, rows, columns = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("data", "row", "col")
        )
        return as_csr(coo_array((data, (rows, columns)), parts[0].shape))

    with Stash() as stash:
        for block in blocks:
            by_cell = as_csr(block)
            for start, parts in bands.items():
                parts.append(stash.put(by_cell[start : start + step]))
        runs = [(min(step, shape[0] - start), partial(joined, start)) for start in bands]
        return stacked(runs, as_csr(coo_array(by_cell[:0])))
