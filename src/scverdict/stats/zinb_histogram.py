"""The maximum likelihood of one zero-inflated negative binomial, from a histogram of counts.

At a given size r the other two parameters follow from the share of zeros and the mean of the rest, so
only ln r is searched.
"""

import math

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.kernel import kernel

#: From all but logarithmic to all but Poisson.
_LEAST_LOG_SIZE, _MOST_LOG_SIZE = -14.0, 14.0
_GOLDEN = (math.sqrt(5) - 1) / 2
_SEARCH_STEPS, _HALVINGS, _MOST_ROUNDS = 26, 8, 200
#: In place of an inflation: each group has its own.
_OWN = -1.0
_TINY = 1e-300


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
def _restricted(log_size: float, counts: Floats, times: Floats, cells: Floats, inflation: float) -> float:
    """One negative binomial for all groups (the rows of `times`), with this inflation; or `_OWN`."""
    size = math.exp(log_size)
    detected, at_zero = times.sum(axis=1), math.lgamma(size)
    total = likelihood = best = 0.0
    for i in range(len(counts)):
        together = times[:, i].sum()
        if together > 0:
            total += together * counts[i]
            likelihood += together * (math.lgamma(counts[i] + size) - at_zero)
    if total == 0:
        return 0.0
    # Expectation-maximisation: the mean is over the detected cells, and the zeros that are not inflation.
    mean = total / detected.sum()
    for _ in range(_MOST_ROUNDS):
        log_zero, sampled = -size * math.log1p(mean / size), 0.0
        best = likelihood - total * math.log1p(size / mean)
        for k in range(len(cells)):
            kept, zeros = 1 - inflation, cells[k] - detected[k]
            if inflation == _OWN:
                kept = min(detected[k] / cells[k] / -math.expm1(log_zero), 1.0)
            zero = max(1 + kept * math.expm1(log_zero), _TINY)
            sampled += detected[k] + zeros * kept * math.exp(log_zero) / zero
            best += zeros * math.log(zero) + detected[k] * (math.log(max(kept, _TINY)) + log_zero)
        if total / sampled > mean * (1 - 1e-5):
            break
        mean = total / sampled
    return best


@kernel
def max_log_likelihood(counts: Floats, times: Floats, cells: float) -> float:
    """Without its ln y! terms. `times` says how many of the `cells` have each positive count."""
    return _over_size(counts, times[None, :], np.full(1, cells), _OWN)


@kernel
def with_one_abundance(counts: Floats, times: Floats, cells: Floats) -> float:
    """The maximum for groups (the rows of `times`) that differ only in their inflation."""
    return _over_size(counts, times, cells, _OWN)


@kernel
def with_one_inflation(counts: Floats, times: Floats, cells: Floats) -> float:
    """The maximum for two groups that differ only in their negative binomial. Each round halves the range."""
    width = best_at = (1 - times.sum(axis=1) / cells).max() / 2
    best = -1 / _TINY
    for done in range(_HALVINGS):
        centre = best_at
        for trial_at in (centre, centre - width, centre + width):
            if trial_at >= 0 and trial_at < 1 and (trial_at != centre or not done):
                trial = _over_size(counts, times[:1], cells[:1], trial_at)
                trial += _over_size(counts, times[1:], cells[1:], trial_at)
                if trial > best:
                    best, best_at = trial, trial_at
        width /= 2
    return best


@kernel
def _at_size(log_size: float, counts: Floats, times: Floats, cells: Floats, inflation: float) -> float:
    if len(cells) == 1 and inflation == _OWN:
        return _profile(log_size, counts, times[0], cells[0])
    return _restricted(log_size, counts, times, cells, inflation)


@kernel
def _over_size(counts: Floats, times: Floats, cells: Floats, inflation: float) -> float:
    low, high = _LEAST_LOG_SIZE, _MOST_LOG_SIZE
    best_at = low + _GOLDEN * (high - low)
    best = _at_size(best_at, counts, times, cells, inflation)
    for _ in range(_SEARCH_STEPS):
        trial_at = low + high - best_at
        trial = _at_size(trial_at, counts, times, cells, inflation)
        if trial > best:
            best, best_at, trial_at = trial, trial_at, best_at
        if trial_at < best_at:
            low = trial_at
        else:
            high = trial_at
    return best
