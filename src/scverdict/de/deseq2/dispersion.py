"""Each gene's dispersion: its own estimate, and the one shrunk towards the prior.

Both maximise the Cox-Reid adjusted likelihood at the same fixed means, so it is computed once, on a grid that
all genes share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats
from scverdict.de.deseq2.coefficients import FLOOR, fit_coefficients
from scverdict.de.deseq2.moments import Moments
from scverdict.de.deseq2.prior import Prior, fit_prior
from scverdict.de.deseq2.search import LEAST_DISPERSION, Profile, dispersion_grid
from scverdict.stats.nb.pseudo_cells import NARROW
from scverdict.stats.nb.regression import Regression

#: Observations with less weight are left out of the Cox-Reid adjustment; the rest count in full.
_LEAST_WEIGHT = 0.01


@dataclass(frozen=True)
class Dispersions:
    genewise: Floats
    prior: Prior
    #: The posterior mode, except that a gene far above the trend keeps its own estimate.
    final: Floats


def _first_coefficients(regression: Regression, moments: Moments, dispersion: Floats) -> Floats:
    # With a coefficient for every stratum, DESeq2 takes plain means of the normalised counts.
    if len(regression.strata.block) == regression.strata.n_terms and regression.weights is None:
        return moments.of_means
    return fit_coefficients(regression, dispersion, moments.of_logs, np.full(regression.n_genes, FLOOR))[0]


def _profile(regression: Regression, coefficients: Floats, floor: Floats, most: float) -> Profile:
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
    regression: Regression, moments: Moments, floor: Floats, prior: Prior | None
) -> Dispersions:
    most = float(max(10, len(regression.offset)))
    guess = np.clip(moments.dispersion, LEAST_DISPERSION, most)
    profile = _profile(regression, _first_coefficients(regression, moments, guess), floor, most)
    genewise = profile.search(guess)
    present = moments.mean > 0
    prior = prior or fit_prior(moments.mean[present], genewise[present], regression.strata.residual_df)
    centre = prior.log_trend(np.where(present, moments.mean, 1))
    trend = np.exp(centre)
    mode = profile.search(np.where(genewise > 0.1 * trend, genewise, trend), centre, prior.variance)
    final = np.where(np.log(genewise) > centre + 2 * prior.spread, genewise, mode)
    return Dispersions(genewise, prior, final)
