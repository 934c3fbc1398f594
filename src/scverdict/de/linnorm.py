"""Linnorm (Yip et al. 2017): a log transform tuned on stable genes, then limma's moderated t.

With R a gene's share of its cell, λ makes the SD of ln(1 + λR) level and its skewness small across stable
genes. Each cell's ln λR is then moved half-way onto its regression line against those genes' means.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csc_array

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.core.sums import sum_by_group
from scverdict.de.effects import two_groups
from scverdict.de.estimates import Estimates
from scverdict.de.linnorm_stable import LEAST_GENES, line, log_moments, stable_genes
from scverdict.de.moderated_t import last_terms, moderate, residual_df
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.linear import LinearModel, over_genes

_WIDENINGS = 4


def test(observations: Observations, recipe: Recipe) -> Estimates:
    """The effect is log2 of the ratio of mean shares, each plus the share of a barely detected gene."""
    counts, (group, sizes) = observations.counts, two_groups(observations)
    if counts.shape[1] < LEAST_GENES:
        raise Skip(f"Linnorm needs at least {LEAST_GENES} genes")
    df = residual_df(observations.model)
    shares = _with_data(counts, counts.data / observations.library_size[counts.indices])
    totals = sum_by_group(shares, group, 2)
    depth = _depth(totals.sum(axis=0), np.diff(counts.indptr))
    stable = stable_genes(shares, depth)
    enough = stable.shape[1] >= 100
    multiplier = _multiplier(stable, depth) if enough else float(np.median(observations.library_size))
    slope, intercept = _cell_lines(stable * multiplier)
    model = LinearModel(observations.model)

    def fit(genes: slice) -> list[Floats]:
        part = shares[:, genes]
        logs = slope[part.indices] * np.log(multiplier * part.data) + intercept[part.indices]
        values = _with_data(part, np.log1p(np.exp(logs)))
        return last_terms(model.solve(model.moments(values, None, slice(0, part.shape[1]))), 1)

    difference, covariance, squares = over_genes(fit, counts.shape[1])
    estimates = moderate(difference, covariance, squares, df, "log2fc").test(np.ones((1, 1)))
    reference, target = totals / sizes[:, None] + 1 / depth
    return replace(estimates, effect=np.log2(target / reference), standard_error=None, interval=None)


def _with_data(matrix: csc_array, data: Floats) -> csc_array:
    return csc_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _depth(total_share: Floats, detected: Floats) -> float:
    """One over the mean nonzero share in the lowest 5% of genes."""
    expressed = np.flatnonzero(detected)
    order = np.argsort(total_share[expressed] / detected[expressed], kind="stable")
    lowest = expressed[order[: len(detected) // 20 + 1]]
    return float(detected[lowest].sum() / total_share[lowest].sum())


def _multiplier(stable: csc_array, depth: float) -> float:
    """λ, a whole number up to `depth`. The range widens while the best lies at its edge."""
    detected = np.diff(stable.indptr)

    @cache
    def deviation(log_multiplier: float) -> float:
        mean, squares, cubes = log_moments(stable, np.log1p(np.exp(log_multiplier) * stable.data))
        sd_slope = line(mean, np.sqrt(squares / (detected - 1)))[0]
        first, last = line(mean, np.sqrt(detected) * cubes / squares**1.5)[1][[0, -1]]
        height = abs(first + last) / 2 if first * last >= 0 else (first**2 + last**2) / abs(last - first) / 2
        return float((1 + np.log1p(abs(sd_slope))) ** 2 + (1 + np.log1p(height)) ** 2)

    for widening in range(_WIDENINGS + 1):
        limit = np.log(depth) + widening * np.log(10)
        grid = np.append(np.arange(0, limit, np.log(2)), limit)
        nearest = int(np.argmin([deviation(point) for point in grid]))
        bounds = grid[max(nearest - 1, 0)], grid[min(nearest + 1, len(grid) - 1)]
        best = minimize_scalar(deviation, bounds=bounds, method="bounded", options={"xatol": 1e-5}).x
        if np.log(2.5) < best < limit - 1e-3:
            return float(np.rint(np.exp(best)))
    return depth


def _cell_lines(stable: csc_array) -> tuple[Floats, Floats]:
    """Each cell's slope and intercept. A cell that detects too few stable genes for a line stays as it is."""
    x = np.log(stable.data)
    y = np.repeat(log_moments(stable, x)[0], np.diff(stable.indptr))
    n, sum_x, sum_y, sum_xx, sum_xy = (
        np.bincount(stable.indices, weights, stable.shape[0]) for weights in (None, x, y, x * x, x * y)
    )
    spread = n * sum_xx - sum_x**2
    fitted = spread > 1e-9 * n * sum_xx
    slope = np.where(fitted, ((n * sum_xy - sum_x * sum_y) / np.where(fitted, spread, 1) + 1) / 2, 1)
    return slope, np.where(fitted, (sum_y - slope * sum_x) / np.maximum(n, 1) / 2, 0)
