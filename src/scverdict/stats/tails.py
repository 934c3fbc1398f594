"""log10 p-values that stay finite where the p-value underflows. Arguments broadcast, and NaN gives NaN."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from scverdict.arrays import Floats

LN10 = float(np.log(10))
#: Below this a p-value comes from a continued fraction, which converges in a few terms so far out.
_FAR_TAIL = 1e-280
_TERMS = 12
#: Beyond this the F distribution is its χ² limit to more digits than the beta function keeps.
_INFINITE_DF = 1e10


def log10_normal_p(z: ArrayLike) -> Floats:
    """Two-sided."""
    return np.minimum((special.log_ndtr(-np.abs(z)) + np.log(2)) / LN10, 0)


def log10_t_p(t: ArrayLike, df: ArrayLike) -> Floats:
    """Two-sided; `df` may be infinite."""
    return log10_f_p(np.square(t), 1, df)


def log10_treat_p(effect: Floats, error: Floats, df: ArrayLike, threshold: float) -> Floats:
    """Against effects of at most `threshold` in size (McCarthy and Smyth 2009); at 0, the two-sided test."""
    if not threshold:
        return log10_t_p(effect / error, df)
    beyond = (np.abs(effect) + np.array([[-threshold], [threshold]])) / error
    tails = log10_t_p(beyond, df) * LN10 - np.log(2)
    with np.errstate(invalid="ignore"):
        return np.minimum(np.logaddexp(*np.where(beyond < 0, np.log1p(-np.exp(tails)), tails)) / LN10, 0)


def log10_f_p(f: ArrayLike, df1: ArrayLike, df2: ArrayLike) -> Floats:
    """The upper tail; `df2` may be infinite, and a statistic that rounding made negative counts as 0."""
    f, df1, df2 = np.broadcast_arrays(np.maximum(f, 0.0), df1, df2)
    limit = df2 > _INFINITE_DF
    result = _log10_tail(special.fdtrc(df1, np.where(limit, 1, df2), f), _far_f, f, df1, df2)
    if limit.any():
        result[limit] = log10_chi2_p(f[limit] * df1[limit], df1[limit])
    return result


def log10_chi2_p(x: ArrayLike, df: ArrayLike) -> Floats:
    """The upper tail; a statistic that rounding made negative counts as 0."""
    x, df = np.broadcast_arrays(np.maximum(x, 0.0), df)
    return _log10_tail(special.chdtrc(df, x), _far_chi2, x, df)


def _log10_tail(p: Floats, far_tail: Callable[..., Floats], statistic: Floats, *df: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        result = np.asarray(np.log10(p))
    far = (p < _FAR_TAIL) & np.isfinite(statistic)
    if far.any():
        result[far] = far_tail(statistic[far], *(values[far] for values in df)) / LN10
    return result


def _far_chi2(statistic: Floats, df: Floats) -> Floats:
    """ln Q(a, x), by Legendre's continued fraction (DLMF 8.9.2, contracted)."""
    a, x = df / 2, statistic / 2
    rest = np.zeros_like(x)
    for k in range(_TERMS, 0, -1):
        rest = k * (a - k) / (x - a + 2 * k + 1 + rest)
    return a * np.log(x) - x - special.gammaln(a) - np.log(x - a + 1 + rest)


def _far_f(f: Floats, df1: Floats, df2: Floats) -> Floats:
    """ln I_x(a, b) at x = 1 / (1 + odds), by the continued fraction DLMF 8.17.22."""
    a, b, odds = df2 / 2, df1 / 2, f * df1 / df2
    x = 1 / (1 + odds)
    fraction = np.ones_like(x)
    for k in range(_TERMS, -1, -1):
        fraction = 1 + (k + 1) * (b - k - 1) * x / ((a + 2 * k + 1) * (a + 2 * k + 2)) / fraction
        fraction = 1 - (a + k) * (a + b + k) * x / ((a + 2 * k) * (a + 2 * k + 1)) / fraction
    return -a * np.log1p(odds) - b * np.log1p(1 / odds) - special.betaln(a, b) - np.log(a * fraction)
