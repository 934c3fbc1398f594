"""Counts too many to hold in memory, packed into a temporary file from which any cells can be fetched.

A nonzero is one 16-bit word: 10 bits for its distance from the cell's previous gene, and 6 for its value.
A value of 0 only bridges a long distance, and the highest says that a 64-bit float follows.
"""

import errno
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints, narrow_offsets
from scverdict.core.kernel import kernel, map_in_parallel

#: How many nonzeros are in memory at a time, on each thread.
PIECE = 2_000_000
_VALUE_BITS = 6
_WIDE, _FARTHEST = 2**_VALUE_BITS - 1, 2 ** (16 - _VALUE_BITS) - 1
#: Cells are read from all over the file, so a larger buffer would only fill with others.
_BUFFER = 64


@contextmanager
def room_in_tmpdir() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            errno.ENOSPC,
            f"A study this large needs a temporary file, and {tempfile.tempdir or 'TMPDIR'} refused it: "
            f"{error.strerror}. Set TMPDIR to a folder with more room.",
        ) from error


def discard(file: Any) -> None:
    # Closing tries again to write what a full disk has refused.
    with suppress(OSError):
        file.close()


class Spool:
    """Cells × genes without stored zeros. It is indexed like a CSR matrix, by cells or by `[:, genes]`."""

    def __init__(
        self, read: Callable[[slice], csr_array], lengths: Ints, runs: list[slice] | None = None
    ) -> None:
        """`read` gives a run of cells without duplicate entries, and `lengths` are their likely nonzeros.

        `runs` are for a source that has its own best cuts.
        """
        empty = read(slice(0, 0))
        self.shape, self.dtype = (len(lengths), empty.shape[1]), empty.dtype
        #: Per cell: its nonzeros, and where its words start and end.
        self.lengths, self._starts, self._ends = np.zeros((3, len(lengths)), np.int64)
        with room_in_tmpdir():
            self._file: Any = tempfile.TemporaryFile("w+b", _BUFFER)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, discard, self._file)
        extremes = map_in_parallel(lambda cells: self._write(read(cells), cells), runs or pieces(lengths))
        #: Values that stand for all: among them are the least, the greatest and the first fraction.
        self.extremes = np.concatenate(extremes)

    def _write(self, block: csr_array, cells: slice) -> Floats:
        block.sort_indices()
        values, starts = block.data, self._starts[cells]
        words = np.empty(5 * len(values) + block.shape[0] * (1 + self.shape[1] // _FARTHEST), np.uint16)
        length, fraction = _pack(block.indptr, block.indices, values, words, starts, self.lengths[cells])
        with self._lock:
            starts += self._file.seek(0, os.SEEK_END) // words.itemsize
            self._ends[cells] = np.append(starts[1:], starts[0] + length)
            with room_in_tmpdir():
                self._file.write(words[:length].data)
                self._file.flush()
        return np.array([values.min(), values.max(), values[fraction]]) if len(values) else values

    def store(self, path: Path) -> dict[str, Any]:
        """Copy its words to a file, and give what `stored` needs beside it."""
        with self._lock, path.open("wb") as file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, file, 1 << 24)
        return {name: value for name, value in vars(self).items() if name not in ("_file", "_lock")}

    @classmethod
    def stored(cls, path: Path, state: dict[str, Any]) -> "Spool":
        spool = cls.__new__(cls)
        vars(spool).update(state, _file=path.open("rb", _BUFFER), _lock=threading.Lock())
        weakref.finalize(spool, discard, spool._file)
        return spool

    def __getitem__(self, index: Ints | slice | tuple[slice, Ints]) -> Any:
        if isinstance(index, tuple):
            return Spool(lambda cells: self.fetch(cells)[index], self.lengths)
        return self.fetch(index)

    def fetch(self, cells: Ints | slice) -> csr_array:
        indptr = narrow_offsets(np.append(0, np.cumsum(self.lengths[cells])))
        genes, values = np.empty(indptr[-1], indptr.dtype), np.empty(indptr[-1], self.dtype)
        _unpack(*self._words(self._starts[cells], self._ends[cells]), indptr, genes, values)
        matrix = csr_array((values, genes, indptr), shape=(len(indptr) - 1, self.shape[1]))
        matrix.has_canonical_format = True
        return matrix

    def _words(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """These stretches of the file, and where each now starts. Neighbours are read in one go.

        A memory map would be shorter, but the pages around each cell would count as the process's memory.
        """
        order = np.lexsort((ends, starts))
        starts, ends, places = starts[order], ends[order], np.append(0, np.cumsum((ends - starts)[order]))
        runs = np.flatnonzero(starts != np.append(-1, ends[:-1]))
        words = np.empty(places[-1], np.uint16)
        view, bounds = words.data, np.append(places[runs], len(words)).tolist()
        with self._lock:
            for offset, (first, last) in zip(
                (starts[runs] * words.itemsize).tolist(), pairwise(bounds), strict=True
            ):
                self._file.seek(offset)
                self._file.readinto(view[first:last])
        return words, places[np.argsort(order)]


#: Cells × genes, stored cell by cell.
CellCounts: TypeAlias = csr_array | Spool


def in_memory(counts: CellCounts) -> csr_array:
    return counts.fetch(slice(None)) if isinstance(counts, Spool) else counts


def row_lengths(counts: CellCounts) -> Ints:
    """Each cell's stored entries."""
    return counts.lengths if isinstance(counts, Spool) else np.diff(counts.indptr).astype(np.int64)


def pieces(lengths: Ints, size: int | None = None) -> list[slice]:
    """Runs of the items with these numbers of nonzeros, of about `size` or else `PIECE` nonzeros each."""
    firsts = np.unique((np.cumsum(lengths) - lengths) // (size or PIECE), return_index=True)[1]
    return [slice(start, stop) for start, stop in pairwise([*firsts.tolist(), len(lengths)])]


def weighted_totals(counts: CellCounts, weights: Floats) -> Floats:
    """`counts @ weights`."""
    if isinstance(counts, Spool):
        return np.concatenate([counts.fetch(run) @ weights for run in pieces(counts.lengths)])
    return np.asarray(counts @ weights)


@kernel
def _pack(
    indptr: Ints, genes: Ints, values: Floats, words: Ints, starts: Ints, lengths: Ints
) -> tuple[int, int]:
    """Returns the number of words, and the position of the first fraction or else 0."""
    at, fraction = np.uint64(0), -1
    for cell in range(len(starts)):
        starts[cell], previous, length = at, 0, 0
        for k in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            value = np.float64(values[k])
            if value == 0:
                continue
            distance, previous = genes[k] - previous, genes[k]
            while distance > _FARTHEST:
                words[at] = _FARTHEST << _VALUE_BITS
                at, distance = at + np.uint64(1), distance - _FARTHEST
            whole = value == np.floor(value)
            if whole and 0 < value < _WIDE:
                words[at] = distance << _VALUE_BITS | int(value)
            else:
                words[at], bits = distance << _VALUE_BITS | _WIDE, np.float64(value).view(np.int64)
                for part in range(4):
                    at += np.uint64(1)
                    words[at] = bits >> 16 * part & 0xFFFF
                if fraction < 0 and not whole:
                    fraction = int(np.int64(k))
            at, length = at + np.uint64(1), length + 1
        lengths[cell] = length
    return int(np.int64(at)), max(fraction, 0)


@kernel
def _unpack(words: Ints, starts: Ints, indptr: Ints, genes: Ints, values: Floats) -> None:
    for cell in range(len(starts)):
        at, gene = np.uint64(starts[cell]), np.int64(0)
        k, end = np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])
        while k < end:
            gene, value = gene + (np.int64(words[at]) >> _VALUE_BITS), np.int64(words[at]) & _WIDE
            genes[k], values[k] = gene, value
            if value == _WIDE:
                bits = np.int64(0)
                for part in range(4):
                    at += np.uint64(1)
                    bits |= np.int64(words[at]) << 16 * part
                values[k] = np.int64(bits).view(np.float64)
            at += np.uint64(1)
            if value:
                k += np.uint64(1)
