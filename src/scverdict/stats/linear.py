"""Weighted least squares for many genes, from their moments.

The one-hot block is eliminated by centring within blocks, so the cost is linear in their number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats, Ints, Matrix
from scverdict.core.blocks import in_blocks
from scverdict.core.model import Model
from scverdict.core.observations import LogScale
from scverdict.stats.moments import ONE, VALUE, VARYING, nonzero_moments

#: A sum of squares that has shrunk to this share of what it was is rounding error.
NEGLIGIBLE = 1e-12
_GENES_AT_ONCE = 512


def over_genes(work: Callable[[slice], Sequence[NDArray]], n_genes: int) -> list[NDArray]:
    """Join the arrays that `work` returns for fixed runs of genes, which bound its memory."""
    return [np.concatenate(parts) for parts in zip(*in_blocks(work, n_genes, _GENES_AT_ONCE), strict=True)]


def eliminate_blocks(weight: Floats, sums: Floats, products: Floats) -> tuple[Floats, Floats]:
    """Each block's means, and the products about them. A block of infinite weight is left as it is."""
    means = sums / weight[..., None]
    return means, products - sums.swapaxes(1, 2) @ means


def sweep(systems: Floats, floor: Floats) -> Ints:
    """Solve normal equations in place, and count the terms whose pivots exceed `floor`.

    [[XᵀX, Xᵀy], [yᵀX, yᵀy]] becomes [[(XᵀX)⁻¹, β], [-β, residual squares]], with zeros for a lost term.
    """
    rank = np.zeros(len(systems), int)
    for term in range(systems.shape[1] - 1):
        estimable = systems[:, term, term] > floor[:, term]
        pivot = np.where(estimable, systems[:, term, term], np.inf)
        column = systems[:, :, term].copy()
        systems[:, :, term], systems[:, term, term] = 0, 1
        row = systems[:, term] / pivot[:, None]
        systems -= column[:, :, None] * row[:, None]
        systems[:, term] = row
        rank += estimable
    return rank


@dataclass(frozen=True)
class LinearFit:
    """One row per gene. A term that the others span, among the observations with weight, gets 0."""

    block_effects: Floats
    #: The varying terms, then the columns; the last is the tested one.
    coefficients: Floats
    rank: Ints
    #: What the tested term takes from the residual sum of squares, and whether it can be estimated.
    explained_squares: Floats
    estimable: Flags
    #: Terms × terms: the coefficients' covariance, were the residual variance 1.
    covariance: Floats
    residual_squares: Floats


class LinearModel:
    """A `Model` with its terms centred, which changes only the block effects."""

    def __init__(self, model: Model) -> None:
        self.stratum, self.block = model.stratum, model.block
        self.columns = model.columns - model.columns[model.stratum].mean(axis=0)
        self.varying = np.ascontiguousarray(model.varying - model.varying.mean(axis=0))
        n_strata, n_varying = len(self.block), self.varying.shape[1]
        # Per stratum, the map from u to (1, the terms, the value).
        size = VARYING + n_varying
        lift = np.zeros((n_strata, size + self.columns.shape[1], size))
        lift[:, 0, ONE] = lift[:, -1, VALUE] = 1
        lift[:, 1 : 1 + n_varying, VARYING:] = np.eye(n_varying)
        lift[:, 1 + n_varying : -1, ONE] = self.columns
        pairs = np.einsum("ski,slj->sijkl", lift, lift)
        mirrored = np.tri(size, k=-1)[:, :, None, None] * pairs.swapaxes(1, 2)
        self._to_products = (pairs + mirrored).reshape(n_strata * size * size, -1)
        s, k, i = np.nonzero(lift)
        places = self.block[s] * lift.shape[1] + k, s * size + i
        shape = model.n_blocks * lift.shape[1], n_strata * size
        self._to_block_sums = csr_array((lift[s, k, i], places), shape=shape)
        self.n_blocks = model.n_blocks

    def nonzero_moments(self, matrix: Matrix, scale: LogScale | None, genes: slice) -> Floats:
        return nonzero_moments(matrix, scale, genes, self.stratum, len(self.block), self.varying)

    def moments(self, matrix: Matrix, scale: LogScale | None, genes: slice) -> Floats:
        """Over all observations. Zeros add only to the moments that leave out the value."""
        moments = self.nonzero_moments(matrix, scale, genes)
        moments[..., ONE, ONE] = self._of_design[..., ONE, ONE]
        moments[..., VARYING:, ONE] = self._of_design[..., VARYING:, ONE]
        moments[..., VARYING:, VARYING:] = self._of_design[..., VARYING:, VARYING:]
        return moments

    @cached_property
    def _of_design(self) -> Floats:
        return self.nonzero_moments(np.zeros((len(self.stratum), 1)), None, slice(0, 1))

    def normal_equations(self, moments: Floats) -> tuple[Floats, Floats]:
        """With z = (1, the terms, the value): Σ weight × z in each block, and Σ weight × z zᵀ."""
        n_genes = len(moments)
        sums = (self._to_block_sums @ moments[..., ONE].reshape(n_genes, -1).T).T
        sums = sums.reshape(n_genes, self.n_blocks, -1)
        products = moments.reshape(n_genes, -1) @ self._to_products
        return sums, products.reshape(n_genes, sums.shape[2], -1)

    def solve(self, moments: Floats) -> LinearFit:
        sums, products = self.normal_equations(moments)
        weight = sums[..., 0]
        means, system = eliminate_blocks(
            np.where(weight > 0, weight, np.inf), sums[..., 1:], products[:, 1:, 1:]
        )
        floor = NEGLIGIBLE * np.einsum("gkk->gk", products)[:, 1:]
        rank = np.count_nonzero(weight, axis=1) + sweep(system, floor)
        coefficients, squares = system[:, :-1, -1], system[:, -1, -1]
        block_effects = means[..., -1] - np.einsum("gbk,gk->gb", means[..., :-1], coefficients)
        squares = np.where(squares > floor[:, -1], squares, 0)
        estimable = system[:, -2, -2] > 0
        explained = coefficients[:, -1] ** 2 / np.where(estimable, system[:, -2, -2], np.inf)
        return LinearFit(
            block_effects, coefficients, rank, explained, estimable, system[:, :-1, :-1], squares
        )
