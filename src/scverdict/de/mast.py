"""MAST's hurdle test (Finak et al. 2015): a likelihood ratio for detection plus one for the level.

Detection is a logistic regression. The level is least squares on the m cells that detect the gene, with
variance (RSS + 2b) / (m + 2a) under an inverse-gamma prior that is learned across genes.
"""

from dataclasses import replace

import numpy as np
from scipy import special
from scipy.optimize import minimize

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de.effects import seurat_effect
from scverdict.de.estimates import Estimates
from scverdict.recipes import Recipe
from scverdict.stats.linear import NEGLIGIBLE, over_genes
from scverdict.stats.logistic import LogisticModel
from scverdict.stats.moments import ONE, VALUE
from scverdict.stats.tails import log10_chi2_p

_LOG_BOUNDS = np.log([1e-3, 1e30])


def test(observations: Observations, recipe: Recipe) -> Estimates:
    model = observations.model
    if recipe.mast_detection_rate:
        model = model.with_varying(observations.detection_rate)
    full, null = LogisticModel(model), LogisticModel(replace(model, columns=model.columns[:, :-1]))
    scale = None if recipe.mast_on_counts else observations.scale

    def fit(genes: slice) -> list[Floats]:
        moments = full.linear.nonzero_moments(observations.counts, scale, genes)
        level, totals = full.linear.solve(moments), moments.sum(axis=1)
        cells, squares = totals[:, ONE, ONE], totals[:, VALUE, VALUE]
        spread = squares - totals[:, VALUE, ONE] ** 2 / np.maximum(cells, 1)
        return [
            null.deviance(moments) - full.deviance(moments),
            cells,
            np.where(spread > NEGLIGIBLE * squares, spread, 0),
            level.estimable & (cells - level.rank > 1),
            level.explained_squares,
            level.residual_squares,
        ]

    detection, cells, spread, has_level, explained, residual = over_genes(fit, observations.counts.shape[1])
    prior_squares = _prior_squares(spread[spread > 0], cells[spread > 0] - 1)
    has_detection = np.isfinite(detection) & (cells > 0)
    statistic = np.where(has_detection, detection, 0)
    statistic += has_level * cells * np.log1p(explained / (residual + prior_squares))
    df = has_detection * 1 + has_level
    return Estimates(*seurat_effect(observations), np.where(df > 0, log10_chi2_p(statistic, df), 0))


def _prior_squares(squares: Floats, df: Floats) -> float:
    """2b, by maximum marginal likelihood of each gene's squares about its own mean."""
    if not len(squares):
        return 2.0
    half_df, half_squares = df / 2, squares / 2
    distinct, times = np.unique(half_df, return_counts=True)
    shares = times / len(df)

    def loss(logs: Floats) -> tuple[float, Floats]:
        a, b = np.exp(logs)
        growth = np.log1p(half_squares / b)
        value = shares @ special.betaln(distinct, a) + np.mean(half_df * logs[1] + (half_df + a) * growth)
        by_a = a * (shares @ (special.digamma(a) - special.digamma(distinct + a)) + growth.mean())
        by_b = np.mean((half_df * b - a * half_squares) / (b + half_squares))
        return value, np.array([by_a, by_b])

    start = np.log([1, np.median(squares / df)])
    tight = {"ftol": 1e-15, "gtol": 1e-9}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[_LOG_BOUNDS] * 2, options=tight)
    return 2 * float(np.exp(best.x[1]))
