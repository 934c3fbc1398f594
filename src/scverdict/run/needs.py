"""Whether the installation, the batches and the memory allow a workflow to run."""

from importlib.util import find_spec

import numpy as np
import psutil

from scverdict.catalog import Step, Workflow
from scverdict.core.design import NEITHER
from scverdict.errors import NeedsMemory, Skip
from scverdict.run.observe import batches_with_both_groups
from scverdict.run.outcome import Settings
from scverdict.study.comparison import Comparison


def check_installed(step: Step, engine: str) -> None:
    if step.needs and find_spec(step.needs[0]) is None:
        raise Skip(f"{step.name} needs the module {step.needs[0]!r}: install the extra {step.needs[1]!r}")
    if engine == "r" and step.r_function:
        from scverdict.engines.session import missing_packages

        if missing := missing_packages(step.r_packages):
            raise Skip(f"{step.name} under --engine r needs the R package {', '.join(missing)}")


def check_on_cells(comparison: Comparison, workflow: Workflow, settings: Settings) -> None:
    """`Skip` for any reason that is known before a cell is gathered."""
    for step in workflow.steps:
        check_installed(step, settings.engine)
    if settings.min_log2fc:
        raise Skip("it tests against zero, and cannot take --min-log2fc")
    side = comparison.design.side
    if workflow.input == "cells":
        if not comparison.two_groups:
            raise Skip(
                "it compares two groups of cells, and cannot take a number, an interaction or a sum of levels"
            )
        comparison = comparison.compared
    batch, group = comparison.batch, None if side is None else side[comparison.sample]
    if group is not None and NEITHER in group:
        group = None
    if workflow.input == "sums":
        return
    if workflow.combination and (group is None or len(batches_with_both_groups(batch, group)) < 2):
        raise Skip("a meta-analysis needs two or more batches that hold both conditions")
    if (correction := workflow.correction) and correction.needs_batches:
        if not np.ptp(batch):
            raise Skip(f"{correction.name} needs two or more batches")
        if group is not None and not len(batches_with_both_groups(batch, group)):
            raise Skip(f"no batch holds both conditions, so {correction.name} would remove the effect itself")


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
