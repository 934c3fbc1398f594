"""Block-diagonal matrices, one for each gene. Genes are the last axis, so that every loop vectorises."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel


@dataclass(frozen=True)
class Blocks:
    """A matrix is stored as rows × places × genes, where place j of row i is column `partner[i, j]`."""

    #: Per row: its block's size, and its own place in the block. Places beyond the size hold 0.
    size: Ints
    place: Ints
    partner: Ints

    @classmethod
    def of(cls, block: Ints) -> "Blocks":
        order, sizes = np.argsort(block, kind="stable"), np.bincount(block)
        first = (np.cumsum(sizes) - sizes)[block]
        places = np.minimum(np.arange(sizes.max()), sizes[block, None] - 1)
        return cls(sizes[block], np.argsort(order) - first, order[first[:, None] + places])

    @property
    def diagonal(self) -> tuple[Ints, Ints]:
        return np.arange(len(self.place)), self.place

    def outer(self, effects: csr_array) -> Floats:
        """Rows × places: effects effectsᵀ, where no effect spans two blocks."""
        rows, width = self.partner.shape
        product = (effects @ effects.T).tocoo()
        values = np.zeros((rows, width))
        values[product.row, self.place[product.col]] = product.data
        return values

    def transposed(self, matrices: Floats) -> Floats:
        """Its spare places are not 0."""
        return matrices[self.partner, self.place[:, None]]

    def invert(self, matrices: Floats) -> Floats:
        """Positive definite matrices, in place."""
        _invert(matrices, self.size, self.place, self.partner)
        return matrices

    def times(self, matrices: Floats, columns: Floats) -> Floats:
        """Rows × columns × genes, from `columns` of that shape, or of rows × columns for all genes alike."""
        out = np.zeros((*columns.shape[:2], matrices.shape[2]))
        multiply = _times_shared if columns.ndim == 2 else _times
        multiply(matrices, self.size, self.partner, np.ascontiguousarray(columns), out)
        return out


@kernel
def _invert(matrices: Floats, size: Ints, place: Ints, partner: Ints) -> None:
    """Gauss-Jordan elimination, with each row as the pivot in turn."""
    n_genes = matrices.shape[2]
    factor = np.empty(n_genes)
    for pivot in range(len(size)):
        at = place[pivot]
        for gene in range(n_genes):
            factor[gene] = 1 / matrices[pivot, at, gene]
            matrices[pivot, at, gene] = 1
        for j in range(size[pivot]):
            for gene in range(n_genes):
                matrices[pivot, j, gene] *= factor[gene]
        for i in range(size[pivot]):
            row = partner[pivot, i]
            if row != pivot:
                for gene in range(n_genes):
                    factor[gene] = matrices[row, at, gene]
                    matrices[row, at, gene] = 0
                for j in range(size[pivot]):
                    source, target = matrices[pivot, j], matrices[row, j]
                    for gene in range(n_genes):
                        target[gene] -= factor[gene] * source[gene]


@kernel
def _times(matrices: Floats, size: Ints, partner: Ints, columns: Floats, out: Floats) -> None:
    for row in range(len(size)):
        for j in range(size[row]):
            other = np.uint64(partner[row, j])
            for column in range(columns.shape[1]):
                for gene in range(out.shape[2]):
                    out[row, column, gene] += matrices[row, j, gene] * columns[other, column, gene]


@kernel
def _times_shared(matrices: Floats, size: Ints, partner: Ints, columns: Floats, out: Floats) -> None:
    for row in range(len(size)):
        for j in range(size[row]):
            for column in range(columns.shape[1]):
                value = columns[partner[row, j], column]
                if value != 0:
                    for gene in range(out.shape[2]):
                        out[row, column, gene] += matrices[row, j, gene] * value


#: From this many multiplications per gene, BLAS repays moving the genes to the front.
_BLAS_FROM = 4000


def product(left: Floats, right: Floats) -> Floats:
    """Dense matrix products: i × j × genes times j × k × genes."""
    if min(left.shape[0], right.shape[1]) < 6 or left.shape[0] * right.shape[0] * right.shape[1] < _BLAS_FROM:
        return np.einsum("ijg,jkg->ikg", left, right)
    first, second = (np.ascontiguousarray(np.moveaxis(one, -1, 0)) for one in (left, right))
    return np.ascontiguousarray(np.moveaxis(first @ second, 0, -1))


def inverse(matrices: Floats) -> Floats:
    """Of dense positive definite matrices, n × n × genes."""
    size = len(matrices)
    rows = np.arange(size)
    return Blocks(np.full(size, size), rows, np.tile(rows, (size, 1))).invert(matrices.copy())
