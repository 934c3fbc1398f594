"""apeglm's effect (Zhu et al. 2019): the posterior mode under a Cauchy prior, at fixed dispersions.

Where few genes differ the prior is a narrow spike. apeglm's optimiser then stops within its tolerance of
zero, on either side. Of two modes it mostly finds the one nearer the unshrunk effect, as this does.
"""

from dataclasses import replace

import numpy as np

from scverdict.arrays import Floats
from scverdict.stats.nb.regression import Regression
from scverdict.stats.nb.strata import Strata

#: The other coefficients, in R's coding, have the prior N(0, 15²).
_OTHER_PRECISION = 1 / 15**2
_PINNED = 1e30
_MAX_ROUNDS = 20


def _prior_scale(effect: Floats, error: Floats) -> float:
    """The root of the effects' variance beyond their errors (Efron and Morris 1975), at most 1."""
    known = np.isfinite(effect) & np.isfinite(error)
    squares, variances = effect[known] ** 2, error[known] ** 2
    low, high = 1e-6, 400.0
    for _ in range(40):
        middle = np.sqrt(low * high)
        too_low = ((squares - variances - middle) / (middle + variances) ** 2).sum() > 0
        low, high = (middle, high) if too_low else (low, middle)
    return min(float(np.sqrt(low)), 1.0)


def _mode(centre: Floats, information: Floats, scale: float) -> Floats:
    """The mode of N(centre, 1 / information) × Cauchy(0, scale) that is nearest to `centre`."""
    # Reweighting climbs steadily, so it stops at the first mode on its way.
    mode = centre
    for _ in range(100):
        mode = centre * information / (information + 2 / (scale**2 + mode**2))
    return mode


def shrink(
    regression: Regression, strata: Strata, dispersion: Floats, effect: Floats, error: Floats
) -> tuple[Floats, Floats]:
    """The shrunk last coefficient of `strata` and its posterior standard deviation, given the unshrunk ones.

    At its mode the Cauchy prior pulls like a normal one of precision 2 / (scale² + β²). Each round fits with
    that, takes the likelihood as normal about the fit, and moves to the mode that this implies.
    """
    scale = _prior_scale(effect, error)
    # R's coding: an intercept, and the blocks as differences from the first, which is pinned at zero.
    strata = replace(strata, columns=np.column_stack([np.ones(len(strata.block)), strata.columns]))
    precision = np.full((strata.n_terms, regression.n_genes), _OTHER_PRECISION)
    precision[0] = _PINNED
    start = regression.first_guess(floor=0.01)
    start = np.insert(start, strata.n_blocks, start[0], axis=0)
    start[: strata.n_blocks] -= start[0]
    mode = _mode(np.nan_to_num(effect), np.nan_to_num(error**-2.0), scale)
    for _ in range(_MAX_ROUNDS):
        precision[-1] = 2 / (scale**2 + mode**2)
        fit = regression.fit(dispersion, strata=strata, start=start, precision=precision, observed=True)
        start = fit.coefficients
        information = np.maximum(1 / fit.variance - precision[-1], 1e-10)
        previous, mode = mode, _mode(start[-1] / (fit.variance * information), information, scale)
        if np.abs(mode - previous).max() < 1e-5:
            break
    curvature = information + 2 * (scale**2 - mode**2) / (scale**2 + mode**2) ** 2
    return mode, np.where(curvature > 0, curvature, np.nan) ** -0.5
