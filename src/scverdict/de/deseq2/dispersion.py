"""Each gene's dispersion: its own estimate, and the one shrunk towards the prior.

Both maximise the Cox-Reid adjusted likelihood at the same fixed means, so it is computed once, on a grid that
all genes share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats
from scverdict.de.deseq2.moments import moments_of, stratum_moments
from scverdict.de.deseq2.prior import Prior, fit_prior
from scverdict.de.deseq2.search import LEAST_DISPERSION, Profile, dispersion_grid
from scverdict.stats.nb.pseudo_cells import NARROW
from scverdict.stats.nb.regression import Regression

#: DESeq2 raises smaller fitted means to this, which keeps the estimates for a group of zeros finite.
FLOOR = 0.5

#: Observations with less weight are left out of the Cox-Reid adjustment; the rest count in full.
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Dispersions:
    base_mean: Floats
    genewise: Floats
    prior: Prior
    #: The posterior mode, except that a gene far above the trend keeps its own estimate.
    final: Floats


def _first_coefficients(regression: Regression, dispersion: Floats) -> Floats:
    strata = regression.strata
    if len(strata.block) > strata.n_terms or regression.weights is not None:
        return regression.fit(dispersion, floor=FLOOR).coefficients
    # With a coefficient for every stratum, DESeq2 takes plain means of the normalised counts.
    means = stratum_moments(regression, slice(0, regression.n_genes))[0] / strata.sizes[:, None]
    return strata.least_squares(np.log(np.maximum(means, 1e-20)))


def _profile(regression: Regression, coefficients: Floats, floor: Floats | float, most: float) -> Profile:
    adjusting = None
    if regression.weights is not None:
        no_counts, counted = csc_array(regression.counts.shape), regression.weights > _LEAST_WEIGHT
        adjusting = Regression(no_counts, regression.offset, regression.strata, counted, panels=NARROW)
    grid = dispersion_grid(most)
    values = np.empty((regression.n_genes, len(grid)))
    for point, dispersion in enumerate(grid):
        fit = regression.evaluate(dispersion, coefficients, floor)
        information = adjusting.evaluate(dispersion, coefficients, floor) if adjusting else fit
        values[:, point] = (
            fit.mean_term + regression.gamma_terms(dispersion) - information.log_determinant / 2
        )
    return Profile(values, most)


def estimate_dispersions(
    regression: Regression, floor: Floats | float, prior: Prior | None = None
) -> Dispersions:
    """The prior is learned from these genes unless it is given."""
    moments = moments_of(regression)
    most = float(max(10, len(regression.offset)))
    guess = np.clip(moments.dispersion, LEAST_DISPERSION, most)
    profile = _profile(regression, _first_coefficients(regression, guess), floor, most)
    genewise = profile.search(guess)
    present = moments.mean > 0
    prior = prior or fit_prior(moments.mean[present], genewise[present], regression.strata.residual_df)
    centre = prior.log_trend(np.where(present, moments.mean, 1))
    trend = np.exp(centre)
    mode = profile.search(np.where(genewise > 0.1 * trend, genewise, trend), centre, prior.variance)
    final = np.where(np.log(genewise) > centre + 2 * prior.spread, genewise, mode)
    return Dispersions(moments.mean, genewise, prior, final)
