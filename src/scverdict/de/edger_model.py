"""What edgeR's tests share: the dispersion estimates, the residual variance and the fold change.

As in edgeR 3's `estimateDisp` (McCarthy et al. 2012), each gene's Cox-Reid adjusted profile likelihood is
computed on a grid of dispersions. Its sum over all genes peaks at the common dispersion, and its local
average over genes of like abundance at the trend.
"""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Flags, Floats
from scverdict.core.observations import Observations
from scverdict.errors import Skip
from scverdict.stats.local_regression import local_means
from scverdict.stats.nb.regression import Fit, Regression
from scverdict.stats.nb.spline_peak import spline_peak
from scverdict.stats.nb.strata import Strata
from scverdict.stats.tmm import effective_library_size

_GRID = 0.1 * 2.0 ** np.arange(-10, 11)
#: Genes with fewer counts in all take no part in estimating dispersions.
_LEAST_TOTAL = 5
#: A fitted mean below this is a zero, which tells nothing about the variance.
_FITTED_ZERO = 1e-4
#: The profile enters the trend only through averages, for which an error of 1e-4 in the means is plenty.
_PROFILE_TOLERANCE = 0.02
_ABUNDANCE_PRIOR_COUNT = 2.0
_EFFECT_PRIOR_COUNT = 0.125


def regression_of(observations: Observations) -> Regression:
    """The counts, with TMM-scaled library sizes as offsets."""
    strata = Strata.of(observations.model)
    if strata.residual_df < 1:
        raise Skip("the design leaves no degrees of freedom to estimate the dispersion")
    offset = np.log(effective_library_size(observations))
    return Regression(observations.counts, offset, strata, observations.weights)


def residual_df(regression: Regression, fit: Fit) -> Floats:
    """Residual degrees of freedom, without the observations that are fitted as zero."""
    return np.maximum(len(regression.offset) - regression.means_below(fit, _FITTED_ZERO) - fit.rank, 0)


def residual_variance(regression: Regression, fit: Fit, dispersion: Floats) -> tuple[Floats, Floats]:
    """The deviance per degree of freedom, and those degrees of freedom."""
    deviance = 2 * (regression.histogram.saturated(dispersion) - fit.log_likelihood)
    df = residual_df(regression, fit)
    return np.where(df > 0, np.maximum(deviance, 0) / np.maximum(df, 1), 0), df


def likelihood_ratio(
    regression: Regression, fit: Fit, dispersion: Floats | float, null: Strata, shift: Floats | None = None
) -> Floats:
    return 2 * (fit.log_likelihood - regression.fit(dispersion, strata=null, shift=shift).log_likelihood)


def log2_fold_change(regression: Regression, dispersion: Floats, strata: Strata) -> tuple[Floats, Floats]:
    """The last coefficient and its standard error, from a fit with 0.125 added to the average count."""
    fit = regression.fit(dispersion, strata=strata, prior_count=_EFFECT_PRIOR_COUNT)
    return fit.coefficients[-1] / np.log(2), np.sqrt(fit.variance) / np.log(2)


def _maximiser(profile: Floats) -> Floats:
    return _GRID[0] * 2 ** spline_peak(profile)


def _adjusted_profile(regression: Regression) -> Floats:
    """Grid points × genes."""
    profile = np.empty((len(_GRID), regression.n_genes))
    ranks = np.empty_like(profile)
    start = previous = None
    for point, dispersion in enumerate(_GRID):
        fit = regression.fit(dispersion, start=start, tolerance=_PROFILE_TOLERANCE)
        profile[point] = fit.log_likelihood + regression.gamma_terms(dispersion) - fit.log_determinant / 2
        start = fit.coefficients if previous is None else 2 * fit.coefficients - previous
        previous, ranks[point] = fit.coefficients, fit.rank
    # A gene on the verge of losing a term to its zeros would put a jump into the trend.
    profile[:, (residual_df(regression, fit) == 0) | (np.ptp(ranks, axis=0) > 0)] = 0
    return profile - profile.max(axis=0)


def average_log_cpm(regression: Regression, dispersion: float) -> Floats:
    one_group = regression.strata.intercept_only()
    fit = regression.fit(dispersion, strata=one_group, prior_count=_ABUNDANCE_PRIOR_COUNT)
    enlarged = np.log1p(2 * _ABUNDANCE_PRIOR_COUNT / np.exp(regression.offset).mean())
    return (fit.coefficients[0] - enlarged + np.log(1e6)) / np.log(2)


@dataclass(frozen=True)
class Dispersions:
    common: float
    trend: Floats
    abundance: Floats  #: average log2 counts per million
    informative: Flags
    #: Grid points × the genes with enough counts: their own profiles, and the local averages of those.
    profile: Floats
    shared_profile: Floats

    def genewise(self, prior_weight: Floats) -> Floats:
        """Each informative gene's dispersion, when the trend counts as `prior_weight` more genes."""
        dispersion = self.trend.copy()
        weight = np.minimum(prior_weight, 1e6)
        dispersion[self.informative] = _maximiser(self.profile + weight * self.shared_profile)
        return dispersion


def informative_genes(regression: Regression) -> Flags:
    informative: Flags = np.ones(len(regression.offset)) @ regression.counts >= _LEAST_TOTAL
    if not informative.any():
        raise Skip(f"no gene has the {_LEAST_TOTAL} counts that edgeR needs to estimate a dispersion")
    return informative


def estimate_dispersions(regression: Regression) -> Dispersions:
    informative = informative_genes(regression)
    profile = _adjusted_profile(regression)[:, informative]
    common = float(_maximiser(profile.sum(axis=1, keepdims=True))[0])
    abundance = average_log_cpm(regression, common)
    span = min(0.25 + 0.75 * np.sqrt(50 / informative.sum()), 1)
    shared = local_means(abundance[informative], profile, span)
    smooth = _maximiser(shared)
    trend = np.full(regression.n_genes, smooth[abundance[informative].argmin()])
    trend[informative] = smooth
    return Dispersions(common, trend, abundance, informative, profile, shared)
