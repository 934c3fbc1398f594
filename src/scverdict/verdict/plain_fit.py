"""Least squares on the log sums, from which trials are made. No workflow's own model has a part in them."""

from functools import cached_property

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Design
from scverdict.core.span import Span
from scverdict.study.design.labels import indicators
from scverdict.verdict.effects import Posterior

_PRIOR_COUNT, _PRIOR_DF = 0.5, 4
#: In natural log. Turned round, a sample that lacks a gene would hold nearly all of its counts.
_LARGEST = 1.5
_MOST_LEVERAGE = 0.5
_CLIMBS = 10


def pattern_of(matrix: Floats, weights: Floats) -> Floats:
    """Samples × rows of `weights`: the change in log level that adds 1 to a row, and least to all else."""
    return np.asarray(matrix @ np.linalg.pinv(weights))


def levels_of(sums: Floats, size: Floats) -> Floats:
    """Samples × genes: the natural log of each sum, over what its sample's size predicts."""
    return np.log((sums + _PRIOR_COUNT) / (np.outer(size / size.sum(), sums.sum(axis=0)) + _PRIOR_COUNT))


class PlainFit:
    """Arrays are samples × genes."""

    def __init__(self, sums: Floats, design: Design) -> None:
        self.design, self._total = design, sums.sum(axis=0)
        self._abundant = self._total >= np.median(self._total[self._total > 0])
        size = sums.sum(axis=1)
        typical = levels_of(sums[:, self._abundant], size)
        self._size = size * np.exp(np.median(typical, axis=1))
        self._level = levels_of(sums, self._size)
        self._span = Span(design.matrix)
        self._residual = self._span.residuals(self._level)

    def _means(self, level: Floats) -> Floats:
        """Each gene keeps its total."""
        shares = np.exp(level - level.max(axis=0)) * self._size[:, None]
        return np.asarray(shares * (self._total / shares.sum(axis=0)))

    @cached_property
    def _counting(self) -> Floats:
        """About the variance that counting molecules gives a level."""
        mean = self._means(self._level - self._residual)
        return np.asarray(mean / (mean**2 + 1))

    def posteriors(self, weights: Floats) -> list[Posterior]:
        """For each row. Errors are clustered by donor, and drawn towards those of the other genes."""
        influences, by_donor = self._span.influence(weights), indicators(self.design.donor).T
        assert influences is not None
        residual = self._residual / np.sqrt(1 - _leverage(self.design.matrix))[:, None]
        found = []
        for influence in influences.T:
            counting = influence**2 @ self._counting + 1e-6 * (influence @ influence)
            excess = ((by_donor @ (influence[:, None] * residual)) ** 2).sum(axis=0) - counting
            df = np.count_nonzero(by_donor @ np.abs(influence) > 1e-9 * np.abs(influence).max()) - 1
            excess = (df * excess + _PRIOR_DF * np.median(excess[self._abundant])) / (df + _PRIOR_DF)
            error = np.sqrt(counting + np.maximum(excess, 0))
            estimate = influence @ self._level
            estimate -= _peak(estimate[self._abundant], error[self._abundant]) * self._responsiveness
            found.append(Posterior.learn(estimate, error, np.median(error[self._abundant])))
        return found

    @cached_property
    def _responsiveness(self) -> Floats:
        """Per gene, how much of a change its levels show beside the prior count."""
        return np.asarray(self._total / (self._total + _PRIOR_COUNT * len(self._size)))

    def drawn_effects(self, weights: Floats, rng: np.random.Generator) -> Floats:
        """What one plausible set of true effects in these rows adds to the levels."""
        drawn = np.array([one.draw(rng) for one in self.posteriors(weights)])
        return np.asarray(pattern_of(self.design.matrix, weights) @ drawn)

    def redrawn(self, weights: Floats, signs: Floats, change: Floats, rng: np.random.Generator) -> Floats:
        """New sums with `change` in place of the real effects: a wild bootstrap under the real labels.

        Trading labels makes the groups alike, so it is blind to a group that varies more than another, and to
        ties between the condition and the covariates. Here each sample keeps its own deviations in all genes,
        but with the given sign.
        """
        design = self.design
        level = self._level - self.drawn_effects(weights, rng)
        others = design.matrix - pattern_of(design.matrix, weights) @ weights
        for term in design.across_donors:
            wider = Span(np.hstack([design.matrix, others, effects := term.matrix.toarray()]))
            if wider.estimable(weights) and 2 * wider.rank <= len(level):
                others = np.hstack([others, effects])
        residual = Span(others).residuals(level)
        own = residual / np.sqrt(1 - _leverage(others))[:, None]
        # What a donor's samples share is large, and must not drown how they differ.
        shared = _donor_means(own, design.donor)
        repeats = np.bincount(design.donor)[design.donor][:, None]
        level = level - residual + change
        for part, share_of_counting in ((shared, 1 / repeats), (own - shared, 1 - 1 / repeats)):
            counting = self._counting * share_of_counting
            excess = np.maximum((part**2 - counting).mean(axis=0), 0)
            # Counting is done anew below, so its share of each deviation goes.
            part = np.clip(part * np.sqrt(excess / (excess + counting + 1e-12)), -_LARGEST, _LARGEST)
            # Where groups differ in their spread, equal means and equal mean logs are two nulls. Tests differ
            # in which they take, so this lies midway.
            level += signs[:, None] * part - np.log(np.cosh(part)) / 2
        return rng.poisson(self._means(level)).astype(float)


def _peak(estimate: Floats, error: Floats) -> float:
    """Where the unchanged genes sit. From the median, a broad response one way would read as two-sided."""
    peak = float(np.median(estimate))
    for _ in range(_CLIMBS):
        weight = np.exp(-(((estimate - peak) / error) ** 2) / 2) / error**2 + 1e-300
        peak = float(np.average(estimate, weights=weight))
    return peak


def _leverage(matrix: Floats) -> Floats:
    directions, lengths, _ = np.linalg.svd(matrix, full_matrices=False)
    return np.minimum((directions[:, lengths > 1e-9 * lengths[0]] ** 2).sum(axis=1), _MOST_LEVERAGE)


def _donor_means(values: Floats, donor: Ints) -> Floats:
    return np.asarray((indicators(donor, 1 / np.bincount(donor)[donor]).T @ values)[donor])
