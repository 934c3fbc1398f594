"""edgeR's quasi-likelihood F-test (Lund et al. 2012), as edgeR 3 computes it.

Genes are fitted at the trended dispersion. The deviance per degree of freedom, squeezed towards its own trend
in abundance, then scales the likelihood ratio into an F statistic.
"""

import numpy as np

from scverdict.core.observations import Observations
from scverdict.de import edger_model
from scverdict.de.estimates import Estimates, t_interval
from scverdict.recipes import Recipe
from scverdict.stats.empirical_bayes import squeeze
from scverdict.stats.nb.regression import POISSON
from scverdict.stats.tails import log10_chi2_p, log10_f_p


def test(observations: Observations, recipe: Recipe) -> Estimates:
    regression = edger_model.regression_of(observations)
    dispersions = edger_model.estimate_dispersions(regression)
    trend = dispersions.trend
    fit = regression.fit(trend)
    variance, df = edger_model.residual_variance(regression, fit, trend)
    squeezed = squeeze(variance, df, dispersions.abundance, recipe.robust)
    total_df = np.minimum(df + squeezed.prior_df, regression.n_genes * regression.strata.residual_df)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = edger_model.likelihood_ratio(regression, fit, trend) / squeezed.variance
    log10_pvalue = log10_f_p(statistic, 1, total_df)

    # Counts vary at least as much as Poisson ones, so a smaller estimate must not make a gene look surer.
    below_poisson = squeezed.variance * (1 + trend * regression.least_mean(fit)) < 1
    if below_poisson.any():
        poisson = regression.fit(POISSON, start=fit.coefficients)
        bound = log10_chi2_p(edger_model.likelihood_ratio(regression, poisson, POISSON)[below_poisson], 1)
        log10_pvalue[below_poisson] = np.fmax(log10_pvalue[below_poisson], bound)

    empty = dispersions.total == 0
    effect, unscaled_error = np.where(empty, np.nan, edger_model.log2_fold_change(regression, trend))
    error = unscaled_error * np.sqrt(squeezed.variance)
    return Estimates(
        effect=effect,
        effect_scale="log2fc",
        log10_pvalue=np.where(empty, np.nan, log10_pvalue),
        standard_error=error,
        status=np.where(empty, "no counts", "fit failed"),
        interval=t_interval(effect, error, total_df),
    )
