"""The distribution of a count given its expected level, learned across genes, and its score."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats

#: The spacing of levels, and the width of the classes of large counts, on the natural log scale.
STEP = 0.1
_EXACT_COUNTS = 10
_SMOOTHING = 2.0
_PRIOR_CELLS = 5.0


@dataclass(frozen=True)
class ScoreTable:
    #: Classes × levels: d log p(count | level) / d level, with mean 0 at each level.
    score: Floats
    #: Per level: how fast the mean score falls as the level rises.
    information: Floats
    #: Per level: the mean count, which smoothing moves a little from exp(level).
    mean: Floats


def class_edges(largest: float) -> Floats:
    """Class k holds the counts above edge k - 1, up to edge k: 0, then 1 to 10, then classes 10% wide."""
    n_wide = int(np.log(max(largest / _EXACT_COUNTS, 1)) / STEP) + 2
    wide = np.round(_EXACT_COUNTS * np.exp(STEP * np.arange(n_wide)))
    return np.append(np.arange(_EXACT_COUNTS), wide)


def learn_scores(histogram: Floats, edges: Floats, levels: Floats) -> ScoreTable:
    """From classes × levels of cells, smoothed along the levels.

    A few cells of a geometric distribution at each level make the score linear where data is scarce.
    """
    apart = np.arange(len(levels)) - np.arange(len(levels))[:, None]
    window = np.exp(-np.minimum((apart / _SMOOTHING) ** 2 / 2, 100)) / (_SMOOTHING * np.sqrt(2 * np.pi))
    at_most = -np.expm1(-np.outer(edges + 1, np.log1p(np.exp(-levels))))
    mass = histogram @ window + _PRIOR_CELLS * np.diff(at_most, axis=0, prepend=0) + 1e-6
    mass /= mass.sum(axis=0)
    score = np.gradient(np.log(mass), STEP, axis=1)
    # A higher count is never evidence for a lower level, so the score rises from the median count outwards.
    # Zero is exempt: where counts drop out, a zero says less against a high level than a small count does.
    nonzero = score[1:]
    below = mass[1:].cumsum(axis=0)
    upper = below >= below[-1] / 2
    rising = np.maximum.accumulate(np.where(upper, nonzero, -np.inf), axis=0)
    falling = np.minimum.accumulate(np.where(upper, np.inf, nonzero)[::-1], axis=0)[::-1]
    score[1:] = np.where(upper, rising, falling)
    score -= (mass * score).sum(axis=0)
    information = (np.gradient(mass, STEP, axis=1) * score).sum(axis=0)
    middle = np.append(0, (edges[:-1] + 1 + edges[1:]) / 2)
    return ScoreTable(score, np.maximum(information, 1e-12), middle @ mass)
