"""The zero-inflated negative binomial likelihood of one gene or one cell, and its derivatives.

A count is 0 with probability π, and otherwise negative binomial with mean μ and size θ. Each of ln μ and
logit π is an offset + c₀ + c₁ f₁ + c₂ f₂. The loops run in single precision and call no maths library, so
that they compile to vector instructions; sums move to double precision every few hundred counts.
"""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.kernel import kernel

#: Counts per stretch: the scratch rows fit in the fastest cache.
STRETCH = 512
#: Rows of scratch: the two scores, then the information's (μ, μ), (μ, π) and (π, π) entries.
SCRATCH_ROWS = 5

_single = np.float32
_ZERO, _ONE, _TWO = _single(0), _single(1), _single(2)
_LOG2_E, _LN_2 = _single(1 / np.log(2)), _single(np.log(2))
#: Far enough for any probability that matters, and its square is still a normal number.
_LOWEST_EXPONENT = _single(-36)
_EXP_SERIES = tuple(_single(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_ATANH_SERIES = tuple(_single(2 / odd) for odd in (13, 11, 9, 7, 5, 3, 1))


@kernel(fastmath=True, forceinline=True)
def _polynomial(c: tuple[np.float32, ...], x: np.float32) -> np.float32:
    return (((((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]) * x + c[5]) * x + c[6]


@kernel(fastmath=True, forceinline=True)
def _logistic(x: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    """σ(x), σ(-x) and ln(1 + e^-|x|), each to full relative precision."""
    exponent = max(-abs(x), _LOWEST_EXPONENT)
    power = np.rint(exponent * _LOG2_E)
    two_to_power = np.int32((np.int32(power) + 127) << 23).view(np.float32)
    small = two_to_power * _polynomial(_EXP_SERIES, exponent - power * _LN_2)
    inverse = _ONE / ((_ONE + small) * (_TWO + small))
    high = inverse * (_TWO + small)
    low = high * small
    # ln(1 + e) = 2 atanh(e / (2 + e))
    ratio = inverse * (_ONE + small) * small
    tail = ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    return (high if x > _ZERO else low), (low if x > _ZERO else high), tail


@kernel(fastmath=True)
def _per_count(
    counts: Floats, terms: Floats, first: int, length: int, c: Floats, log_size: float, scratch: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    """Fill `scratch`. Returns the log-likelihood, and its score and information in ln θ."""
    size = _single(np.exp(log_size))
    m0, m1, m2 = _single(c[0] - log_size), _single(c[1]), _single(c[2])
    p0, p1, p2 = _single(c[3]), _single(c[4]), _single(c[5])
    likelihood, size_score, size_information = _ZERO, _ZERO, _ZERO
    for i in range(length):
        # An unsigned index needs no wrap-around, which would keep the loop from being vectorised.
        j = np.uint64(first + i)
        y = counts[j]
        log_ratio = terms[0, j] + m0 + m1 * terms[1, j] + m2 * terms[2, j]
        logit = terms[3, j] + p0 + p1 * terms[4, j] + p2 * terms[5, j]
        mean_share, size_share, ratio_tail = _logistic(log_ratio)
        dropout, kept, logit_tail = _logistic(logit)
        log_zero = -size * (max(log_ratio, _ZERO) + ratio_tail)
        dropped, weight, mixture_tail = _logistic(logit - log_zero)
        if_zero = max(logit, log_zero) + mixture_tail
        if_positive = log_zero - y * (max(-log_ratio, _ZERO) + ratio_tail)
        likelihood += (if_positive if y > _ZERO else if_zero) - max(logit, _ZERO) - logit_tail
        weight = _ONE if y > _ZERO else weight
        dropped = _ZERO if y > _ZERO else dropped

        score = y * size_share - size * mean_share
        information = (y + size) * mean_share * size_share
        doubt = weight * dropped
        scratch[0, i] = weight * score
        scratch[1, i] = dropped - dropout
        scratch[2, i] = weight * information - doubt * score * score
        scratch[3, i] = doubt * score
        scratch[4, i] = dropout * kept - doubt
        in_size = log_zero - score
        size_score += weight * in_size
        size_information += weight * (information - log_zero - _TWO * size * mean_share)
        size_information -= doubt * in_size * in_size
    return likelihood, size_score, size_information


@kernel(fastmath=True)
def _add_scores(scratch: Floats, terms: Floats, first: int, length: int, part: int, score: Floats) -> None:
    row = 3 * part
    s0, s1, s2 = _ZERO, _ZERO, _ZERO
    for i in range(length):
        j = np.uint64(first + i)
        s0 += scratch[part, i]
        s1 += scratch[part, i] * terms[row + 1, j]
        s2 += scratch[part, i] * terms[row + 2, j]
    score[row] += s0
    score[row + 1] += s1
    score[row + 2] += s2


@kernel(fastmath=True)
def _add_information(
    weights: Floats, terms: Floats, first: int, length: int, row: int, column: int, information: Floats
) -> None:
    s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = _ZERO
    for i in range(length):
        j = np.uint64(first + i)
        w0, f1, f2 = weights[i], terms[column + 1, j], terms[column + 2, j]
        w1, w2 = w0 * terms[row + 1, j], w0 * terms[row + 2, j]
        s00, s01, s02 = s00 + w0, s01 + w0 * f1, s02 + w0 * f2
        s10, s11, s12 = s10 + w1, s11 + w1 * f1, s12 + w1 * f2
        s20, s21, s22 = s20 + w2, s21 + w2 * f1, s22 + w2 * f2
    sums = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
    for k in range(9):
        information[row + k // 3, column + k % 3] += sums[k]
        if row != column:
            information[column + k % 3, row + k // 3] += sums[k]


@kernel
def evaluate(
    counts: Floats,
    terms: Floats,
    start: int,
    stop: int,
    coefficients: Floats,
    log_size: float,
    scratch: Floats,
    totals: Floats,
    score: Floats,
    information: Floats,
) -> None:
    """Add up what `counts[start:stop]` say about the six coefficients.

    `terms` has the rows offset, f₁, f₂ for ln μ and then for logit π. `totals` gains the log-likelihood and
    its score and information in ln θ, all without the factor Γ(y + θ) / (Γ(θ) y!).
    """
    for first in range(start, stop, STRETCH):
        length = min(STRETCH, stop - first)
        sums = _per_count(counts, terms, first, length, coefficients, log_size, scratch)
        for k in range(3):
            totals[k] += sums[k]
            _add_information(scratch[2 + k], terms, first, length, 3 * (k // 2), 3 * min(k, 1), information)
        for part in range(2):
            _add_scores(scratch, terms, first, length, part, score)
