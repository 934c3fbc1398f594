"""The curve dispersion = a + b / mean, fitted across genes by gamma regression (Anders et al. 2012)."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Flags, Floats

_MAX_STEPS = 25
_MAX_ROUNDS = 11


@dataclass(frozen=True)
class Trend:
    coefficients: Floats  #: a and b
    used: Flags  #: the genes of the last round
    converged: bool

    def __call__(self, mean: Floats) -> Floats:
        return self.coefficients[0] + self.coefficients[1] / mean


def _gamma_regression(terms: Floats, response: Floats, coefficients: Floats) -> tuple[Floats, bool]:
    """With the identity link, by reweighted least squares."""
    fitted, deviance = terms @ coefficients, np.inf
    for _ in range(_MAX_STEPS):
        step = np.linalg.lstsq(terms / fitted[:, None], response / fitted)[0] - coefficients
        while (fitted := terms @ (coefficients + step)).min() <= 0:
            step /= 2
        coefficients = coefficients + step
        ratio = response / fitted
        previous, deviance = deviance, 2 * (ratio - 1 - np.log(ratio)).sum()
        if abs(deviance - previous) < 1e-8 * (deviance + 0.1):
            return coefficients, True
    return coefficients, False


def fit_trend(
    mean: Floats, dispersion: Floats, start: Floats, ratios: tuple[float, float], least_a: float = 0.0
) -> Trend | None:
    """Refit until stable, each time on the genes whose dispersion over the curve lies between `ratios`.

    There is no trend if too few genes remain or a coefficient is not positive.
    """
    terms = np.column_stack([np.ones(len(mean)), 1 / mean])
    coefficients = start
    for _ in range(_MAX_ROUNDS):
        ratio = dispersion / (terms @ coefficients)
        used = (ratios[0] < ratio) & (ratio < ratios[1])
        if used.sum() < 2:
            return None
        previous = coefficients
        coefficients, converged = _gamma_regression(terms[used], dispersion[used], coefficients)
        coefficients[0] = max(coefficients[0], least_a)
        if coefficients.min() <= 0:
            return None
        if converged and np.square(np.log(coefficients / previous)).sum() < 1e-6:
            return Trend(coefficients, used, converged=True)
    return Trend(coefficients, used, converged=False)
