"""Whether this installation and this machine can run a step."""

from importlib.util import find_spec

import psutil

from scverdict.catalog import Step
from scverdict.errors import NeedsMemory, Skip


def check_installed(step: Step, engine: str) -> None:
    if step.needs and find_spec(step.needs[0]) is None:
        raise Skip(f"{step.name} needs the module {step.needs[0]!r}: install the extra {step.needs[1]!r}")
    if engine == "r" and step.r_function:
        from scverdict.engines.session import missing_packages

        if missing := missing_packages(step.r_packages):
            raise Skip(f"{step.name} under --engine r needs the R package {', '.join(missing)}")


def check_memory(step: Step, shape: tuple[int, int], allowed: int | None) -> None:
    """`allowed` is the task's allocation in bytes, where a scheduler has made one."""
    needed = step.dense_bytes * shape[0] * shape[1]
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
