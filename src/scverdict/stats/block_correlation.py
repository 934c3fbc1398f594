"""Least squares for many genes whose observations have one correlation within blocks (Smyth et al. 2005).

Scaled by the roots of their weights, a gene's values have the covariance σ² (I + γ Z Zᵀ), where Z marks the
blocks and γ = ρ / (1 - ρ). Its inverse is I - Σ γ / (1 + γ m) 1 1ᵀ over the blocks, each of m observations.
So the normal equations at any ρ follow from the plain ones and the products of the blocks' sums, by size.
"""

import math

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.stats.linear import NEGLIGIBLE, over_genes, sweep

_TRIM = 0.15
#: A correlation stays this far from where the covariance would be singular.
_MARGIN = 0.01
_GOLDEN = (math.sqrt(5) - 1) / 2
_SEARCH_STEPS = 18


class BlockedModel:
    """Values and weights are genes × observations, and a weight of 0 leaves an observation out."""

    def __init__(self, matrix: Floats, block: Ints) -> None:
        self._sizes = np.unique(block, return_counts=True)[1]
        self._design = matrix, np.argsort(block, kind="stable"), np.append(0, np.cumsum(self._sizes))

    def _scratch(self) -> tuple[Floats, Floats, Floats]:
        size, most = self._design[0].shape[1] + 1, self._sizes.max() + 1
        return np.empty((2, size)), np.empty((most, size, size)), np.empty(most)

    def correlation(self, values: Floats, weights: Floats) -> float:
        """As limma's `duplicateCorrelation`: the genes' REML estimates, in a trimmed mean of their atanh."""
        matrix, order, bounds = self._design
        spanned = np.square(np.add.reduceat(np.linalg.qr(matrix).Q[order], bounds[:-1])).sum(axis=1)
        if self._sizes.max() == 1 or np.allclose(spanned, self._sizes):
            return 0.0
        limits = np.arctanh([1 / (1 - self._sizes.max()) + _MARGIN, 1 - _MARGIN])
        # With blocks of over a hundred, limma's lower limit would rule out independence.
        limits[0] = min(limits[0], 0)

        def search(genes: slice) -> list[Floats]:
            found, (rows, products, totals) = np.empty(len(values[genes])), self._scratch()
            scratch, (low, high) = (rows, products, totals, products[0].copy()), limits
            _search(*self._design, values[genes], weights[genes], low, high, *scratch, found)
            return [found]

        found = over_genes(search, len(values))[0]
        found = np.sort(found[np.isfinite(found)])
        cut = int(_TRIM * len(found))
        return float(np.tanh(found[cut : len(found) - cut].mean())) if len(found) else 0.0

    def fit(self, values: Floats, weights: Floats, correlation: float, n_last: int) -> list[Floats]:
        """Coefficients, the unscaled covariance of the last `n_last`, residual squares and their df."""

        def solve(genes: slice) -> list[Floats]:
            scratch = self._scratch()
            systems = np.empty((len(values[genes]), *scratch[1].shape[1:]))
            _systems(*self._design, values[genes], weights[genes], correlation, *scratch, systems)
            floor = NEGLIGIBLE * np.einsum("gkk->gk", systems)
            df = np.count_nonzero(weights[genes], axis=1) - sweep(systems, floor)
            squares = np.where((systems[:, -1, -1] > floor[:, -1]) & (df > 0), systems[:, -1, -1], 0)
            last = slice(-n_last - 1, -1)
            return [systems[:, :-1, -1].copy(), systems[:, last, last].copy(), squares, df]

        return over_genes(solve, len(values))


@kernel(fastmath={"contract"})
def _add_square(vector: Floats, total: Floats) -> None:
    """To the lower triangle. Indicators are mostly zero."""
    for i in range(len(vector)):
        if vector[i] != 0:
            for j in range(i + 1):
                total[i, j] += vector[i] * vector[j]


@kernel
def _products(
    matrix: Floats,
    order: Ints,
    bounds: Ints,
    values: Floats,
    weights: Floats,
    rows: Floats,
    products: Floats,
    n_blocks: Floats,
) -> None:
    """Place 0 gets the products of the observations; place m, those of the sums of the blocks of m."""
    products.fill(0)
    n_blocks.fill(0)
    row, total = rows[0], rows[1]
    for block in range(len(bounds) - 1):
        total.fill(0)
        size = 0
        for observation in order[bounds[block] : bounds[block + 1]]:
            if weights[observation] > 0:
                root = math.sqrt(weights[observation])
                for term in range(len(row)):
                    row[term] = root * (
                        matrix[observation, term] if term < len(row) - 1 else values[observation]
                    )
                    total[term] += row[term]
                _add_square(row, products[0])
                size += 1
        if size:
            _add_square(total, products[size])
            n_blocks[size] += 1


@kernel(fastmath={"contract"})
def _normal_equations(products: Floats, n_blocks: Floats, correlation: float, system: Floats) -> float:
    """Fill the lower triangle, for a covariance with a unit diagonal; return that one's log determinant."""
    ratio, log_determinant = correlation / (1 - correlation), 0.0
    system.fill(0)
    for size in range(len(products)):
        if size == 0 or n_blocks[size]:
            factor = (-ratio / (1 + ratio * size) if size else 1.0) / (1 - correlation)
            log_determinant += n_blocks[size] * (math.log1p(ratio * size) + size * math.log1p(-correlation))
            for i in range(len(system)):
                for j in range(i + 1):
                    system[i, j] += factor * products[size, i, j]
    return log_determinant


@kernel
def _systems(
    matrix: Floats,
    order: Ints,
    bounds: Ints,
    values: Floats,
    weights: Floats,
    correlation: float,
    rows: Floats,
    products: Floats,
    n_blocks: Floats,
    systems: Floats,
) -> None:
    for gene in range(len(values)):
        _products(matrix, order, bounds, values[gene], weights[gene], rows, products, n_blocks)
        _normal_equations(products, n_blocks, correlation, systems[gene])
        for i in range(systems.shape[1]):
            for j in range(i):
                systems[gene, j, i] = systems[gene, i, j]


@kernel(fastmath={"contract", "reassoc"})
def _restricted_deviance(
    place: float, products: Floats, n_blocks: Floats, df: float, system: Floats
) -> float:
    """At the correlation tanh(`place`), by a Cholesky factor that passes over the terms that are lost."""
    deviance = _normal_equations(products, n_blocks, math.tanh(place), system)
    for i in range(len(system)):
        floor = NEGLIGIBLE * system[i, i]
        for j in range(i + 1):
            rest = system[i, j]
            for k in range(j):
                rest -= system[i, k] * system[j, k]
            if j < i:
                system[i, j] = rest * system[j, j]
            elif i == len(system) - 1:
                deviance += df * math.log(rest) if rest > floor else np.nan
            elif rest > floor:
                system[i, i] = 1 / math.sqrt(rest)
                deviance += math.log(rest)
                df -= 1
            else:
                system[i, i] = 0
    return deviance


@kernel
def _search(
    matrix: Floats,
    order: Ints,
    bounds: Ints,
    values: Floats,
    weights: Floats,
    lowest: float,
    highest: float,
    rows: Floats,
    products: Floats,
    n_blocks: Floats,
    system: Floats,
    found: Floats,
) -> None:
    """Each gene's atanh ρ, by golden sections; NaN where its observations say nothing of it."""
    for gene in range(len(values)):
        _products(matrix, order, bounds, values[gene], weights[gene], rows, products, n_blocks)
        n, blocks = 0.0, 0.0
        for size in range(len(n_blocks)):
            n, blocks = n + size * n_blocks[size], blocks + n_blocks[size]
        found[gene] = np.nan
        if n <= matrix.shape[1] + 2 or not 1 < blocks < n - 1:
            continue
        # `near` is the end next to the best place so far, and the next trial mirrors that place.
        near, far = lowest, highest
        best = far - _GOLDEN * (far - near)
        least = _restricted_deviance(best, products, n_blocks, n, system)
        for _ in range(_SEARCH_STEPS):
            trial = near + _GOLDEN * (far - near)
            deviance = _restricted_deviance(trial, products, n_blocks, n, system)
            if deviance < least:
                near, best, least = best, trial, deviance
            else:
                near, far = trial, near
        if math.isfinite(least):
            found[gene] = best
