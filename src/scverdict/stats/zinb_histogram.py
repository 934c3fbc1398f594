"""The maximum likelihood of one zero-inflated negative binomial, from a histogram of counts.

At a given size r the other two parameters follow from the share of zeros and the mean of the rest, so
only ln r is searched.
"""

import math

from scverdict.arrays import Floats
from scverdict.core.kernel import kernel

#: From all but logarithmic to all but Poisson.
_LEAST_LOG_SIZE, _MOST_LOG_SIZE = -14.0, 14.0
_GOLDEN = (math.sqrt(5) - 1) / 2
_SEARCH_STEPS = 26


@kernel
def _profile(log_size: float, counts: Floats, times: Floats, cells: float) -> float:
    size = math.exp(log_size)
    detected = total = likelihood = 0.0
    at_zero = math.lgamma(size)
    for i in range(len(counts)):
        if times[i] > 0:
            detected += times[i]
            total += times[i] * counts[i]
            likelihood += times[i] * (math.lgamma(counts[i] + size) - at_zero)
    if detected == 0:
        return 0.0
    mean, zeros = total / cells, cells - detected
    log_zero = -size * math.log1p(mean / size)
    if cells * math.exp(log_zero) >= zeros:
        # The negative binomial alone gives enough zeros.
        return likelihood + cells * log_zero - total * math.log1p(size / mean)
    mean = positive_mean = total / detected
    # Newton's method comes down to the mean whose zero-truncated mean is the observed one.
    for _ in range(100):
        log_zero = -size * math.log1p(mean / size)
        slope = 1 - positive_mean * math.exp(log_zero) / (1 + mean / size)
        step = (mean + positive_mean * math.expm1(log_zero)) / slope
        if not step > 1e-9 * mean:
            break
        mean -= step
    likelihood += zeros * math.log(zeros / cells) + detected * math.log(detected / cells)
    return (
        likelihood + detected * (log_zero - math.log(-math.expm1(log_zero))) - total * math.log1p(size / mean)
    )


@kernel
def max_log_likelihood(counts: Floats, times: Floats, cells: float) -> float:
    """Without its ln y! terms. `times` says how many of the `cells` have each positive count."""
    low, high = _LEAST_LOG_SIZE, _MOST_LOG_SIZE
    best_at = low + _GOLDEN * (high - low)
    best = _profile(best_at, counts, times, cells)
    for _ in range(_SEARCH_STEPS):
        trial_at = low + high - best_at
        trial = _profile(trial_at, counts, times, cells)
        if trial > best:
            best, best_at, trial_at = trial, trial_at, best_at
        if trial_at < best_at:
            low = trial_at
        else:
            high = trial_at
    return best
