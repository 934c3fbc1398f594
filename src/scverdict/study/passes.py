"""The passes over the input's counts, which are stored cell by cell, in memory or in a spool."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats, Ints, narrow_offsets
from scverdict.core.kernel import kernel, map_in_parallel
from scverdict.study.read.spool import CellCounts, Spool, pieces

_DECIMALS = 7
#: A matrix's three arrays, and the rows of it that are meant.
_Rows = tuple[Ints, Ints, Floats, Ints]


def in_pieces(counts: CellCounts, rows: Ints) -> Iterator[tuple[slice, _Rows]]:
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
    for run, source in in_pieces(counts, rows):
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
    #: Σ count² / the cell's total. In 32 bits, which also hides the rounding that follows the cells' order.
    squares: csr_array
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
            total += values[k]
        per_count = 1 / total
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, value = np.uint32(genes[k]), np.float64(values[k])
            by_gene[gene, 0] += value
            by_gene[gene, 1] += value != 0
            by_gene[gene, 2] += value * value * per_count
            fingerprint += value * salt[gene]
            if value > highest:
                highest, by_cell[cell, 2] = value, gene
        by_cell[cell, 0], by_cell[cell, 1] = total, fingerprint


@cache
def salt_for(n_genes: int) -> Floats:
    """The genes' weights in a fingerprint."""
    return np.random.default_rng(0).integers(1 << 20, size=n_genes).astype(float)


def tally(counts: CellCounts, rows: Ints, group: Ints) -> Tally:
    """Sum the cells `rows` by their `group`."""
    n_cells, n_genes = counts.shape
    order = np.argsort(group, kind="stable")
    members = np.split(rows[order], np.cumsum(np.bincount(group))[:-1])
    salt = salt_for(n_genes)
    by_cell = np.zeros((n_cells, 3))

    def add_up(cells: Ints) -> list[np.ndarray]:
        by_gene, own = np.zeros((n_genes, 3)), np.zeros((len(cells), 3))
        for run, source in in_pieces(counts, cells):
            _tally(*source, salt, by_gene, own[run])
        by_cell[cells] = own
        seen = np.flatnonzero(by_gene[:, 1] > 0)
        sums, detected, squares = by_gene.take(seen, axis=0).T
        short = sums.astype(np.float32)
        return [
            seen.astype(np.int32),
            # The rounding of fractions follows the cells' order, and could decide where a half goes.
            short if (short == sums).all() else sums.round(_DECIMALS),
            detected.astype(np.promote_types(np.uint16, np.min_scalar_type(len(cells)))),
            squares.astype(np.float32),
        ]

    parts = map_in_parallel(add_up, members)
    indptr = narrow_offsets(np.cumsum([0, *(len(part[0]) for part in parts)]))
    genes, *tables = (np.concatenate([part.pop(0) for part in parts]) for _ in range(4))
    sums, detected, squares = (csr_array((one, genes, indptr), (len(members), n_genes)) for one in tables)
    return Tally(sums, detected, squares, by_cell[:, 0], by_cell[:, 1], by_cell[:, 2].astype(np.int32))
