"""Squeezing gene-wise variances towards a prior learned across genes.

Each variance s² on d degrees of freedom is taken to be s₀² × F(d, d₀). The prior's scale s₀² and degrees of
freedom d₀ come from the moments of ln s² (Smyth 2004), or from its winsorised moments, with a smaller d₀
for genes that vary too much to belong (Phipson et al. 2016). The estimates are those of limma's `squeezeVar`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from scverdict.arrays import Flags, Floats
from scverdict.stats.lowess import lowess, span_for
from scverdict.stats.tails import LN10, log10_f_p

#: The shares that are winsorised, below and above.
_TAILS = np.array([0.05, 0.1])
_ROBUST_SPAN = 0.4


@dataclass(frozen=True)
class Squeezed:
    """One value per gene."""

    variance: Floats  #: (d₀ s₀² + d s²) / (d₀ + d)
    prior_variance: Floats
    prior_df: Floats  #: may be infinite


def squeeze(
    variance: Floats, df: Floats | float, covariate: Floats | None = None, robust: bool = False
) -> Squeezed:
    """With a `covariate`, s₀² follows a trend in it. A gene with no df or a NaN variance gets the prior."""
    usable = np.isfinite(variance) & (np.asarray(df) > 1e-6)
    variance, df = np.where(usable, np.maximum(variance, 0), 0), np.where(usable, df, 0.0)
    if usable.sum() < 2:
        return Squeezed(np.where(usable, variance, np.nan), variance, np.zeros(len(variance)))
    # With half of the variances at zero, winsorising leaves nothing to learn from.
    if robust and usable.sum() > 2 and (typical := np.median(variance[usable])) > 0:
        scale, prior_df = _robust_prior(np.maximum(variance, 1e-12 * typical), df, covariate, usable)
    else:
        scale, shared_df = _plain_prior(variance, df, covariate, usable)
        prior_df = np.full(len(variance), shared_df)
    own_share = df / np.where(usable, df + prior_df, 1)
    return Squeezed(own_share * variance + (1 - own_share) * scale, scale, prior_df)


def squeeze_by_likelihood(variance: Floats, df: Floats, covariate: Floats) -> Squeezed:
    """As limma does for df that are small or unequal (Chen et al. 2025).

    The trend of ln s² is a local regression with each gene weighted by its precision, and d₀ is then found by
    maximum likelihood.
    """
    from scipy.optimize import minimize_scalar

    usable = df >= 0.01
    positive = usable & (variance > 0)
    if positive.sum() < 3:
        return squeeze(variance, df)
    observed, half = np.maximum(variance, 1e-12 * np.median(variance[positive])), np.where(usable, df, 1) / 2
    logs, weights = np.log(observed) - special.digamma(half) + np.log(half), usable / _trigamma(half)
    weights = np.clip(weights / (np.quantile(weights, 0.75) or weights.max()), 1e-8, 100)
    span = span_for(len(variance), few=500, least=0.3)
    trend = np.interp(covariate, *lowess(covariate, logs, span, robustness_steps=0, weights=weights))

    def prior_at(share: float) -> tuple[float, Floats]:
        prior_half = share / (1 - share)
        return prior_half, np.exp(trend + special.digamma(prior_half) - np.log(prior_half))

    def loss(share: float) -> float:
        prior_half, scale = prior_at(share)
        spread = (half + prior_half) * np.log1p(half * observed / (prior_half * scale))
        return float(usable @ (spread + half * np.log(prior_half * scale) + special.betaln(half, prior_half)))

    prior_half, scale = prior_at(minimize_scalar(loss, bounds=(0.5, 0.9998)).x)
    squeezed = (df * variance + 2 * prior_half * scale) / (df + 2 * prior_half)
    return Squeezed(squeezed, scale, np.full(len(variance), 2 * prior_half))


def _plain_prior(
    variance: Floats, df: Floats, covariate: Floats | None, usable: Flags
) -> tuple[Floats, float]:
    observed = np.maximum(variance[usable], 1e-5 * (np.median(variance[usable]) or 1))
    half, which = np.unique(df[usable] / 2, return_inverse=True)
    logs = np.log(observed) - (special.digamma(half) - np.log(half))[which]
    basis = np.ones((len(variance), 1)) if covariate is None else _spline_basis(covariate, usable)
    coefficients, _, rank, _ = np.linalg.lstsq(basis[usable], logs)
    trend = basis @ coefficients
    excess = np.sum((logs - trend[usable]) ** 2) / max(len(logs) - rank, 1) - _trigamma(half)[which].mean()
    if excess <= 0:
        return np.exp(trend) if rank > 1 else np.full(len(variance), observed.mean()), np.inf
    prior_half = _inverse_trigamma(excess)
    return np.exp(trend + special.digamma(prior_half) - np.log(prior_half)), 2 * prior_half


def _spline_basis(covariate: Floats, usable: Flags) -> Floats:
    """A natural cubic spline with up to four knots, evenly spread over the usable genes' quantiles."""
    known = covariate[usable]
    n_knots = min(1 + sum(len(known) >= least for least in (3, 6, 30)), len(np.unique(known)))
    if n_knots < 2:
        return np.ones((len(covariate), 1))
    knots = np.unique(np.quantile(known, np.linspace(0, 1, n_knots)))
    x, knots = (covariate - knots[0]) / np.ptp(knots), (knots - knots[0]) / np.ptp(knots)
    beyond = np.maximum(x - knots[:, None], 0)
    cubes = beyond * beyond * beyond
    bends = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
    return np.vstack([np.ones(len(x)), x, bends[:-1] - bends[-1]]).T


def _trigamma(x: Floats | float) -> Floats:
    return special.zeta(2, x)


def _inverse_trigamma(target: float) -> float:
    """Newton's method on 1 / trigamma, which is convex and nearly straight."""
    x = 0.5 + 1 / target
    for _ in range(50):
        value = float(_trigamma(x))
        step = value * (value / target - 1) / (2 * special.zeta(3, x))
        x += step
        if abs(step) < 1e-10 * x:
            break
    return x


def _robust_prior(
    variance: Floats, df: Floats, covariate: Floats | None, usable: Flags
) -> tuple[Floats, Floats]:
    plain_scale, plain_df = _plain_prior(variance, df, covariate, usable)
    plain = plain_scale, np.full(len(variance), plain_df)
    if usable.sum() * _TAILS.max() < 1:
        return plain
    common_df = float(df.max())
    ratio = _on_common_df(variance[usable] / plain_scale[usable], df[usable], common_df, plain_df)
    logs = np.log(ratio * plain_scale[usable])
    if covariate is None:
        cut = int(len(logs) * _TAILS[1])
        trend = np.full(len(variance), np.sort(logs)[cut : len(logs) - cut].mean())
    else:
        trend = np.interp(covariate, *lowess(covariate[usable], logs, _ROBUST_SPAN))
    residual = logs - trend[usable]
    winsorised = np.clip(residual, *np.quantile(residual, [_TAILS[0], 1 - _TAILS[1]]))
    spread = float(winsorised.var(ddof=1))
    if spread <= _winsorised_moments(common_df, np.inf)[1]:
        shared_df = np.inf
    elif plain_df == np.inf:
        return plain
    else:
        shared_df = _matching_df(spread, common_df, plain_df)
    shift = winsorised.mean() - _winsorised_moments(common_df, shared_df)[0]
    prior_df = np.full(len(variance), shared_df)
    prior_df[usable] = _df_allowing_outliers(np.exp(residual - shift), common_df, shared_df)
    return np.exp(trend + shift), prior_df


def _f_quantile(p: Floats, df1: float, df2: float, upper: bool) -> Floats:
    if df2 == np.inf:
        return (special.gammainccinv if upper else special.gammaincinv)(df1 / 2, p) * 2 / df1
    return 1 / special.fdtri(df2, df1, p) if upper else special.fdtri(df1, df2, p)


def _on_common_df(ratio: Floats, df: Floats, common_df: float, prior_df: float) -> Floats:
    """Move each F(df, prior_df) value to the same quantile of F(common_df, prior_df)."""
    fewer = df < common_df - 1e-14
    if not fewer.any():
        return ratio
    f, df = ratio[fewer], df[fewer]
    above = 10 ** log10_f_p(f, df, prior_df)
    below = special.chdtr(df, f * df) if prior_df == np.inf else special.fdtr(df, prior_df, f)
    for upper, p, side in ((True, above, above < below), (False, below, above >= below)):
        # A value whose tail underflows is an outlier on any df, and stays as it is.
        movable = side & (p > 1e-300)
        f[movable] = _f_quantile(p[movable], common_df, prior_df, upper)
    moved = ratio.copy()
    moved[fewer] = f
    return moved


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = special.roots_legendre(64)
    return (nodes + 1) / 2, weights


def _winsorised_moments(df1: float, df2: float) -> tuple[float, float]:
    """The mean and variance of winsorised ln F(df1, df2)."""
    low, high = np.log(_f_quantile(np.array([_TAILS[0], 1 - _TAILS[1]]), df1, df2, upper=False))
    nodes, weights = _quadrature()
    z = low + (high - low) * nodes
    decay = df1 * np.exp(z) if df2 == np.inf else (df1 + df2) * np.log1p(df1 * np.exp(z) / df2)
    log_density = (df1 * z - decay) / 2
    inner = weights * np.exp(log_density - log_density.max())
    z, mass = np.append(z, [low, high]), np.append(inner * (1 - _TAILS.sum()) / inner.sum(), _TAILS)
    mean = mass @ z
    return float(mean), float(mass @ (z - mean) ** 2)


def _matching_df(spread: float, df: float, least: float) -> float:
    """The prior df, at least `least`, under which winsorised ln F has variance `spread`."""
    from scipy.optimize import brentq

    def surplus(inverse_df: float) -> float:
        return _winsorised_moments(df, 1 / inverse_df if inverse_df else np.inf)[1] - spread

    if surplus(1 / least) <= 0:
        return least
    inverse_df = brentq(surplus, 0, 1 / least, rtol=1e-10)
    return 1 / inverse_df if inverse_df else np.inf


def _df_allowing_outliers(ratio: Floats, df: float, prior_df: float) -> Floats:
    """Each gene's prior df: a blend of the shared one and an outlier's, which never rises with the ratio.

    A gene belongs with probability (its F tail) / (the share of genes at least as variable), capped at 1.
    """
    order = np.argsort(-ratio)
    descending = ratio[order]
    ties = np.searchsorted(-descending, -descending), np.searchsorted(-descending, -descending, side="right")
    log_tail = log10_f_p(descending, df, prior_df) * LN10
    belongs = np.minimum(np.exp(log_tail) * 2 * len(ratio) / (ties[0] + ties[1]), 1)
    if belongs.min() == 1:
        return np.full(len(ratio), prior_df)
    if prior_df == np.inf:
        blend = np.where(belongs < 1, belongs * len(ratio) * df, np.inf)
    else:
        # Two steps towards the df under which the largest ratio would be the median.
        outlier_df = prior_df * np.log(0.5) / log_tail[0]
        outlier_df *= np.log(0.5) / (log10_f_p(descending[0], df, outlier_df) * LN10)
        blend = belongs * prior_df + (1 - belongs) * outlier_df
        running_mean = np.cumsum(blend) / np.arange(1, len(blend) + 1)
        blend[: running_mean.argmin() + 1] = running_mean.min()
    result = np.empty(len(ratio))
    result[order] = np.maximum.accumulate(blend)
    return result
