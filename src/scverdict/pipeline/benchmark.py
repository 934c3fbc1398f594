"""The tasks of a benchmark: plan it, score each scenario, and gather the scores."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from scverdict import catalog
from scverdict.benchmark import plan as planning
from scverdict.benchmark.data_sets import RealData
from scverdict.benchmark.gather import gather
from scverdict.benchmark.job import check_inputs, outside_of, write_benchmark
from scverdict.benchmark.task import Entry, run_task
from scverdict.core.kernel import use_threads
from scverdict.options import Options
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import LOST, OUT, Receipt, Task, load, numbered, task_name
from scverdict.run.outputs import output_folder
from scverdict.run.plan import branches
from scverdict.run.progress import note_line
from scverdict.run.provenance import input_checksums

#: The memory to try first for a scenario, by the size of the suite.
_BYTES = {"quick": 10**9, "full": 8 * 10**9}


@dataclass(frozen=True)
class Scores:
    """Of some workflows on one scenario: a record per replicate."""

    records: list[Entry]

    @property
    def status(self) -> str:
        entries = (entry for record in self.records for entry in record["results"].values())
        return "failed" if any(entry["status"] == "failed" for entry in entries) else "ok"


def plan_scenarios(task: Task) -> Receipt:
    """Check the suite and any real study, and list the scenarios."""
    job = task.job
    options = Options.parse(job["options"])
    with staged(job["sources"]), use_threads(task.threads):
        plan = planning.plan_benchmark(job["suite"], job["options"], job["size"], job["regime"], job["input"])
        check_inputs(plan, options, RealData(job["input"], options.metadata))
    steps = [
        {
            "meta": {
                "id": task_name(one.scenario.name),
                "needs_data": one.scenario.needs_data,
                "bytes": _BYTES[plan.size],
                "cpus": 1,
                "gpu": any(step.uses_gpu for row in catalog.select(one.workflows) for step in row.steps),
            },
            "job": {"code": job["code"], "task": json.dumps(asdict(one))},
        }
        for one in plan.tasks
    ]
    # As text, since Nextflow would reorder a mapping and rewrite its numbers.
    return {"plan": json.dumps(asdict(plan)), "steps": steps, "report": {"bytes": _BYTES["quick"], "cpus": 1}}


def score_scenario(task: Task) -> Receipt:
    """Simulate each replicate of a scenario, run the workflows, and score them."""
    whole = planning.Task.from_dict(json.loads(task.job["task"]))
    real = RealData(task.job.get("input"), task.job.get("metadata"))
    # On the last attempt, a correction that does not fit in memory must not take the others with it.
    apart = [[row.name for row in branch.workflows] for branch in branches(catalog.select(whole.workflows))]
    failed = False
    with staged(task.job.get("sources", [])), use_threads(task.threads):
        for number, names in enumerate(apart if task.last_attempt else [whole.workflows]):
            some = replace(whole, workflows=names)
            compute = partial(_scores, some, real, task.memory)
            failed |= task.keep(OUT / f"{number}.pickle", compute, partial(_failure, some))
    return {"failed": failed}


def _scores(task: planning.Task, real: RealData, memory: int) -> Scores:
    return Scores(run_task(task, real, memory=memory))


def _failure(task: planning.Task, reason: str) -> Scores:
    return Scores(
        [
            {
                "scenario": task.scenario.name,
                "replicate": replicate,
                "about": {"figures": {}, "notes": []},
                "results": {name: {"status": "failed", "reason": reason} for name in task.workflows},
            }
            for replicate in range(1, task.scenario.replicates + 1)
        ]
    )


def report_benchmark(task: Task) -> Receipt:
    """Gather the scores, and write the tables and the report."""
    plan, options = planning.Plan.from_dict(json.loads(task.job["plan"])), Options.parse(task.job["options"])
    lost = (record for one in plan.tasks for record in _failure(one, LOST).records)
    records = {(record["scenario"], record["replicate"]): record for record in lost}
    for _, path in numbered(*Path().glob("done/*")):
        for found in load(path).records:
            record = records[found["scenario"], found["replicate"]]
            record["results"] |= found["results"]
            if found["about"]["figures"]:
                record["about"] = found["about"]
    with staged(task.job["sources"]), use_threads(task.threads), output_folder(OUT) as scratch:
        benchmark = gather(plan, records.values(), outside_of(plan, options))
        write_benchmark(benchmark, input_checksums(None, options), scratch)
    return {"failed": benchmark.failed, "say": "\n".join(map(note_line, benchmark.notes))}
