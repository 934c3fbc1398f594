"""Trying the workflows on one comparison's own data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.catalog import Workflow
from scverdict.core.fixed_design import REFERENCE, TARGET
from scverdict.core.kernel import map_in_parallel
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.run.execute import run_workflows
from scverdict.run.outcome import Outcome, Settings
from scverdict.study.comparison import Comparison
from scverdict.verdict.fragility import Fragility, check_fragility
from scverdict.verdict.power import Noise, mixed_fit, noise_of
from scverdict.verdict.profile import Profile, profile_of
from scverdict.verdict.scorecard import LEAST_TRIALS, Scorecard, Verdict
from scverdict.verdict.trials import MOST_TRIALS, Null, Trials

#: Four donors seen in both conditions give 7, and three against three give 9.
LEAST_RELABELLINGS = 6
#: Trials per null after each round. Only the workflows that are still undetermined go on to the next.
_ROUNDS = (8, 16, MOST_TRIALS)
#: With samples, shuffling cells decides nothing: it only tells miscalibration from pseudoreplication.
_SIDE_TRIALS = 2
#: Each holds its own copy of the counts. Further threads go to their kernels.
TRIALS_AT_ONCE = 4


@dataclass(frozen=True)
class Audition:
    profile: Profile | None
    #: The nulls that verdicts and scores rest on.
    nulls: tuple[Null, ...] = ()
    #: Why no workflow can be judged here, if so.
    obstacle: str = ""
    cards: dict[str, Scorecard] = field(default_factory=dict)
    fragility: Fragility | None = None
    noise: Noise | None = None
    gene_rows: Ints = field(default_factory=lambda: np.empty(0, int))

    def verdict(self, workflow: str) -> Verdict:
        if self.obstacle or workflow not in self.cards:
            return "undetermined"
        return self.cards[workflow].verdict(self.nulls)


def audition(
    comparison: Comparison,
    workflows: Sequence[Workflow],
    settings: Settings,
    starting: Callable[[str], None] = lambda description: None,
) -> Audition:
    """Trials always use the native code, whichever engine gives the genes."""
    starting(f"{comparison.cell_type}: audition")
    profile = profile_of(comparison)
    try:
        fit = mixed_fit(comparison)
    except Skip as reason:
        return Audition(profile, obstacle=f"the noise between samples could not be measured, as {reason}")
    trials = Trials(comparison, fit, settings.recipe)
    nulls: tuple[Null, ...] = ("shuffled",)
    obstacle = "without replicates, the trials cannot show whether the genes would hold in another sample"
    if comparison.design.kind != "cells":
        nulls, obstacle = ("relabelled", "redrawn"), ""
        if len(trials.relabellings) < LEAST_RELABELLINGS:
            nulls, obstacle = ("redrawn",), _too_few(comparison, len(trials.relabellings))

    cards = {row.name: Scorecard() for row in workflows}
    rows, done = list(workflows), 0
    if "shuffled" not in nulls:
        _score(trials, "shuffled", range(_SIDE_TRIALS), rows, cards, settings.recipe)
    for total in _ROUNDS[:1] if obstacle else _ROUNDS:
        for null in nulls:
            rows_open = [row for row in rows if cards[row.name].verdict((null,)) == "undetermined"]
            _score(trials, null, range(done, total), rows_open, cards, settings.recipe)
        done = total
        rows = [row for row in rows if _still_open(cards[row.name], nulls)]
    return Audition(
        profile,
        nulls,
        obstacle,
        cards,
        check_fragility(comparison, fit),
        noise_of(comparison, fit),
        comparison.gene_rows,
    )


def _still_open(card: Scorecard, nulls: tuple[Null, ...]) -> bool:
    return len(card.scores) >= LEAST_TRIALS and card.verdict(nulls) == "undetermined"


def _score(
    trials: Trials,
    null: Null,
    numbers: range,
    rows: list[Workflow],
    cards: dict[str, Scorecard],
    recipe: Recipe,
) -> None:
    def attempt(number: int) -> list[tuple[Outcome, Floats]]:
        try:
            trial = trials.make(null, number)
        except Skip:
            return []
        return [(outcome, trial.truth) for outcome in run_workflows(trial.comparison, rows, recipe)]

    if not rows:
        return
    at_once = TRIALS_AT_ONCE if all(row.thread_safe for row in rows) else 1
    for number, outcomes in zip(numbers, map_in_parallel(attempt, numbers, at_once), strict=True):
        for outcome, truth in outcomes:
            card = cards[outcome.workflow.name]
            if outcome.estimates:
                card.add(null, number, outcome.estimates, truth)
            else:
                card.problem = f"{outcome.status}: {outcome.reason}"


def _too_few(comparison: Comparison, found: int) -> str:
    design = comparison.design
    if design.kind == "paired":
        donors = f"{(np.bincount(design.donor) > 1).sum()} paired donors"
    elif design.side is None:
        donors = f"{len(design.tested)} donors"
    else:
        donors = f"{(design.side == TARGET).sum()} donors against {(design.side == REFERENCE).sum()}"
    return (
        f"{donors} are too few to judge: their labels can be shuffled in only {found} other "
        f"way{'s' * (found != 1)}, and a verdict needs {LEAST_RELABELLINGS}"
    )
