"""From sums to log levels that a linear model can take, even where a sample has few counts or none.

A sum whose log has sampling variance v acts like a Poisson count y of mean 1 / v. Its level is log(y + 2),
shifted and scaled by its exact Poisson moments so that the true level is its mean. That is the log rate where
counts are many, and linear in them where they are few, so small samples bring no bias.
"""

from functools import cache

import numpy as np
from scipy.special import gammaln

from scverdict.arrays import Floats
from scverdict.core.kernel import kernel
from scverdict.stats.nb.elementary import log

_OFFSET_COUNT = 2.0
#: Added to each group of samples. It keeps the effect finite where one is all zero; a sixth is the amount
#: that makes the logarithm of a Poisson count median-unbiased.
_PRIOR_COUNT = 1 / 6
_TABLE_STEPS = 64


def linearise(sums: Floats, mean: Floats, sampling: Floats, leverage: Floats) -> tuple[Floats, Floats]:
    """Samples × genes: each level less the fitted one, and its variance, at the fitted `mean` sum."""
    deviation, variance = np.empty((2, *mean.shape))
    counts = sums / (mean * sampling) + _PRIOR_COUNT * leverage
    _linearise(counts.ravel(), sampling.ravel(), _poisson_moments(), deviation.ravel(), variance.ravel())
    return deviation, variance


@cache
def _poisson_moments() -> Floats:
    """Rows over u = m / (m + c) from 0 to 1, for t = log((y + c) / (m + c)) and y Poisson with mean m.

    The columns are E t / u, the slope of E t in log m over u, and Var t / slope² × m.
    """
    share = np.linspace(0, 1, _TABLE_STEPS + 1)[:-1].clip(1e-6)
    mean = _OFFSET_COUNT * share / (1 - share)
    count = np.arange(300.0)[:, None]
    mass = np.exp(count * np.log(mean) - mean - gammaln(count + 1))
    value = np.log((count + _OFFSET_COUNT) / (mean + _OFFSET_COUNT))
    centre, slope = (mass * value).sum(axis=0), (mass * value * (count - mean)).sum(axis=0)
    variance = (mass * (value - centre) ** 2).sum(axis=0)
    table = np.column_stack([centre / share, slope / share, variance / slope**2 * mean])
    return np.vstack([table, [0.0, 1.0, 1.0]])


@kernel
def _linearise(counts: Floats, sampling: Floats, table: Floats, deviation: Floats, variance: Floats) -> None:
    # In two loops, since the first vectorises.
    for k in range(len(counts)):
        variance[k] = share = 1 / (1 + _OFFSET_COUNT * sampling[k])
        deviation[k] = log((counts[k] + _OFFSET_COUNT) * share * sampling[k])
    for k in range(len(counts)):
        share = variance[k]
        row = min(np.uint32(share * _TABLE_STEPS), np.uint32(_TABLE_STEPS - 1))
        above, following = share * _TABLE_STEPS - row, np.uint32(row + 1)
        centre = table[row, 0] + above * (table[following, 0] - table[row, 0])
        slope = table[row, 1] + above * (table[following, 1] - table[row, 1])
        inflation = table[row, 2] + above * (table[following, 2] - table[row, 2])
        deviation[k] = (deviation[k] - centre * share) / (slope * share)
        variance[k] = inflation * sampling[k]
