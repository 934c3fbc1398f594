"""edgeR 4's quasi-likelihood F-test (Chen et al. 2025), with the package's defaults.

All genes share one dispersion, that of the most abundant. What is left between them is the quasi-dispersion,
which is estimated from adjusted deviances and squeezed towards its trend in abundance.
"""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de import edger_model
from scverdict.de.adjusted_deviance import AdjustedDeviance
from scverdict.de.estimates import Estimates
from scverdict.de.quasi_likelihood import QuasiFit
from scverdict.de.questions import last_column
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.empirical_bayes import squeeze_by_likelihood
from scverdict.stats.lowess import lowess, span_for
from scverdict.stats.nb.regression import Regression

#: Genes are put in order of abundance before any dispersion is known.
_USUAL_DISPERSION = 0.05
_DISPERSIONS = np.array([1e-8, 4.0])


def fit(observations: Observations, recipe: Recipe) -> QuasiFit:
    regression = edger_model.regression_of(observations)
    abundance = edger_model.average_log_cpm(regression, _USUAL_DISPERSION)
    dispersion = _dispersion_of_the_abundant(regression, abundance)
    adjusted, first = AdjustedDeviance(regression, dispersion), regression.fit(dispersion).coefficients
    scale = 1.0
    for _ in range(2):
        scale = _usual_scale(*adjusted.variance(first, scale), abundance)
    working = np.full(regression.n_genes, dispersion / scale)
    fitted = regression.fit(working, start=first)
    variance, df = adjusted.variance(fitted.coefficients, scale)
    squeezed = squeeze_by_likelihood(variance, df, abundance)
    total_df = np.minimum(df + squeezed.prior_df, regression.n_genes * regression.strata.residual_df)
    return QuasiFit(regression, working, fitted, squeezed.variance, total_df, np.zeros(len(df), bool))


def test(observations: Observations, recipe: Recipe) -> Estimates:
    return fit(observations, recipe).test(last_column(observations.model))


def _dispersion_of_the_abundant(regression: Regression, abundance: Floats) -> float:
    """The maximum of their Cox-Reid adjusted likelihood. The more data, the smaller their share."""
    from scipy.optimize import minimize_scalar

    share = span_for(regression.n_genes * np.sqrt(regression.strata.residual_df), few=20, least=0.02)
    genes = np.argsort(-abundance, kind="stable")[: int(np.ceil(share * regression.n_genes))]
    top = regression.of_genes(genes[edger_model.informative_genes(regression)[genes]])

    def loss(root: float) -> float:
        fitted = top.fit(root**4)
        return -float((fitted.log_likelihood + top.gamma_terms(root**4) - fitted.log_determinant / 2).sum())

    return float(minimize_scalar(loss, bounds=tuple(_DISPERSIONS**0.25), options={"xatol": 1e-5}).x ** 4)


def _usual_scale(variance: Floats, df: Floats, abundance: Floats) -> float:
    """The 90% quantile of the quasi-dispersions' trend, and at least 1."""
    if not (known := df > 1e-8).any():
        raise Skip("no gene has counts left over to estimate its quasi-dispersion")
    trend = np.interp(abundance[known], *lowess(abundance[known], variance[known] ** 0.25, span=0.5))
    return float(max(np.quantile(trend, 0.9), 1) ** 4)
