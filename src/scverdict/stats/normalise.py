"""Log normalisations of counts y with library sizes L."""

import numpy as np

from scverdict.core.observations import LogScale, Observations
from scverdict.stats.tmm import effective_library_size

LOG2 = float(1 / np.log(2))
_PRIOR_COUNT = 3


def per_ten_thousand(observations: Observations) -> LogScale:
    """ln(1 + 10⁴ y / L)."""
    return LogScale(1e4 / observations.library_size)


def to_median_size(observations: Observations) -> LogScale:
    """ln(1 + median(L) y / L)."""
    size = observations.library_size
    return LogScale(np.median(size) / size)


def to_mean_size(observations: Observations) -> LogScale:
    """log2(1 + mean(L) y / L)."""
    size = observations.library_size
    return LogScale(size.mean() / size, LOG2)


def log_cpm(observations: Observations) -> LogScale:
    """edgeR's log2 counts per million with a prior count of 3, less a constant.

    With N the TMM-scaled library size and c = 3 N / mean(N), edgeR gives log2(10⁶ (y + c) / (N + 2c)).
    As c is proportional to N, that is log2(1 + y / c) plus a constant, which no test can see.
    """
    size = effective_library_size(observations)
    return LogScale(size.mean() / (_PRIOR_COUNT * size), LOG2)
