"""Running workflows on a whole study, one cell type at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from scverdict.catalog import Workflow
from scverdict.errors import Skip
from scverdict.run.execute import run_comparison
from scverdict.run.outcome import ONLY_AUDITIONED, Outcome, Settings
from scverdict.run.results import Results
from scverdict.run.samples import concluded, fit_samples
from scverdict.study.comparisons import Comparisons
from scverdict.study.study import Study

Starting = Callable[[str], None]


def run_study(
    study: Study,
    comparisons: Comparisons,
    workflows: Sequence[Workflow],
    settings: Settings,
    starting: Starting = lambda description: None,
    keep_fits: bool = True,
    spared: Sequence[Workflow] = (),
) -> Results:
    """`starting` hears of each workflow as it begins on a comparison. The `spared` ones are not run."""
    on_samples = [row for row in workflows if row.on_samples]
    outcomes = run_samples(study, on_samples, settings, starting, keep_fits)
    if on_cells := [row for row in workflows if not row.on_samples and row not in spared]:
        for index, own in enumerate(outcomes):
            own += run_cells(comparisons, index, on_cells, settings, starting)
    return finished(study, outcomes, workflows, settings, spared)


def run_samples(
    study: Study,
    workflows: Sequence[Workflow],
    settings: Settings,
    starting: Starting = lambda description: None,
    keep_fits: bool = True,
) -> list[list[Outcome]]:
    """Per outline, the outcomes of workflows that need no cells, before Mixed's are concluded."""
    found: list[list[Outcome]] = [[] for _ in study.outlines]
    for cell_type, indices in zip(study.cell_types, study.outlines_of, strict=True) if workflows else ():
        inquiry = study.inquiry(cell_type)
        for row in workflows:
            for _ in indices:
                starting(f"{cell_type.name}: {row.name}")
            for index, outcome in zip(indices, fit_samples(inquiry, row, settings), strict=True):
                found[index].append(outcome if keep_fits else replace(outcome, fit=None))
    return found


def run_cells(
    comparisons: Comparisons,
    index: int,
    workflows: Sequence[Workflow],
    settings: Settings,
    starting: Starting,
) -> Iterator[Outcome]:
    """One outline's outcomes. Its cells are freed before the next outline's are gathered."""
    try:
        comparison = comparisons[index]
    except Skip as reason:
        yield from (Outcome(row, None, "skipped", str(reason)) for row in workflows)
    else:
        yield from run_comparison(comparison, workflows, settings, starting)


def finished(
    study: Study,
    outcomes: Sequence[Sequence[Outcome]],
    workflows: Sequence[Workflow],
    settings: Settings,
    spared: Sequence[Workflow] = (),
) -> Results:
    """From each outline's outcomes, in any order. Of two for one workflow, the later counts."""
    skips = [Outcome(row, None, "skipped", ONLY_AUDITIONED) for row in spared]
    by_name = [{outcome.workflow.name: outcome for outcome in (*own, *skips)} for own in outcomes]
    names = [outline.contrast for outline in study.outlines]
    columns = [concluded([own[row.name] for own in by_name], names, settings) for row in workflows]
    return Results(study, [list(own) for own in zip(*columns, strict=True)], settings)
