"""Hedges' g: the difference of means over the pooled SD, corrected for small samples (Hedges 1981)."""

import numpy as np

from scverdict.core.observations import Observations
from scverdict.de.estimates import Estimates
from scverdict.de.group_means import group_means
from scverdict.recipes import Recipe
from scverdict.stats.tails import log10_normal_p


def test(observations: Observations, recipe: Recipe) -> Estimates:
    """Without any spread, equal means give 0 and unequal ones no estimate."""
    sizes, means, squares = group_means(observations)
    n, difference = sizes.sum(), means[:, 1] - means[:, 0]
    sd = np.sqrt(squares.sum(axis=1) / (n - 2))
    equal = np.abs(difference) <= 1e-12 * np.abs(means[:, 0])
    effect = np.where(equal, 0, (1 - 3 / (4 * n - 9)) * difference / np.where(sd > 0, sd, np.nan))
    standard_error = np.sqrt((1 / sizes).sum() + effect**2 / (2 * n))
    return Estimates(
        effect, "hedges_g", log10_normal_p(effect / standard_error), standard_error, "no variance"
    )
