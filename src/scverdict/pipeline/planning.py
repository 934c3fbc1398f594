"""From the plan of the run to Nextflow's tasks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scverdict import catalog
from scverdict.catalog import Step, Workflow
from scverdict.core.kernel import use_threads
from scverdict.jobs.analysis import workflows_to_analyze
from scverdict.jobs.checking import describe_run
from scverdict.options import Options
from scverdict.pipeline.parts import STUDY_FILE, Part, Prepared, comparisons_in
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import Receipt, Task, load, task_name
from scverdict.run.plan import branches
from scverdict.verdict.audition import TRIALS_AT_ONCE

_BYTES_PER_RESULT_ROW = 600
#: A trial holds only some of the genes.
_MOST_BYTES_PER_TRIAL = 700_000_000


def check_and_plan(task: Task) -> Receipt:
    """Show what would be fitted, dropped and skipped, and list the tasks."""
    options, folder = Options.parse(task.job["options"]), Path("prepared")
    prepared: Prepared = load(folder / STUDY_FILE)
    study = prepared.study
    workflows = workflows_to_analyze(options)
    unnamed = replace(options, workflow=(catalog.DEFAULT,) if options.workflow else (), use=None)
    defaults = workflows_to_analyze(unnamed)
    job = {"code": task.job["code"], "recipe": options.recipe, "engine": options.engine}
    comparisons = (comparison for _, comparison in comparisons_in(*folder.glob("part-*")))
    rows = len(study.genes) * len(study.outlines) * len(workflows)
    with staged(task.job["sources"]), use_threads(task.threads):
        description = describe_run(study, comparisons, options)
    return {
        "say": description,
        "steps": [step for part in prepared.parts for step in plan_part(part, workflows, defaults, job)],
        "report": {"bytes": rows * _BYTES_PER_RESULT_ROW, "cpus": 1},
    }


def plan_part(
    part: Part, workflows: Sequence[Workflow], defaults: Sequence[Workflow], job: dict[str, Any]
) -> list[dict[str, Any]]:
    """The defaults, which share no step, travel together; any other workflow or shared step is one task.

    No test's description depends on which others there are, so adding a workflow leaves them cached.
    """

    def step(process: str, name: str, rows: Sequence[Workflow], steps: list[Step], after: str = "") -> Any:
        meta: dict[str, Any] = {"id": f"{part.name} {task_name(name)}", "part": part.name}
        meta |= {"process": process, "after": after}
        meta |= part.needs(max(step.bytes_per_entry(job["engine"]) for step in steps))
        meta["gpu"] = not after and any(step.uses_gpu for step in steps)
        return {"meta": meta, "job": job | {"workflows": [row.name for row in rows]}}

    def running(process: str, name: str, rows: Sequence[Workflow], after: str = "") -> Any:
        return step(process, name, rows, [step for row in rows for step in row.steps], after)

    shared, tests = [], [running("TEST", "defaults", defaults)]
    for number, branch in enumerate(branches(catalog.all_workflows().values())):
        rows = [row for row in branch.workflows if row in workflows and row not in defaults]
        after = ""
        if rows and branch.step:
            process = "CORRECT" if branch.shares == "correction" else "TEST_BATCHES"
            shared.append(step(process, f"{branch.step.name}.{number}", branch.workflows[:1], [branch.step]))
            after = shared[-1]["meta"]["id"]
        tests += [running("COMBINE" if row.combination else "TEST", row.name, [row], after) for row in rows]
    audition = running("AUDITION", "audition", workflows)
    audition["meta"]["tests"] = len(tests)
    audition["meta"]["bytes"] += (TRIALS_AT_ONCE - 1) * min(part.needs()["bytes"], _MOST_BYTES_PER_TRIAL)
    return [*shared, *tests, audition]
