"""Trying the workflows on the study's own data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from scverdict.catalog import Workflow
from scverdict.core.kernel import map_in_parallel
from scverdict.errors import NeedsMemory, Skip
from scverdict.run.outcome import Settings, log
from scverdict.study.comparison import Comparison
from scverdict.study.comparisons import Comparisons
from scverdict.study.study import Study
from scverdict.verdict.attempts import Attempt, Source, on_halves, on_trial
from scverdict.verdict.cell_trials import CellTrials, draw_cells
from scverdict.verdict.profile import Profile, profile_of
from scverdict.verdict.scorecard import Judgement, Null, Scorecard, limits
from scverdict.verdict.trials import Trials, obstacle_in, plan_trials

#: Trials after each round. Only the workflows that are still undetermined go on to the next. With no false
#: call at all, a pass takes 16.
ROUNDS = (8, 18, 24, 32, 44, 60, 80)
#: With samples, shuffling cells decides nothing: it only tells miscalibration from pseudoreplication.
_SIDE_TRIALS = 2
_HALVINGS = 4
#: Each holds its own copy of the counts. Further threads go to their kernels.
TRIALS_AT_ONCE = 4


@dataclass(frozen=True)
class Hearing:
    """Of one family of comparisons, which are judged together."""

    outlines: list[int]
    #: By outline, why no workflow can be judged there. All have a reason, or none.
    obstacles: dict[int, str] = field(default_factory=dict)
    cards: dict[str, Scorecard] = field(default_factory=dict)
    #: Why the hearing itself broke off.
    crashed: str = ""

    @cached_property
    def overall(self) -> dict[str, Judgement]:
        return {name: card.judge() for name, card in self.cards.items()}


@dataclass(frozen=True)
class Audition:
    hearings: list[Hearing]
    #: By outline, of those whose cells were drawn.
    profiles: dict[int, Profile] = field(default_factory=dict)

    @classmethod
    def broken(cls, study: Study, cause: str) -> "Audition":
        return cls([Hearing(list(range(len(study.outlines))), crashed=cause)])

    @cached_property
    def hearing_of(self) -> dict[int, Hearing]:
        return {index: hearing for hearing in self.hearings for index in hearing.outlines}

    @property
    def crashes(self) -> list[tuple[str, str]]:
        """The workflow, or "" for the audition itself, and the cause."""
        found = [("", hearing.crashed) for hearing in self.hearings]
        found += [(name, card.crashed) for hearing in self.hearings for name, card in hearing.cards.items()]
        return [crash for crash in dict.fromkeys(found) if crash[1]]


def audition(
    study: Study,
    comparisons: Comparisons | None,
    workflows: Sequence[Workflow],
    settings: Settings,
    starting: Callable[[str], None] = lambda description: None,
) -> Audition:
    """Without `comparisons`, no workflow is tried on cells. Trials always use the native code."""
    starting("audition")
    hearings, profiles = [], {}
    try:
        for trials in plan_trials(study, replace(settings, engine="native")):
            cells = {} if comparisons is None else draw_cells(trials, comparisons)
            hearings.append(_hear(trials, cells, workflows))
            profiles.update({index: profile_of(one) for index, one in cells.items()})
        return Audition(hearings, profiles)
    except Exception as error:  # the results are not lost with it
        if settings.memory is not None and isinstance(error, NeedsMemory | MemoryError):
            raise
        log.debug("The audition failed", exc_info=True)
        return Audition.broken(study, f"{type(error).__name__}: {error}")


def _hear(trials: Trials, cells: Mapping[int, Comparison], workflows: Sequence[Workflow]) -> Hearing:
    study, obstacles = trials.study, {}
    for index in trials.outlines if trials.obstacle else ():
        outline = study.outlines[index]
        obstacles[index] = obstacle_in(study, outline, trials.excerpts.questions[outline.contrast])
    exploratory = study.outlines[trials.outlines[0]].design.cells_are_replicates
    on_samples = [row for row in workflows if row.on_samples and not exploratory]
    cards = _try(trials, ("redrawn",) if obstacles else ("relabelled", "redrawn"), on_samples, trials)
    if cells:
        source, on_cells = CellTrials(trials, cells), [row for row in workflows if row not in on_samples]
        cards |= _try(source, ("shuffled",) if exploratory else ("relabelled",), on_cells, trials)
        if not exploratory:
            sides = [partial(on_trial, source, "shuffled", number) for number in range(_SIDE_TRIALS)]
            _record(sides, on_cells, cards)
    return Hearing(trials.outlines, obstacles, cards)


def _try(
    source: Source, nulls: tuple[Null, ...], workflows: Sequence[Workflow], trials: Trials
) -> dict[str, Scorecard]:
    cards = {row.name: Scorecard(trials.settings.fdr, nulls) for row in workflows}
    rows, done = list(workflows), 0
    for total in ROUNDS[:1] if trials.obstacle else ROUNDS:
        numbers = range(done // len(nulls), total // len(nulls))
        _record([partial(on_trial, source, null, k) for k in numbers for null in nulls], rows, cards)
        rows, done = [row for row in rows if _still_open(cards[row.name], total)], total
    if not trials.obstacle:
        _record([partial(on_halves, source, number) for number in range(_HALVINGS)], workflows, cards)
    return cards


def _still_open(card: Scorecard, done: int) -> bool:
    """One that has been over the limit for long will neither pass, nor be shown to fail, soon."""
    judgement = card.judge()
    hopeless = done >= ROUNDS[3] and judgement.evidence.mean > 1.25 * limits(card.fdr)[0]
    return bool(card.scores) and judgement.verdict == "undetermined" and not hopeless


def _record(
    tasks: Sequence[Callable[[Sequence[Workflow]], list[Attempt]]],
    workflows: Sequence[Workflow],
    cards: dict[str, Scorecard],
) -> None:
    def run(task: Callable[[Sequence[Workflow]], list[Attempt]]) -> Iterable[Attempt]:
        try:
            return [
                replace(one, outcome=replace(one.outcome, fit=None, effect=None)) for one in task(workflows)
            ]
        except Skip:
            return []

    at_once = TRIALS_AT_ONCE if all(row.thread_safe for row in workflows) else 1
    for attempts in map_in_parallel(run, tasks if workflows else (), at_once):
        for attempt in attempts:
            card, outcome = cards[attempt.outcome.workflow.name], attempt.outcome
            card.scores += filter(None, [attempt.score])
            card.halves += filter(None, [attempt.confirmation])
            if outcome.status == "failed":
                card.crashed = card.crashed or outcome.reason
            elif outcome.status == "skipped":
                card.skipped = outcome.reason
