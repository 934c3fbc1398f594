"""Whether the installation, the batches and the memory allow a workflow to run."""

from importlib.util import find_spec

import psutil

from scverdict.catalog import Step, Workflow
from scverdict.core.observations import Observations
from scverdict.errors import NeedsMemory, Skip
from scverdict.run.observe import batches_with_both_groups


def check_installed(step: Step, engine: str) -> None:
    if step.needs and find_spec(step.needs[0]) is None:
        raise Skip(f"{step.name} needs the module {step.needs[0]!r}: install the extra {step.needs[1]!r}")
    if engine == "r" and step.r_function:
        from scverdict.engines.session import missing_packages

        if missing := missing_packages(step.r_packages):
            raise Skip(f"{step.name} under --engine r needs the R package {', '.join(missing)}")


def check_batches(workflow: Workflow, cells: Observations) -> None:
    if workflow.combination and (cells.group is None or len(batches_with_both_groups(cells)) < 2):
        raise Skip("a meta-analysis needs two or more batches that hold both conditions")
    if (step := workflow.correction) and step.needs_batches:
        if not cells.batch.any():
            raise Skip(f"{step.name} needs two or more batches")
        if cells.group is not None and not len(batches_with_both_groups(cells)):
            raise Skip(f"no batch holds both conditions, so {step.name} would remove the effect itself")


def check_memory(step: Step, shape: tuple[int, int], engine: str, allowed: int | None) -> None:
    """`allowed` is the task's allocation in bytes, where a scheduler has made one."""
    needed = step.bytes_per_entry(engine) * shape[0] * shape[1]
    if not needed:
        return
    free = (
        psutil.virtual_memory().available if allowed is None else allowed - psutil.Process().memory_info().rss
    )
    if needed > free:
        raise NeedsMemory(
            f"{step.name} needs about {needed / 1e9:.1f} GB for {shape[0]:,} cells × {shape[1]:,} genes, "
            f"and {max(free, 0) / 1e9:.1f} GB are free"
        )
