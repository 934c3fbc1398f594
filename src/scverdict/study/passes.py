"""The passes over the input's counts, which are stored cell by cell."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.stats.kernel import in_parallel, kernel

#: Genes are moved a band at a time, so that the places being written to stay in the cache.
_BAND = 512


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
    cursor: Ints,
    out_cells: Ints,
    out_values: Floats,
) -> None:
    """Bands `start` to `stop` of the genes. `cursor` is where each gene writes next, or -1."""
    reached = np.empty(len(rows), np.uint64)
    for cell, row in enumerate(rows):
        reached[cell] = indptr[row]
        if start:
            reached[cell] += np.searchsorted(genes[indptr[row] : indptr[row + 1]], start * _BAND)
    for band in range(start, stop):
        for cell, row in enumerate(rows):
            k, end = reached[cell], np.uint64(indptr[row + 1])
            while k < end and genes[k] < (band + 1) * _BAND:
                gene = np.uint32(genes[k])
                position = cursor[gene]
                if position >= 0 and values[k] != 0:
                    out_cells[np.uint64(position)], out_values[np.uint64(position)] = cell, values[k]
                    cursor[gene] = position + 1
                k += np.uint64(1)
            reached[cell] = k


def by_gene(counts: csr_array, rows: Ints, gene_rows: Ints, detected: Floats) -> csc_array:
    """`counts[rows][:, gene_rows]` as float64 CSC, given how many of those cells detect each gene."""
    if not counts.has_sorted_indices:
        counts, rows = counts[rows].sorted_indices(), np.arange(len(rows))
    indptr = np.append(0, np.cumsum(detected.astype(np.int64)))
    cursor = np.full(counts.shape[1], -1)
    cursor[gene_rows] = indptr[:-1]
    index_type = np.int32 if indptr[-1] < 2**31 else np.int64
    cells, values = np.empty(indptr[-1], index_type), np.empty(indptr[-1])
    source = counts.indptr, counts.indices, counts.data
    in_parallel(_scatter, -(-counts.shape[1] // _BAND), *source, rows, cursor, cells, values)
    return csc_array((values, cells, indptr.astype(index_type)), shape=(len(rows), len(gene_rows)))
