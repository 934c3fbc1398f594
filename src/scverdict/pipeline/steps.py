"""The tasks that run workflows on one part of a study."""

from functools import partial
from pathlib import Path

from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.pipeline.parts import comparisons_in
from scverdict.pipeline.task import OUT, Receipt, Task, load, numbered
from scverdict.recipes import RECIPES
from scverdict.run.execute import Shared, run_shared, run_workflow
from scverdict.run.outcome import Outcome, Settings
from scverdict.run.plan import branches


def _settings(task: Task) -> Settings:
    return Settings(RECIPES[task.job["recipe"]], task.job["engine"], task.memory)


def compute_shared(task: Task) -> Receipt:
    """Compute a correction, observation weights, or a test in each batch."""
    (branch,) = branches(catalog.select(task.job["workflows"]))
    failed = False
    with use_threads(task.threads):
        for position, comparison in comparisons_in(Path("part")):
            compute = partial(run_shared, comparison, branch, _settings(task))
            failed |= task.keep(OUT / f"{position}.pickle", compute, partial(Shared, None, "failed"))
    return {"failed": failed}


def finish_workflows(task: Task) -> Receipt:
    """Run the last step of each workflow."""
    shared_files = dict(numbered(Path("shared")))
    failed = False
    with use_threads(task.threads):
        for position, comparison in comparisons_in(Path("part")):
            shared = load(shared_files[position]) if shared_files else Shared()
            for number, row in enumerate(catalog.select(task.job["workflows"])):
                compute = partial(run_workflow, comparison, row, shared, _settings(task))
                failure = partial(Outcome, row, None, "failed")
                failed |= task.keep(OUT / f"{position}.{number}.pickle", compute, failure)
    return {"failed": failed}


def audition_workflows(task: Task) -> Receipt:
    """Audition the workflows that gave a result."""
    from scverdict.verdict.audition import audition

    outcomes = [(position, load(path)) for position, path in numbered(*Path().glob("done/*"))]
    failed = any(outcome.status == "failed" for _, outcome in outcomes)
    with use_threads(task.threads):
        for position, comparison in comparisons_in(Path("part")):
            working = [one.workflow.name for at, one in outcomes if at == position and one.status == "ok"]
            compute = partial(audition, comparison, catalog.select(working), _settings(task))
            failed |= task.keep(OUT / f"{position}.pickle", compute, lambda reason: None)
    return {"failed": failed}
