"""The log-normal prior of the dispersions, centred on their trend in the mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from scverdict.arrays import Floats
from scverdict.de.deseq2.search import LEAST_DISPERSION
from scverdict.stats.local_regression import local_quadratic
from scverdict.stats.nb.trend import fit_trend

_LEAST_VARIANCE = 0.25
_MAD_TO_SD = 1.4826
_FEWEST_FOR_LOCAL_TREND = 10


@dataclass(frozen=True)
class Prior:
    log_trend: Callable[[Floats], Floats]  #: of the base mean
    variance: float
    spread: float  #: the robust standard deviation of the genes' own log estimates about the trend
    note: str = ""


def _log_trend(mean: Floats, dispersion: Floats) -> tuple[Callable[[Floats], Floats], str]:
    trend = fit_trend(mean, dispersion, start=np.array([0.1, 1.0]), ratios=(1e-4, 15))
    if trend and trend.converged:
        return lambda at: np.log(trend(at)), ""
    failed = "DESeq2's curve a + b / mean does not fit the dispersions"
    if len(mean) < _FEWEST_FOR_LOCAL_TREND:
        return lambda at: np.full(
            len(at), np.log(dispersion.mean())
        ), f"{failed}, so their mean is the trend."
    curve = local_quadratic(np.log(mean), np.log(dispersion), weights=mean, span=0.7)
    return lambda at: curve(np.log(at)), f"{failed}, so the trend is a local regression."


def _variance_by_matching(residuals: Floats, df: int) -> float:
    """The v for which ln(χ² / df) + N(0, v) is closest to the residuals' histogram.

    DESeq2 simulates these distributions with 10,000 draws each; here they are integrated.
    """
    edges, variances = np.linspace(-10, 10, 41), np.linspace(0, 8, 200)
    observed = np.histogram(residuals, edges)[0]
    observed = observed / max(observed.sum(), 1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    logs = edges[:, None, None] - np.sqrt(variances)[:, None] * nodes
    table = np.linspace(-20, 5, 2500)
    expected = np.diff(np.interp(logs, table, special.chdtr(df, df * np.exp(table))) @ weights, axis=0)
    expected /= expected.sum(axis=0)
    small = observed[observed > 0].min(initial=1e-4)
    divergence = -observed @ np.log(expected + small)
    fine = np.linspace(0, 8, 1000)
    smooth = local_quadratic(variances, divergence, np.ones(len(variances)), span=0.2)
    return float(fine[smooth(fine).argmin()])


def fit_prior(mean: Floats, genewise: Floats, residual_df: int) -> Prior:
    above_zero = genewise > 100 * LEAST_DISPERSION
    if not above_zero.any():
        note = "No gene varies more than Poisson counts do, so DESeq2's dispersions are all near zero."
        return Prior(lambda at: np.full(len(at), np.log(LEAST_DISPERSION)), _LEAST_VARIANCE, 0.0, note)
    mean, genewise = mean[above_zero], genewise[above_zero]
    log_trend, note = _log_trend(mean, genewise)
    residuals = np.log(genewise) - log_trend(mean)
    spread = _MAD_TO_SD * float(np.median(np.abs(residuals - np.median(residuals))))
    if residual_df <= 3:
        variance = _variance_by_matching(residuals, residual_df)
    else:
        variance = spread**2 - special.polygamma(1, residual_df / 2)
    return Prior(log_trend, max(variance, _LEAST_VARIANCE), spread, note)
