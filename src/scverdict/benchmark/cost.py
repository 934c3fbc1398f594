"""Measuring what a workflow costs."""

import ctypes
import platform
from collections.abc import Callable
from functools import cache
from threading import Event, Thread
from typing import TypeVar

import psutil

from scverdict.catalog import Workflow
from scverdict.options import Options
from scverdict.recipes import Recipe
from scverdict.run.execute import run_workflows
from scverdict.simulate.splatter import SplatterSettings, simulate
from scverdict.study.comparison import Comparison
from scverdict.study.prepare import prepare

Result = TypeVar("Result")

_LOOK_EVERY_SECONDS = 0.01
_warm: set[tuple[str, str]] = set()


def megabytes_in_use() -> float:
    """The process's memory, once glibc has given back what was freed; it would hide the next peak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    return psutil.Process().memory_info().rss / 1e6


def with_peak_memory(compute: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    """The result, and the most megabytes that the process held meanwhile."""
    process, finished = psutil.Process(), Event()
    seen = [1e6 * megabytes_in_use()]

    def look() -> None:
        while not finished.wait(_LOOK_EVERY_SECONDS):
            seen[0] = max(seen[0], process.memory_info().rss)

    watcher = Thread(target=look, daemon=True)
    watcher.start()
    try:
        result = compute(*arguments)
    finally:
        finished.set()
        watcher.join()
    return result, max(seen[0], process.memory_info().rss) / 1e6


@cache
def _tiny_comparison() -> Comparison:
    settings = SplatterSettings(genes=800, batch_cells=(30, 30, 30), control_share=0.5, dropout_midpoint=0.0)
    options = Options(condition="group", reference="control", batch="batch", min_cells=1, recipe="paper")
    return prepare(simulate(settings, 0), options)[1][0]


def warm_up(workflows: list[Workflow], recipe: Recipe, engine: str) -> None:
    """Run them once on a tiny study, so that importing and compiling do not count as their time.

    Neural networks train for so long that neither matters.
    """
    cold = [
        row
        for row in workflows
        if (row.name, engine) not in _warm and not any(step.uses_gpu for step in row.steps)
    ]
    if cold:
        run_workflows(_tiny_comparison(), cold, recipe, engine)
        _warm.update((row.name, engine) for row in cold)
