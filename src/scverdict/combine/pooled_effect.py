"""Inverse-variance pooling of the batches' effects, as in MetaDE. A gene uses the batches that fitted it."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.combine.batch_fits import BatchFits
from scverdict.de.estimates import Estimates, t_interval
from scverdict.stats.tails import log10_normal_p


def fixed(fits: BatchFits) -> Estimates:
    """One effect, common to all batches."""
    return _pooled(fits, *_usable(fits))


def random(fits: BatchFits) -> Estimates:
    """Effects that vary between batches, with DerSimonian and Laird's estimate of that variance."""
    effect, variance = _usable(fits)
    weight = 1 / variance
    mean, total = _weighted_mean(effect, weight)
    df = np.count_nonzero(weight, axis=0) - 1
    excess = (weight * (effect - mean) ** 2).sum(axis=0) - df
    between = excess / np.where(df > 0, total - (weight**2).sum(axis=0) / total, np.inf)
    return _pooled(fits, effect, variance + np.fmax(between, 0))


def _usable(fits: BatchFits) -> tuple[Floats, Floats]:
    """Effects and variances, with an infinite variance wherever a batch gave no estimate."""
    usable = np.isfinite(fits.effect) & (fits.standard_error > 0)
    return np.where(usable, fits.effect, 0), np.where(usable, fits.standard_error**2, np.inf)


def _weighted_mean(effect: Floats, weight: Floats) -> tuple[Floats, Floats]:
    total = np.where(weight.any(axis=0), weight.sum(axis=0), np.nan)
    return (weight * effect).sum(axis=0) / total, total


def _pooled(fits: BatchFits, effect: Floats, variance: Floats) -> Estimates:
    mean, precision = _weighted_mean(effect, 1 / variance)
    standard_error = precision**-0.5
    return Estimates(
        effect=mean,
        effect_scale=fits.effect_scale,
        log10_pvalue=log10_normal_p(mean / standard_error),
        standard_error=standard_error,
        status="no batch gave an estimate",
        interval=t_interval(mean, standard_error),
        notes=fits.notes,
    )
