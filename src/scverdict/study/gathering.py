"""Turning a comparison's counts from the input's order, cell by cell, to the tests', gene by gene."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints, narrow_offsets
from scverdict.core.kernel import in_parallel, kernel
from scverdict.study.passes import in_pieces
from scverdict.study.read.spool import CellCounts, Spool

#: Genes are moved a band at a time, so that the places being written to stay in the cache.
_BAND = 512
#: In place of a position to write to.
_IGNORED = -1


@dataclass(frozen=True)
class Ungathered:
    """Cells × genes that are still in the input."""

    counts: CellCounts
    #: The cells' rows of `counts`, sorted by their `sample`, and the genes' columns.
    rows: Ints
    sample: Ints
    gene_rows: Ints
    #: Samples × genes: the nonzeros, from which each sample knows its places in the output.
    detected: Floats

    def gather(self) -> tuple[csc_array, Floats]:
        """As float64 CSC, with its `row_totals`."""
        stored, detected = self.gene_rows, self.detected
        counts, indptr = self.counts, _offsets(detected)
        cells, values = np.empty(indptr[-1], indptr.dtype), np.empty(indptr[-1])
        totals = np.zeros((2, len(self.rows)))
        band = _BAND if isinstance(counts, Spool) or counts.has_sorted_indices else counts.shape[1]

        def work(start: int, stop: int) -> None:
            first, last = np.searchsorted(self.sample, [start, stop])
            cursor = np.full(counts.shape[1], _IGNORED)
            cursor[stored] = indptr[:-1] + detected[:start].sum(axis=0)
            for run, source in in_pieces(counts, self.rows[first:last]):
                _scatter(*source, first + run.start, band, cursor, cells, values, totals)

        in_parallel(work, len(detected))
        return csc_array((values, cells, indptr), shape=(len(self.rows), len(stored))), totals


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
                    out_cells[np.uint64(position)], out_values[np.uint64(position)] = cell, value
                    cursor[gene] = position + 1
                k += np.uint64(1)
            reached[i], totals[0, cell] = k, total
            totals[1, cell] += detected
