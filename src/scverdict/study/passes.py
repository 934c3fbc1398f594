"""The passes over the input's counts, which are stored cell by cell, in memory or in a spool."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from scverdict.arrays import Flags, Floats, Ints, narrow_offsets
from scverdict.stats.kernel import in_parallel, kernel, map_in_parallel
from scverdict.study.read.spool import CellCounts, Spool, pieces

#: Genes are moved a band at a time, so that the places being written to stay in the cache.
_BAND = 512
#: A matrix's three arrays, and the rows of it that are meant.
_Rows = tuple[Ints, Ints, Floats, Ints]


def _in_pieces(counts: CellCounts, rows: Ints) -> Iterator[tuple[slice, _Rows]]:
    """Each run of `rows` with its counts, which are copied only if they are spooled."""
    if isinstance(counts, Spool):
        for run in pieces(counts.lengths[rows]):
            part = counts.fetch(rows[run])
            yield run, (part.indptr, part.indices, part.data, np.arange(part.shape[0]))
    else:
        for run in pieces(counts.indptr[rows + 1] - counts.indptr[rows]):
            yield run, (counts.indptr, counts.indices, counts.data, rows[run])


@kernel
def _find_count(indptr: Ints, genes: Ints, values: Floats, rows: Ints, wanted: Flags, found: Flags) -> None:
    for i, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            if values[k] != 0 and wanted[genes[k]]:
                found[i] = True
                break


def has_counts(counts: CellCounts, rows: Ints, genes: Flags) -> Flags:
    """Whether each of these cells has a count in any of these genes."""
    found = np.zeros(len(rows), bool)
    for run, source in _in_pieces(counts, rows):
        _find_count(*source, genes, found[run])
    return found


def is_empty(counts: CellCounts) -> Flags:
    """Per cell."""
    if isinstance(counts, Spool):
        return counts.lengths == 0
    return ~has_counts(counts, np.arange(counts.shape[0]), np.ones(counts.shape[1], bool))


@dataclass(frozen=True)
class Tally:
    """Per-cell figures are indexed like the rows of the counts."""

    #: Groups × genes, each in the narrowest type that holds it exactly.
    sums: csr_array
    detected: csr_array
    total: Floats
    #: Breaks ties between cells of equal total.
    fingerprint: Floats
    #: The gene with the cell's highest count. It is nearly always tested, which spares a look at the rest.
    top_gene: Ints


@kernel
def _tally(
    indptr: Ints, genes: Ints, values: Floats, rows: Ints, salt: Floats, by_gene: Floats, by_cell: Floats
) -> None:
    for cell, row in enumerate(rows):
        total = fingerprint = highest = 0.0
        # Unsigned indices spare numba its check for negative ones.
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, value = np.uint32(genes[k]), np.float64(values[k])
            by_gene[gene, 0] += value
            by_gene[gene, 1] += value != 0
            total += value
            fingerprint += value * salt[gene]
            if value > highest:
                highest, by_cell[cell, 2] = value, gene
        by_cell[cell, 0], by_cell[cell, 1] = total, fingerprint


def tally(counts: CellCounts, rows: Ints, group: Ints) -> Tally:
    """Sum the cells `rows` by their `group`."""
    n_cells, n_genes = counts.shape
    order = np.argsort(group, kind="stable")
    members = np.split(rows[order], np.cumsum(np.bincount(group))[:-1])
    salt = np.random.default_rng(0).integers(1 << 20, size=n_genes).astype(float)
    by_cell = np.zeros((n_cells, 3))

    def add_up(cells: Ints) -> list[np.ndarray]:
        by_gene, own = np.zeros((n_genes, 2)), np.zeros((len(cells), 3))
        for run, source in _in_pieces(counts, cells):
            _tally(*source, salt, by_gene, own[run])
        by_cell[cells] = own
        seen = np.flatnonzero(by_gene[:, 1] > 0)
        sums, detected = by_gene.take(seen, axis=0).T
        short = sums.astype(np.float32)
        return [
            seen.astype(np.int32),
            short if (short == sums).all() else sums.copy(),
            detected.astype(np.promote_types(np.uint16, np.min_scalar_type(len(cells)))),
        ]

    parts = map_in_parallel(add_up, members)
    indptr = narrow_offsets(np.cumsum([0, *(len(part[0]) for part in parts)]))
    genes, sums, detected = (np.concatenate([part.pop(0) for part in parts]) for _ in range(3))
    matrices = (csr_array((values, genes, indptr), (len(members), n_genes)) for values in (sums, detected))
    return Tally(next(matrices), next(matrices), by_cell[:, 0], by_cell[:, 1], by_cell[:, 2].astype(np.int32))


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
    """The cells from `first`. `cursor` is where each gene writes next, or -1."""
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
                if position >= 0 and value != 0:
                    out_cells[np.uint64(position)], out_values[np.uint64(position)] = cell, value
                    cursor[gene] = position + 1
                    total, detected = total + value, detected + 1
                k += np.uint64(1)
            reached[i], totals[0, cell] = k, total
            totals[1, cell] += detected


def by_gene(
    counts: CellCounts, rows: Ints, sample: Ints, gene_rows: Ints, detected: Floats
) -> tuple[csc_array, Floats]:
    """`counts[rows][:, gene_rows]` as float64 CSC, with its `row_totals`.

    `rows` are sorted by `sample`, and `detected` is samples × those genes, so each sample knows its places.
    """
    indptr = narrow_offsets(np.append(0, np.cumsum(detected.sum(axis=0), dtype=np.int64)))
    cells, values, totals = np.empty(indptr[-1], indptr.dtype), np.empty(indptr[-1]), np.zeros((2, len(rows)))
    band = _BAND if isinstance(counts, Spool) or counts.has_sorted_indices else counts.shape[1]

    def work(start: int, stop: int) -> None:
        first, last = np.searchsorted(sample, [start, stop])
        cursor = np.full(counts.shape[1], -1)
        cursor[gene_rows] = indptr[:-1] + detected[:start].sum(axis=0)
        for run, source in _in_pieces(counts, rows[first:last]):
            _scatter(*source, first + run.start, band, cursor, cells, values, totals)

    in_parallel(work, len(detected))
    return csc_array((values, cells, indptr), shape=(len(rows), len(gene_rows))), totals
