"""Bounds on the mean of a variable in [0, 1] that hold whatever its distribution, at every look.

Bet against a mean of m by staking a share c of the capital on each value x, which multiplies it by
1 - c + c x / m. If the mean is at most m, the capital is a supermartingale, and ever reaches 1 / α with a
chance of at most α (Ville's inequality; Waudby-Smith and Ramdas 2024). So is an average over several stakes.

The values may also come in turn from several sources, if they are looked at only after whole turns. The stake
is constant, so by the inequality of the means the bounds then hold for the average of the sources' means.
"""

import numpy as np
from scipy.special import stdtrit

from scverdict.arrays import Floats

_CAPITAL = 20
#: Staking all wins soonest where false calls are few and steady; the lower stakes survive bursts.
_STAKES_ON_LOW = np.array([0.6, 0.9, 1.0])
_STAKES_ON_HIGH = np.array([0.1, 0.3, 0.6, 0.9])
_MEANS = np.arange(1, 1000) / 1000


def lower_bound(values: Floats) -> float:
    """With 95% confidence, the mean is above this."""
    return _highest_refuted(values, _STAKES_ON_HIGH)


def upper_bound(values: Floats) -> float:
    """With 95% confidence, the mean is below this."""
    return round(1 - _highest_refuted(1 - values, _STAKES_ON_LOW), 3)


def _highest_refuted(values: Floats, stakes: Floats) -> float:
    ratios = values[:, None, None] / _MEANS[:, None]
    capital = (1 - stakes + stakes * ratios).prod(axis=0).mean(axis=1)
    return float(_MEANS[capital >= _CAPITAL].max(initial=0))


def mean_interval(values: Floats) -> tuple[float, float, float]:
    """The mean and Student's 95% interval, over the values that are not NaN. No verdict rests on it."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return (float(values[0]) if len(values) else np.nan), np.nan, np.nan
    mean = float(values.mean())
    margin = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return mean, mean - margin, mean + margin
