"""The tasks that run workflows on one part of a study, and the audition."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from scverdict import catalog
from scverdict.catalog import Workflow
from scverdict.core.kernel import use_threads
from scverdict.errors import Skip
from scverdict.options import Options
from scverdict.pipeline.preparing import load_comparisons, load_prepared
from scverdict.pipeline.task import MORE_MEMORY, OUT, Receipt, Task, load, numbered
from scverdict.run.execute import Shared, run_shared, run_workflow
from scverdict.run.outcome import Outcome, Settings
from scverdict.run.plan import Branch, branches
from scverdict.run.samples import fit_samples
from scverdict.study.comparisons import Comparisons
from scverdict.study.study import Study

AUDITION_FILE = "audition.pickle"


@dataclass(frozen=True)
class Done:
    """One workflow's outcomes, by their position in `Study.outlines`."""

    outcomes: dict[int, Outcome]

    @property
    def status(self) -> str:
        return "failed" if any(one.status == "failed" for one in self.outcomes.values()) else "ok"


def compute_shared(task: Task) -> Receipt:
    """Compute a correction, observation weights, or a test in each batch."""
    (branch,) = branches(catalog.select(task.job["workflows"]))
    settings = load_prepared().settings(Options.parse(task.job["options"]), task.memory)
    comparisons, failed = load_comparisons(), False
    with use_threads(task.threads):
        for model in task.job["models"]:
            for index in comparisons.study.outlines_of[model]:
                compute = partial(_shared, comparisons, index, branch, settings)
                failed |= task.keep(OUT / f"{index}.pickle", compute, partial(Shared, None, "failed"))
    return {"failed": failed}


def _shared(comparisons: Comparisons, index: int, branch: Branch, settings: Settings) -> Shared:
    try:
        return run_shared(comparisons[index], branch, settings)
    except Skip as reason:
        return Shared(None, "skipped", str(reason))


def finish_workflows(task: Task) -> Receipt:
    """Run the last step of each workflow."""
    prepared, rows = load_prepared(), catalog.select(task.job["workflows"])
    study, settings = prepared.study, prepared.settings(Options.parse(task.job["options"]), task.memory)
    comparisons = None if all(row.on_samples for row in rows) else load_comparisons()
    shared_files, failed = dict(numbered(Path("shared"))), False
    with use_threads(task.threads):
        for model in task.job["models"]:
            indices = study.outlines_of[model]
            for number, row in enumerate(rows):
                if row.on_samples:
                    work = [(indices, partial(_on_samples, study, model, row, settings))]
                else:
                    assert comparisons is not None
                    on_cells = partial(_on_cells, comparisons, row, settings)
                    work = [([index], partial(on_cells, index, shared_files.get(index))) for index in indices]
                for own, compute in work:
                    failed |= task.keep(
                        OUT / f"{own[0]}.{number}.pickle", compute, partial(_failure, own, row)
                    )
    working, dying = set(), set()
    for outcome in (one for _, path in numbered(OUT) for one in load(path).outcomes.values()):
        if outcome.status == "ok":
            working.add(outcome.workflow.name)
        elif outcome.reason.endswith(MORE_MEMORY):  # it would take the audition of all the others with it
            dying.add(outcome.workflow.name)
    return {"failed": failed, "working": sorted(working), "dying": sorted(dying)}


def _on_samples(study: Study, model: int, row: Workflow, settings: Settings) -> Done:
    outcomes = fit_samples(study.inquiry(study.cell_types[model]), row, settings)
    return Done(dict(zip(study.outlines_of[model], outcomes, strict=True)))


def _on_cells(
    comparisons: Comparisons, row: Workflow, settings: Settings, index: int, shared: Path | None
) -> Done:
    try:
        comparison = comparisons[index]
    except Skip as reason:
        return Done({index: Outcome(row, None, "skipped", str(reason))})
    return Done({index: run_workflow(comparison, row, load(shared) if shared else Shared(), settings)})


def _failure(indices: list[int], row: Workflow, reason: str) -> Done:
    return Done(dict.fromkeys(indices, Outcome(row, None, "failed", reason)))


def audition_workflows(task: Task) -> Receipt:
    """Audition the workflows that gave a result."""
    from scverdict.verdict.audition import Audition, audition

    prepared, rows = load_prepared(), catalog.select(task.job["workflows"])
    study, settings = prepared.study, prepared.settings(Options.parse(task.job["options"]), task.memory)

    def compute() -> Audition:
        return audition(study, load_comparisons(), rows, settings)

    with use_threads(task.threads):
        task.keep(OUT / AUDITION_FILE, compute, partial(Audition.broken, study))
    return {"failed": bool(load(OUT / AUDITION_FILE).crashes)}
