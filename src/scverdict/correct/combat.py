"""Parametric ComBat (Johnson et al. 2007), with no covariates."""

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.observations import Observations
from scverdict.correct.batch_moments import batch_moments, rescale
from scverdict.correct.correction import Correction
from scverdict.errors import Skip
from scverdict.recipes import Recipe

_TOLERANCE = 1e-7
_MOST_STEPS = 200


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Remove each batch's location γ and scale δ, both shrunk across genes: σ (z − γ) / δ + mean.

    z is the value standardised by the gene's mean and pooled within-batch SD σ. All of it follows from
    each batch's mean and sum of squares. As in sva, a gene that is constant within a batch is left as it
    is, and a batch of one cell limits the correction to locations.
    """
    values, batch = observations.values, observations.batch
    size = np.bincount(batch)[:, None]
    means, squares = batch_moments(values, batch)
    adjusted = ((squares > 0) | (size == 1)).all(axis=0) & squares.any(axis=0)
    if adjusted.sum() < 2:
        raise Skip("ComBat needs at least two genes that vary within every batch.")
    means, squares = means[:, adjusted], squares[:, adjusted]
    grand_mean = (size * means).sum(axis=0) / len(batch)
    variance = squares.sum(axis=0) / len(batch)
    location = (means - grand_mean) / np.sqrt(variance)

    notes = []
    if size.min() == 1:
        location, scale = _shrunk_location(location, 1.0), np.ones_like(location)
        notes.append("A batch has one cell, so ComBat adjusted the means and not the variances.")
    else:
        location, scale = _shrink(location, squares / variance, size)
    if not adjusted.all():
        notes.append(f"ComBat left {(~adjusted).sum():,} genes as they were: each is constant in a batch.")

    slope = np.ones((len(size), len(adjusted)))
    shift = np.zeros_like(slope)
    slope[:, adjusted] = 1 / scale
    shift[:, adjusted] = grand_mean - (grand_mean + location * np.sqrt(variance)) / scale
    return Correction(rescale(values, batch, slope, shift), notes=tuple(notes))


def _shrunk_location(location: Floats, sampling_variance: Floats | float) -> Floats:
    """The posterior mean under a normal prior fitted to each batch's genes."""
    centre = location.mean(axis=1, keepdims=True)
    spread = location.var(axis=1, ddof=1, keepdims=True)
    return centre + (location - centre) * spread / (spread + sampling_variance)


def _shrink(location: Floats, squares: Floats, size: Ints) -> tuple[Floats, Floats]:
    """The joint posterior means of γ and δ², the latter under an inverse gamma prior; returns γ and δ."""
    variance = squares / (size - 1)
    centre = variance.mean(axis=1, keepdims=True)
    # The prior enters by its squared coefficient of variation, which stays finite when all genes agree.
    vagueness = variance.var(axis=1, ddof=1, keepdims=True) / centre**2
    for _ in range(_MOST_STEPS):
        shrunk = _shrunk_location(location, variance / size)
        residual = squares + size * (location - shrunk) ** 2
        previous = variance
        variance = (centre * (1 + vagueness) + vagueness * residual / 2) / (1 + vagueness * (1 + size / 2))
        if np.abs(variance / previous - 1).max() < _TOLERANCE:
            break
    return shrunk, np.sqrt(variance)
