"""Running workflows on one trial, or on one half of the donors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.catalog import Workflow
from scverdict.core.inquiry import Inquiry
from scverdict.errors import InputError, Skip
from scverdict.run.execute import run_comparison
from scverdict.run.outcome import Outcome, Settings
from scverdict.run.samples import run_on_samples
from scverdict.verdict.cell_trials import CellTrials, cells_of, prepared
from scverdict.verdict.excerpts import Excerpt
from scverdict.verdict.halves import LEAST_DONORS, Donors, confirmation, judged
from scverdict.verdict.scorecard import Null, Score, calls_of
from scverdict.verdict.trials import LEAST_COUNTS, Cast, Trials

Source = Trials | CellTrials


@dataclass(frozen=True)
class Attempt:
    """One workflow in one comparison. Where it gave no result, the outcome says why."""

    outcome: Outcome
    score: Score | None = None
    confirmation: dict[str, float] | None = None


def run_inquiries(inquiries: Sequence[Inquiry], workflow: Workflow, settings: Settings) -> list[Outcome]:
    """Each has one hypothesis. What would stop a real run, such as a lack of unchanged genes, is a skip."""
    try:
        return [outcome for (outcome,) in run_on_samples(inquiries, workflow, settings)]
    except InputError as reason:
        return [Outcome(workflow, None, "skipped", str(reason))] * len(inquiries)


def on_trial(source: Source, null: Null, number: int, workflows: Sequence[Workflow]) -> list[Attempt]:
    """`Skip` if the trial cannot be made."""
    trials = source if isinstance(source, Trials) else source.trials

    def scored(outcome: Outcome, index: int, genes: Ints, truth: Floats) -> Attempt:
        if outcome.estimates is None:
            return Attempt(outcome)
        calls = calls_of(outcome, genes, trials.settings.fdr)
        seen = calls.called | (
            trials.excerpts.gene_totals(trials.study.outlines[index])[genes] >= LEAST_COUNTS
        )
        return Attempt(outcome, Score.of(null, number, index, calls.take(seen), truth[seen]))

    if isinstance(source, CellTrials):
        one = source.make(null, number)
        outcomes = run_comparison(one.comparison, workflows, trials.settings)
        return [scored(outcome, one.index, one.genes, one.truth) for outcome in outcomes]
    trial = source.make(null, number)
    return [
        scored(outcome, index, trial.genes, truth)
        for workflow in workflows
        for outcome, index, truth in zip(
            run_inquiries(trial.inquiries, workflow, trials.settings),
            trial.outlines,
            trial.truths,
            strict=True,
        )
    ]


def on_halves(source: Source, number: int, workflows: Sequence[Workflow]) -> list[Attempt]:
    """On half of the donors, judged by the other half. `Skip` where they are too few."""
    trials = source if isinstance(source, Trials) else source.trials
    cast = source.cast(rng := trials.random(None, number))
    donors = Donors(trials.excerpts, np.where(cast.kept, trials.excerpts.groups(cast.question), -1))
    if donors.per_group.min() < 2 * LEAST_DONORS or len(cast.question.weights) > 1:
        raise Skip("the donors are too few to halve, or the test has no sign")
    pairs = list(_halved(trials, cast, donors.divided(donors.per_group // 2, rng)))
    if isinstance(source, CellTrials) and pairs:
        cells = cells_of(trials.study, source.cells[cast.outlines[0]], pairs[0][0], trials.settings)
        cells = prepared(cells, cells.counts, trials.settings)
        outcomes = [[one] for one in run_comparison(cells, workflows, trials.settings)]
    else:
        outcomes = [
            run_inquiries([half.inquiry for half, _ in pairs], row, trials.settings) for row in workflows
        ]

    def confirmed(outcome: Outcome, half: Excerpt, judge: Outcome) -> Attempt:
        if outcome.estimates is None:
            return Attempt(outcome)
        counts = confirmation(*(calls_of(one, cast.genes, trials.settings.fdr) for one in (outcome, judge)))
        seen = trials.excerpts.gene_totals(trials.study.outlines[half.index]) >= LEAST_COUNTS
        scale = seen.sum() / max(seen[cast.genes].sum(), 1)
        return Attempt(outcome, confirmation={name: count * scale for name, count in counts.items()})

    return [confirmed(outcome, *pair) for own in outcomes for outcome, pair in zip(own, pairs, strict=True)]


def _halved(trials: Trials, cast: Cast, halves: tuple[Flags, Flags]) -> Iterator[tuple[Excerpt, Outcome]]:
    """Per cell type that both halves can test: the first half, and the judge's result on the second."""
    for index in cast.outlines:
        with suppress(Skip):
            first, second = (trials.excerpts.of(index, half, cast.genes) for half in halves)
            if (judge := judged(second.inquiry)).estimates:
                yield first.without_unseen_genes(), judge
