"""From the plan of the run to Nextflow's tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scverdict import catalog
from scverdict.catalog import Step, Workflow
from scverdict.core.kernel import use_threads
from scverdict.jobs.analysis import only_auditioned, workflows_to_analyze
from scverdict.jobs.checking import describe_run
from scverdict.options import Options
from scverdict.pipeline.preparing import Prepared, load_comparisons, load_prepared
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import Receipt, Task, task_name
from scverdict.run.plan import branches
from scverdict.study.study import Study

#: A task takes seconds to start, so small models share a part, up to these totals.
_PART_NONZEROS, _PART_GENES = 5_000_000, 40_000
#: The counts and a normalised copy of them; a model's tables of samples × genes; what is kept of its fit.
_BYTES_PER_NONZERO, _BYTES_PER_SUM, _BYTES_PER_KEPT_SUM = 24, 100, 24
_BYTES_PER_RESULT, _BYTES_PER_GENE_ROW = 50, 300
_NONZEROS_PER_CORE = 1_000_000
#: Its trials hold only some of the genes.
_AUDITION_BYTES = 350_000_000


@dataclass
class Part:
    """The comparisons of one model, or of several small ones."""

    name: str
    #: Positions in `Study.cell_types`.
    models: list[int] = field(default_factory=list)
    #: Of each comparison: its samples, cells, genes and nonzero counts.
    sizes: list[tuple[int, int, int, int]] = field(default_factory=list)

    def has_room(self, sizes: list[tuple[int, int, int, int]]) -> bool:
        _, _, genes, nonzeros = map(sum, zip(*self.sizes, *sizes, strict=True))
        return genes <= _PART_GENES and nonzeros <= _PART_NONZEROS

    def needs(self, on_cells: bool, dense_bytes: int) -> dict[str, int]:
        """For conf/resources.config, given a step's memory per observation and gene."""
        if not on_cells:
            sums = max(samples * genes for samples, _, genes, _ in self.sizes)
            return {"bytes": (_BYTES_PER_SUM + dense_bytes) * sums, "cpus": 1 + sums // _NONZEROS_PER_CORE}
        memory = max(
            _BYTES_PER_NONZERO * nonzeros + 3 * dense_bytes * cells * genes // 2
            for _, cells, genes, nonzeros in self.sizes
        )
        return {"bytes": memory, "cpus": 1 + sum(size[3] for size in self.sizes) // _NONZEROS_PER_CORE}


def parts_of(study: Study) -> list[Part]:
    cells = study.samples["cells"].to_numpy()
    sizes: list[list[tuple[int, int, int, int]]] = [[] for _ in study.cell_types]
    for outline, nonzeros in zip(study.outlines, study.nonzeros, strict=True):
        rows = outline.rows[outline.compared]
        own = len(outline.rows), int(cells[rows].sum()), len(outline.gene_rows), nonzeros
        sizes[outline.part].append(own)
    parts: list[Part] = []
    for model, its_sizes in enumerate(sizes):
        if not (parts and parts[-1].has_room(its_sizes)):
            parts.append(Part(f"part-{len(parts) + 1}"))
        parts[-1].models.append(model)
        parts[-1].sizes += its_sizes
    return parts


def check_and_plan(task: Task) -> Receipt:
    """Show what would be fitted, dropped and skipped, and list the tasks."""
    options, prepared = Options.parse(task.job["options"]), load_prepared()
    study, workflows = prepared.study, workflows_to_analyze(options)
    unnamed = replace(options, workflow=(catalog.DEFAULT,) if options.workflow else (), use=None)
    with staged(task.job["sources"]), use_threads(task.threads):
        description = describe_run(study, load_comparisons(), options, prepared.settings(options))

    def job(*names: str) -> dict[str, Any]:
        return {"code": task.job["code"], "options": {name: getattr(options, name) for name in names}}

    testing, spared = job("recipe", "engine", "min_log2fc"), only_auditioned(study, options)
    defaults = [row for row in workflows_to_analyze(unnamed) if row not in only_auditioned(study, unnamed)]
    workflows = [row for row in workflows if row not in spared]
    kept = _BYTES_PER_KEPT_SUM * sum(len(one.rows) * len(one.gene_rows) for one in study.cell_types)
    rows = len(study.genes) * len(study.outlines) * (_BYTES_PER_GENE_ROW + len(workflows) * _BYTES_PER_RESULT)
    return {
        "say": description,
        "steps": [
            step
            for part in parts_of(study)
            for step in plan_part(part, workflows, defaults, testing, prepared)
        ],
        "audition": {
            "meta": {"bytes": prepared.bytes + prepared.cell_bytes + _AUDITION_BYTES, "cpus": 2},
            "job": job("recipe", "fdr", "min_log2fc", "no_sharing"),
            "spared": [row.name for row in spared],
        },
        "report": {"bytes": prepared.bytes + kept + rows, "cpus": 1},
    }


def plan_part(
    part: Part,
    workflows: Sequence[Workflow],
    defaults: Sequence[Workflow],
    job: dict[str, Any],
    prepared: Prepared,
) -> Iterator[dict[str, Any]]:
    """The defaults, which share no step, travel together; any other workflow or shared step is one task.

    No test's description depends on which others there are, so adding a workflow leaves them cached.
    """

    def step(process: str, name: str, rows: Sequence[Workflow], steps: list[Step], after: str = "") -> Any:
        on_cells = not all(row.on_samples for row in rows)
        meta: dict[str, Any] = {"id": f"{part.name} {task_name(name)}", "process": process, "after": after}
        meta |= part.needs(on_cells, max(step.bytes_per_entry(job["options"]["engine"]) for step in steps))
        meta["bytes"] += prepared.bytes + prepared.cell_bytes * on_cells
        meta |= {"cells": on_cells, "gpu": not after and any(step.uses_gpu for step in steps)}
        return {"meta": meta, "job": job | {"models": part.models, "workflows": [row.name for row in rows]}}

    def running(process: str, name: str, rows: Sequence[Workflow], after: str = "") -> Any:
        return step(process, name, rows, [step for row in rows for step in row.steps], after)

    yield running("TEST", "defaults", defaults)
    for number, branch in enumerate(branches(catalog.all_workflows().values())):
        rows = [row for row in branch.workflows if row in workflows and row not in defaults]
        after = ""
        if rows and branch.step:
            process = "CORRECT" if branch.shares == "correction" else "TEST_BATCHES"
            shared = step(process, f"{branch.step.name}.{number}", branch.workflows[:1], [branch.step])
            after = shared["meta"]["id"]
            yield shared
        yield from (running("COMBINE" if row.combination else "TEST", row.name, [row], after) for row in rows)
