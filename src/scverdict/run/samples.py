"""Running a workflow that needs no cells on each cell type's samples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from scverdict.catalog import Workflow
from scverdict.core.inquiry import Inquiry
from scverdict.errors import InputError
from scverdict.run.outcome import Outcome, Settings, attempt
from scverdict.run.sums import run_on_sums


def run_on_samples(
    inquiries: Iterable[Inquiry], workflow: Workflow, settings: Settings
) -> list[list[Outcome]]:
    """Per cell type and hypothesis, for a workflow that is `on_samples`."""
    names, outcomes = [], []
    for inquiry in inquiries:
        names += [hypothesis.name for hypothesis in inquiry.hypotheses]
        outcomes.append(fit_samples(inquiry, workflow, settings))
    finished = iter(concluded([outcome for own in outcomes for outcome in own], names, settings))
    return [[next(finished) for _ in own] for own in outcomes]


def fit_samples(inquiry: Inquiry, workflow: Workflow, settings: Settings) -> list[Outcome]:
    """Per hypothesis, from one cell type alone. Mixed's have no estimates until they are `concluded`."""
    if workflow.input == "sums":
        return run_on_sums(inquiry, workflow, settings)

    def fit_and_estimate() -> list[Outcome]:
        fit = workflow.test.load()(inquiry.summary, inquiry.design)
        return [
            Outcome(workflow, None, gene_rows=effect.gene_rows, fit=fit, effect=effect)
            for effect in fit.estimate(inquiry.hypotheses)
        ]

    outcomes, status, reason, seconds = attempt(fit_and_estimate, settings)
    if status != "ok":
        return [Outcome(workflow, None, status, reason)] * len(inquiry.hypotheses)
    return [replace(outcome, cpu_seconds=seconds / len(outcomes)) for outcome in outcomes]


def concluded(outcomes: Sequence[Outcome], names: Sequence[str], settings: Settings) -> list[Outcome]:
    """One workflow's outcomes in all cell types, given each one's hypothesis, all with their estimates."""
    alike: dict[str, list[int]] = {}
    for position, (name, outcome) in enumerate(zip(names, outcomes, strict=True)):
        if outcome.effect is not None:
            alike.setdefault(name, []).append(position)
    finished = list(outcomes)
    for positions in alike.values():
        for position, outcome in zip(
            positions, _together([outcomes[k] for k in positions], settings), strict=True
        ):
            finished[position] = outcome
    return finished


def _together(outcomes: list[Outcome], settings: Settings) -> list[Outcome]:
    from scverdict.mixed import conclude

    effects = [outcome.effect for outcome in outcomes if outcome.effect is not None]
    estimates, status, reason, seconds = attempt(
        lambda: conclude(effects, settings.min_log2fc, settings.share, settings.reference),
        settings,
        (InputError,),
    )
    if status != "ok":
        return [Outcome(outcome.workflow, None, status, reason) for outcome in outcomes]
    return [
        replace(outcome, estimates=own, cpu_seconds=outcome.cpu_seconds + seconds / len(outcomes))
        for outcome, own in zip(outcomes, estimates, strict=True)
    ]
