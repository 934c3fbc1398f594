"""DESeq2's fit of the coefficients: Fisher scoring with a floor on the means, and its fallback."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.stats.nb.regression import Fit, Regression
from scverdict.stats.nb.strata import Strata

#: DESeq2 raises smaller fitted means to this, which keeps the estimates for a group of zeros finite.
FLOOR = 0.5

_TOLERANCE = 1e-5
#: If lifting the floor multiplies an effect's variance by more than this, only zeros stand behind the effect.
_MOST_INFLATION = 10


def fit_coefficients(
    regression: Regression, dispersion: Floats, start: Floats, floor: Floats, strata: Strata | None = None
) -> tuple[Floats, Fit]:
    """The coefficients, terms × genes; and the fit at which scoring stopped.

    Where scoring does not settle, DESeq2 maximises the likelihood without the floor. For an effect that runs
    off to infinity it then reports wherever its optimiser stopped, with a standard error that still assumes
    the floor, and so a false small p-value. Such genes get the solution that scoring was looking for instead.
    """
    fit = regression.fit(
        dispersion,
        strata=strata,
        start=start,
        floor=floor,
        tolerance=_TOLERANCE,
        scoring=True,
        keep_factor=True,
    )
    coefficients = fit.coefficients.copy()
    unsettled = np.flatnonzero(~fit.converged)
    if len(unsettled):
        rest = regression.of_genes(unsettled)
        free, floored = (
            rest.fit(dispersion[unsettled], strata=strata),
            rest.fit(dispersion[unsettled], strata=strata, floor=floor[unsettled]),
        )
        finite = (free.variance > 0) & (free.variance < _MOST_INFLATION * floored.variance)
        coefficients[:, unsettled] = np.where(finite, free.coefficients, floored.coefficients)
    return coefficients, fit
