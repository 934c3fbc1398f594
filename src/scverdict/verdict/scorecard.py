"""One workflow's scores over the trials, and the verdict that they support."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.run.outcome import Outcome
from scverdict.run.results import qvalues
from scverdict.score.truth import Calls, truth_scores
from scverdict.stats.fdr import ALPHA
from scverdict.verdict.bounds import lower_bound, upper_bound

Verdict = Literal["pass", "fail", "undetermined"]
#: "relabelled": the real effects are taken out, and labels are dealt at random. "redrawn": the real labels,
#: with the donors' deviations turned round at random. "shuffled": cells trade samples, which decides nothing.
Null = Literal["relabelled", "redrawn", "shuffled"]
NULLS: tuple[Null, ...] = ("relabelled", "redrawn", "shuffled")
PVALUE_BINS = 20
#: So many trials of one null or one comparison can stand against a pass by their mean alone.
_TELLING_TRIALS = 9


def limits(fdr: float) -> tuple[float, float]:
    """The mean false discovery proportion that a workflow may have, and that which a pass rules out."""
    return round(fdr + 0.05, 9), round(fdr + 0.15, 9)


def calls_of(outcome: Outcome, genes: Ints, fdr: float) -> Calls:
    """Over `genes`, which rise and hold the outcome's own. Every effect of a joint test reads 1."""
    estimates = outcome.estimates
    assert estimates is not None
    numbers = np.full((3, len(genes)), np.nan)
    effect = np.ones(len(estimates.effect)) if np.isnan(estimates.effect).all() else estimates.effect
    called_below_alpha = qvalues(estimates) * (ALPHA / fdr)
    numbers[:, np.searchsorted(genes, outcome.gene_rows)] = effect, estimates.log10_pvalue, called_below_alpha
    return Calls.of(*numbers)


def true_and_false(calls: Calls, truth: Floats) -> tuple[int, int]:
    """A call with the wrong sign is false."""
    true = int((calls.called & (np.sign(calls.effect) * np.sign(truth) > 0)).sum())
    return true, int(calls.called.sum()) - true


@dataclass(frozen=True)
class Score:
    """Of one trial in one comparison."""

    null: Null
    trial: int
    outline: int
    figures: dict[str, float]
    #: A histogram of the p-values of the unchanged genes.
    null_pvalues: Floats

    @classmethod
    def of(cls, null: Null, trial: int, outline: int, calls: Calls, truth: Floats) -> "Score":
        true, false = true_and_false(calls, truth)
        unchanged = 10.0 ** calls.log10_pvalue[(truth == 0) & (calls.log10_pvalue < 0)]
        figures = truth_scores(calls, truth) | {
            "fdp": false / max(true + false, 1),
            "power": true / np.count_nonzero(truth) if truth.any() else np.nan,
            "false_calls": false,
            "null_positive_rate": (unchanged < 0.05).mean() if len(unchanged) else np.nan,
        }
        return cls(null, trial, outline, figures, np.histogram(unchanged, PVALUE_BINS, (0, 1))[0] + 0.0)


def per_trial(scores: list[Score], figure: str) -> dict[tuple[Null, int], float]:
    """The cell types of a trial share its donors, so together they count as one observation."""
    found: dict[tuple[Null, int], list[float]] = {}
    for score in scores:
        if not np.isnan(value := score.figures[figure]):
            found.setdefault((score.null, score.trial), []).append(value)
    return {trial: sum(values) / len(values) for trial, values in found.items()}


@dataclass(frozen=True)
class Evidence:
    """The mean false discovery proportion of some trials, and its one-sided 95% bounds."""

    mean: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, scores: list[Score]) -> "Evidence":
        if not len(values := np.array(list(per_trial(scores, "fdp").values()))):
            return cls(np.nan, np.nan, np.nan, 0)
        return cls(float(values.mean()), lower_bound(values), upper_bound(values), len(values))


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    evidence: Evidence
    #: The null or the outline that the evidence is confined to, where that alone stands against a pass.
    null: Null | None = None
    outline: int | None = None


@dataclass
class Scorecard:
    fdr: float
    #: The nulls that the verdict rests on, which the trials take in turn.
    nulls: tuple[Null, ...]
    scores: list[Score] = field(default_factory=list)
    #: Per comparison and half of the donors, the counts of `halves.confirmation`, scaled to all the genes.
    halves: list[dict[str, float]] = field(default_factory=list)
    #: Why the workflow was skipped in some trial, and why it crashed in one.
    skipped: str = ""
    crashed: str = ""

    def select(self, *nulls: Null, outline: int | None = None) -> list[Score]:
        nulls = nulls or self.nulls
        return [one for one in self.scores if one.null in nulls and outline in (None, one.outline)]

    def judge(self) -> Judgement:
        """Over all comparisons. Each null is blind to something, so one alone can stand against a pass."""
        limit, ceiling = limits(self.fdr)
        pooled = Evidence.of(self.select())
        if self.crashed or pooled.low > limit:
            return Judgement("fail", pooled)
        passes = pooled.mean <= limit and pooled.high < ceiling
        overall = Judgement("pass" if passes else "undetermined", pooled)
        for null in self.nulls:
            overall = self._unless(overall, Judgement("fail", Evidence.of(self.select(null)), null))
        return overall

    def judge_in(self, outline: int, overall: Judgement) -> Judgement:
        """A comparison has the `overall` verdict, unless its own trials speak against it."""
        return self._unless(
            overall, Judgement("fail", Evidence.of(self.select(outline=outline)), None, outline)
        )

    def _unless(self, overall: Judgement, part: Judgement) -> Judgement:
        limit, ceiling = limits(self.fdr)
        if overall.verdict != "fail" and part.evidence.low > limit:
            return part
        if (
            overall.verdict == "pass"
            and part.evidence.trials >= _TELLING_TRIALS
            and part.evidence.mean > ceiling
        ):
            return replace(part, verdict="undetermined")
        return overall
