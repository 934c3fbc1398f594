"""edgeR's quasi-likelihood F-test (Lund et al. 2012), as edgeR 3 computes it.

Genes are fitted at the trended dispersion. The deviance per degree of freedom, squeezed towards its own trend
in abundance, then scales the likelihood ratio into an F statistic.
"""

import numpy as np

from scverdict.core.observations import Observations
from scverdict.de import edger_model
from scverdict.de.estimates import Estimates
from scverdict.de.quasi_likelihood import QuasiFit
from scverdict.de.questions import last_column
from scverdict.recipes import Recipe
from scverdict.stats.empirical_bayes import squeeze


def fit(observations: Observations, recipe: Recipe) -> QuasiFit:
    regression = edger_model.regression_of(observations)
    dispersions = edger_model.estimate_dispersions(regression)
    trend = dispersions.trend
    fitted = regression.fit(trend)
    variance, df = edger_model.residual_variance(regression, fitted, trend)
    squeezed = squeeze(variance, df, dispersions.abundance, recipe.robust)
    total_df = np.minimum(df + squeezed.prior_df, regression.n_genes * regression.strata.residual_df)
    below_poisson = squeezed.variance * (1 + trend * regression.least_mean(fitted)) < 1
    return QuasiFit(regression, trend, fitted, squeezed.variance, total_df, below_poisson)


def test(observations: Observations, recipe: Recipe) -> Estimates:
    return fit(observations, recipe).test(last_column(observations.model))
