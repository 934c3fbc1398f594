"""Numbers of cells as log shares that a linear model can take, even where a sample has few of a type or none.

log(n + 1) is shifted and scaled by its exact moments, for a Poisson n whose mean is lognormal between
samples. So a level's mean is the true log share, however many cells the sample has.
"""

from functools import cache

import numpy as np
from scipy.special import gammaln

from scverdict.arrays import Floats

_OFFSET = 1.0
_ROUNDS = 4
_LOG_MEANS = np.linspace(-12, 5, 171)


@cache
def _poisson_moments() -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """At `_LOG_MEANS`, of log((n + offset) / (mean + offset)): its mean, slope and variance × (mean + 1).

    Then the nodes and weights of a standard normal.
    """
    count, mean = np.arange(300.0)[:, None], np.exp(_LOG_MEANS)
    mass = np.exp(count * _LOG_MEANS - mean - gammaln(count + 1))
    value = np.log((count + _OFFSET) / (mean + _OFFSET))
    centre = (mass * value).sum(axis=0)
    slope, variance = (mass * value * (count - mean)).sum(axis=0), (mass * (value - centre) ** 2).sum(axis=0)
    nodes, weights = np.polynomial.hermite_e.hermegauss(7)
    return centre, slope, variance * (mean + 1), nodes, weights / weights.sum()


def log_shares(cells: Floats) -> tuple[Floats, Floats, Floats]:
    """Samples × types: the levels and their sampling variances. Then each type's variance between samples.

    No label takes part. A level is known up to a constant for its type and one for its sample.
    """
    *tables, nodes, weights = _poisson_moments()
    total = cells.sum(axis=1, keepdims=True)
    expected, between = np.log(total * cells.sum(axis=0) / total.sum()), np.full(cells.shape[1], 0.3)
    for _ in range(_ROUNDS):
        logs = expected[..., None] + np.sqrt(between)[:, None] * nodes
        centre, slope, variance = (np.interp(logs, _LOG_MEANS, table) for table in tables)
        centre, slope = centre + np.log(np.exp(logs) + _OFFSET), slope @ weights
        levels = (np.log(cells + _OFFSET) - centre @ weights) / slope
        spread = (np.square(centre - (centre @ weights)[..., None]) + variance / (np.exp(logs) + 1)) @ weights
        sampling = np.maximum(spread / slope**2 - between, 1 / total)

        precision = 1 / (sampling + between)
        shift = np.average(levels, axis=0, weights=precision)
        constant = np.average(levels - shift, axis=1, weights=precision, keepdims=True)
        residuals = levels - shift - constant
        # A type has a part in its sample's constant, which hides as much of its variance.
        squares = residuals**2 / np.maximum(1 - precision / precision.sum(axis=1, keepdims=True), 0.1)
        between = np.clip(np.average(squares - sampling, axis=0, weights=precision**2), 0.001, 9)
        expected = expected + np.clip(shift + constant, -2, 2)
    return levels, sampling, between
