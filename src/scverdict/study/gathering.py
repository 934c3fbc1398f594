"""Turning a comparison's counts from the input's order, cell by cell, to the tests', gene by gene."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints, narrow_offsets
from scverdict.core.kernel import in_parallel, kernel
from scverdict.study.passes import in_pieces
from scverdict.study.read.spool import CellCounts, Spool, pieces

#: For a test that can take its genes in portions, about this many nonzeros are gathered at a time.
PORTION = 130_000_000
#: Genes are moved a band at a time, so that the places being written to stay in the cache.
_BAND = 512
#: In place of a position to write to: the gene takes no part, or only adds to the totals.
_IGNORED, _COUNTED = -2, -1


@dataclass(frozen=True)
class Ungathered:
    """Cells × genes that are still in the input. It has a CSC matrix's `shape`, `indptr` and `[:, genes]`."""

    counts: CellCounts
    #: The cells' rows of `counts`, sorted by their `sample`, and the genes' columns.
    rows: Ints
    sample: Ints
    gene_rows: Ints
    #: Samples × genes: the nonzeros, from which each sample knows its places in the output.
    detected: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.gene_rows)

    @cached_property
    def indptr(self) -> Ints:
        return _offsets(self.detected)

    @property
    def is_large(self) -> bool:
        return bool(self.indptr[-1] > PORTION)

    def __getitem__(self, index: tuple[slice, Ints | slice]) -> csc_array:
        return self.gather(index[1])[0]

    def totals(self) -> Floats:
        """As `gather` gives them for all genes, without storing any."""
        return self._move(np.arange(0), np.empty((len(self.detected), 0)), self.gene_rows)[1]

    def gather(self, genes: Ints | slice = slice(None)) -> tuple[csc_array, Floats]:
        """Those genes as float64 CSC, with its `row_totals`."""
        return self._move(self.gene_rows[genes], self.detected[:, genes], self.gene_rows[genes])

    def _move(self, stored: Ints, detected: Floats, counted: Ints) -> tuple[csc_array, Floats]:
        counts, indptr = self.counts, _offsets(detected)
        cells, values = np.empty(indptr[-1], indptr.dtype), np.empty(indptr[-1])
        totals = np.zeros((2, len(self.rows)))
        band = _BAND if isinstance(counts, Spool) or counts.has_sorted_indices else counts.shape[1]

        def work(start: int, stop: int) -> None:
            first, last = np.searchsorted(self.sample, [start, stop])
            cursor = np.full(counts.shape[1], _IGNORED)
            cursor[counted] = _COUNTED
            cursor[stored] = indptr[:-1] + detected[:start].sum(axis=0)
            for run, source in in_pieces(counts, self.rows[first:last]):
                _scatter(*source, first + run.start, band, cursor, cells, values, totals)

        in_parallel(work, len(detected))
        return csc_array((values, cells, indptr), shape=(len(self.rows), len(stored))), totals


def each_portion(work: Callable[[int, csc_array], None], counts: csc_array | Ungathered) -> None:
    """Call `work` with runs of the genes, and the position of each run's first."""
    if isinstance(counts, Ungathered):
        for genes in pieces(np.diff(counts.indptr), PORTION):
            work(genes.start, counts[:, genes])
    else:
        work(0, counts)


def _offsets(detected: Floats) -> Ints:
    return narrow_offsets(np.append(0, np.cumsum(detected.sum(axis=0), dtype=np.int64)))


@kernel
def _scatter(
    indptr: Ints,
    genes: Ints,
    values: Floats,
    rows: Ints,
    first: int,
    band: int,
    cursor: Ints,
    out_cells: Ints,
    out_values: Floats,
    totals: Floats,
) -> None:
    """The cells from `first`. `cursor` is where each gene writes next."""
    reached = np.empty(len(rows), np.uint64)
    for i, row in enumerate(rows):
        reached[i] = indptr[row]
    for band_end in range(band, len(cursor) + band, band):
        for i, row in enumerate(rows):
            k, end, cell = reached[i], np.uint64(indptr[row + 1]), first + i
            total, detected = totals[0, cell], 0
            while k < end and genes[k] < band_end:
                gene, value = np.uint32(genes[k]), np.float64(values[k])
                position = cursor[gene]
                if position != _IGNORED and value != 0:
                    total, detected = total + value, detected + 1
                    if position != _COUNTED:
                        out_cells[np.uint64(position)], out_values[np.uint64(position)] = cell, value
                        cursor[gene] = position + 1
                k += np.uint64(1)
            reached[i], totals[0, cell] = k, total
            totals[1, cell] += detected
