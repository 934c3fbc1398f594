"""The passes over the input's counts, which are stored cell by cell."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.stats.kernel import in_parallel, kernel


@kernel
def _find_count(indptr: Ints, genes: Ints, values: Floats, rows: Ints, wanted: Flags, found: Flags) -> None:
    for i, row in enumerate(rows):
        for k in range(indptr[row], indptr[row + 1]):
            if values[k] != 0 and wanted[genes[k]]:
                found[i] = True
                break


def has_counts(counts: csr_array, rows: Ints | None = None, genes: Flags | None = None) -> Flags:
    """Whether each of these cells has a count in any of these genes."""
    rows = np.arange(counts.shape[0]) if rows is None else rows
    genes = np.ones(counts.shape[1], bool) if genes is None else genes
    found = np.zeros(len(rows), bool)
    _find_count(counts.indptr, counts.indices, counts.data, rows, genes, found)
    return found


@dataclass(frozen=True)
class Tally:
    sums: csr_array  #: groups × genes
    detected: csr_array  #: groups × genes
    total: Floats  #: per cell
    fingerprint: Floats  #: per cell; breaks ties between cells of equal total


@kernel
def _tally(
    indptr: Ints,
    genes: Ints,
    values: Floats,
    rows: Ints,
    salt: Floats,
    by_gene: Floats,
    by_cell: Floats,
) -> None:
    for row in rows:
        total = fingerprint = 0.0
        # Unsigned indices spare numba its check for negative ones.
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene, value = np.uint32(genes[k]), np.float64(values[k])
            by_gene[gene, 0] += value
            by_gene[gene, 1] += value != 0
            total += value
            fingerprint += value * salt[gene]
        by_cell[row, 0], by_cell[row, 1] = total, fingerprint


def tally(counts: csr_array, rows: Ints, group: Ints) -> Tally:
    """Sum the cells `rows` by their `group`. Per-cell figures are indexed like the rows of `counts`."""
    n_cells, n_genes = counts.shape
    order = np.argsort(group, kind="stable")
    members = np.split(rows[order], np.cumsum(np.bincount(group))[:-1])
    salt = np.random.default_rng(0).integers(1 << 20, size=n_genes).astype(float)
    by_cell = np.zeros((n_cells, 2))
    found: dict[int, tuple[Ints, Floats]] = {}

    def work(start: int, stop: int) -> None:
        for index in range(start, stop):
            by_gene = np.zeros((n_genes, 2))
            _tally(counts.indptr, counts.indices, counts.data, members[index], salt, by_gene, by_cell)
            seen = np.flatnonzero(by_gene[:, 1])
            found[index] = seen.astype(np.int32), by_gene[seen]

    in_parallel(work, len(members))
    seen, figures = zip(*(found[index] for index in range(len(members))), strict=True)
    layout = np.concatenate(seen), np.cumsum([0, *map(len, seen)])
    sums, detected = np.concatenate(figures).T.copy()
    shape = len(members), n_genes
    return Tally(csr_array((sums, *layout), shape), csr_array((detected, *layout), shape), *by_cell.T)


@kernel
def _scatter(
    start: int,
    stop: int,
    indptr: Ints,
    genes: Ints,
    values: Floats,
    rows: Ints,
    first_cell: Ints,
    column: Ints,
    cursors: Ints,
    out_cells: Ints,
    out_values: Floats,
) -> None:
    cursor = cursors[start].copy()
    for cell in range(first_cell[start], first_cell[stop]):
        row = rows[cell]
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            gene = column[np.uint32(genes[k])]
            if gene >= 0 and values[k] != 0:
                position = np.uint64(cursor[np.uint32(gene)])
                cursor[np.uint32(gene)] += 1
                out_cells[position], out_values[position] = cell, values[k]


def by_gene(counts: csr_array, rows: Ints, sample: Ints, gene_rows: Ints, detected: Floats) -> csc_array:
    """`counts[rows][:, gene_rows]` as float64 CSC, in one pass.

    `rows` are sorted by `sample`, and `detected` (samples × chosen genes) tells each sample where to write.
    """
    per_sample = detected.astype(np.int64)
    indptr = np.append(0, np.cumsum(per_sample.sum(axis=0)))
    cursors = np.ascontiguousarray(indptr[:-1] + np.cumsum(per_sample, axis=0) - per_sample)
    column = np.full(counts.shape[1], -1, np.int32)
    column[gene_rows] = np.arange(len(gene_rows))
    first_cell = np.searchsorted(sample, np.arange(len(per_sample) + 1))
    index_type = np.int32 if indptr[-1] < 2**31 else np.int64
    cells, values = np.empty(indptr[-1], index_type), np.empty(indptr[-1])
    source = counts.indptr, counts.indices, counts.data
    in_parallel(_scatter, len(per_sample), *source, rows, first_cell, column, cursors, cells, values)
    return csc_array((values, cells, indptr.astype(index_type)), shape=(len(rows), len(gene_rows)))
