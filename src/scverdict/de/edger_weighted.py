"""edgeR with observation weights, tested as zinbwave's `glmWeightedF` does (Van den Berge et al. 2018).

Genes are fitted at their own, squeezed dispersions. The likelihood ratio is referred to
F(1, Σw - p + d₀ / κ), where d₀ is the prior df of the dispersions and κ = (φμ / (1 + φμ))² at the median
dispersion and the median fitted mean. A gene with Σw ≤ p has no p-value.
"""

import numpy as np

from scverdict.core.observations import Observations
from scverdict.de import edger_model
from scverdict.de.estimates import Estimates, t_interval
from scverdict.recipes import Recipe
from scverdict.stats.empirical_bayes import squeeze
from scverdict.stats.nb.regression import Fit, Regression
from scverdict.stats.tails import log10_f_p


def _median_mean(regression: Regression, fit: Fit) -> float:
    """Over all genes and observations, by bisection, since the fitted means are never held together."""
    half = regression.n_genes * len(regression.offset) / 2
    low, high = 1e-10, 1e10
    for _ in range(24):
        middle = float(np.sqrt(low * high))
        low, high = (middle, high) if regression.means_below(fit, middle).sum() < half else (low, middle)
    return low


def test(observations: Observations, recipe: Recipe) -> Estimates:
    regression = edger_model.regression_of(observations)
    dispersions = edger_model.estimate_dispersions(regression)
    informative, trend = dispersions.informative, dispersions.trend
    variance, df = edger_model.residual_variance(regression, regression.fit(trend), trend)
    squeezed = squeeze(
        variance[informative], df[informative], dispersions.abundance[informative], recipe.robust
    )
    prior_df = np.full(regression.n_genes, np.inf if recipe.robust else squeezed.prior_df[0])
    prior_df[informative] = squeezed.prior_df
    dispersion = dispersions.genewise(squeezed.prior_df / regression.strata.residual_df)

    fit = regression.fit(dispersion)
    excess = np.median(dispersion) * _median_mean(regression, fit)
    own_df = regression.total_weight - regression.strata.n_terms
    empty = np.diff(observations.counts.indptr) == 0
    total_df = np.where(empty | (own_df <= 0), np.nan, own_df + prior_df * (1 + 1 / excess) ** 2)
    strata = regression.strata
    effect, error = np.where(empty, np.nan, edger_model.log2_fold_change(regression, dispersion, strata))
    ratio = edger_model.likelihood_ratio(regression, fit, dispersion, strata.without_tested())
    return Estimates(
        effect=effect,
        effect_scale="log2fc",
        log10_pvalue=log10_f_p(ratio, 1, total_df),
        standard_error=error,
        status=np.where(empty, "no counts", "too little weight"),
        interval=t_interval(effect, error, total_df),
    )
