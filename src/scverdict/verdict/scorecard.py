"""One workflow's scores over the trials, and the verdict that they support."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from scverdict.arrays import Floats
from scverdict.de.estimates import Estimates
from scverdict.run.results import qvalues
from scverdict.score.truth import Calls, truth_scores
from scverdict.verdict.trials import Null

Verdict = Literal["pass", "fail", "undetermined"]

#: The mean false discovery proportion, at q < 0.05, that separates pass from fail.
FDP_LIMIT = 0.1
#: A verdict needs this many scored trials of each null that it rests on.
LEAST_TRIALS = 6
PVALUE_BINS = 20


def mean_interval(values: Floats) -> tuple[float, float, float]:
    """The mean and its 95% interval, over the values that are not NaN."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return (float(values[0]) if len(values) else np.nan), np.nan, np.nan
    mean = float(values.mean())
    margin = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return mean, mean - margin, mean + margin


@dataclass
class Scorecard:
    #: By null and trial number.
    scores: dict[tuple[Null, int], dict[str, float]] = field(default_factory=dict)
    #: By null, a histogram of the p-values of the genes that were not spiked.
    null_pvalues: dict[Null, Floats] = field(default_factory=dict)
    #: Why the workflow could not be scored on some trial.
    problem: str = ""

    def add(self, null: Null, number: int, estimates: Estimates, truth: Floats) -> None:
        calls = Calls.of(estimates.effect, estimates.log10_pvalue, qvalues(estimates))
        unchanged = 10.0 ** estimates.log10_pvalue[(truth == 0) & ~np.isnan(estimates.log10_pvalue)]
        self.scores[null, number] = truth_scores(calls, truth) | {
            "false_calls": float((calls.called & (truth == 0)).sum()),
            "null_positive_rate": float((unchanged < 0.05).mean()) if len(unchanged) else np.nan,
        }
        histogram = np.histogram(np.minimum(unchanged, 1), PVALUE_BINS, (0, 1))[0]
        self.null_pvalues[null] = self.null_pvalues.get(null, 0) + histogram

    def values(self, score: str, *nulls: Null) -> Floats:
        return np.array([scores[score] for (null, _), scores in self.scores.items() if null in nulls])

    def worst_null(self, nulls: tuple[Null, ...]) -> Null:
        """Each null is blind to something, so the worst verdict speaks, and then the highest FDP."""

        def severity(null: Null) -> tuple[bool, int, float]:
            fdp = self.values("fdp", null)
            rank = ("pass", "undetermined", "fail").index(self.verdict((null,)))
            return len(fdp) > 0, rank, float(np.nan_to_num(mean_interval(fdp)[0], nan=-1))

        return max(nulls, key=severity)

    def verdict(self, nulls: tuple[Null, ...]) -> Verdict:
        """Pass: the upper bound is within the limit under every null. Fail: any lower bound is above it."""
        samples = [self.values("fdp", null) for null in nulls]
        bounds = [mean_interval(values)[1:] for values in samples if len(values) >= LEAST_TRIALS]
        if any(low > FDP_LIMIT for low, _ in bounds):
            return "fail"
        if len(bounds) == len(nulls) and all(high <= FDP_LIMIT for _, high in bounds):
            return "pass"
        return "undetermined"
