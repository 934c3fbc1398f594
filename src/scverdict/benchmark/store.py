"""Finished work, filed under all that it was made from, so that a later run computes only what is new."""

import hashlib
import json
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scverdict.benchmark.plan import Task
from scverdict.catalog import Workflow
from scverdict.run.provenance import package_digest, r_versions


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def workflow_key(workflow: Workflow, engine: str) -> str:
    """Changes with the row, with the code of its plug-in, and when an extra that it needs is installed."""
    packages = sorted({step.function.partition(":")[0].partition(".")[0] for step in workflow.steps})
    extras = [find_spec(step.needs[0]) for step in workflow.steps if step.needs]
    installed = [spec and spec.origin and Path(spec.origin).stat().st_mtime_ns for spec in extras]
    originals = r_versions([workflow]) if engine == "r" else {}
    return _digest(workflow, list(map(package_digest, packages)), installed, originals)


class Store:
    """One data set's entries: a file of JSON lines that only grows, so a killed run loses one at most."""

    def __init__(self, folder: Path | None, task: Task, replicate: int) -> None:
        scenario = task.scenario
        made_from = scenario.name, scenario.simulator, scenario.settings, scenario.study, scenario.layout
        key = _digest(
            made_from,
            replicate,
            task.recipe,
            task.engine,
            task.seed,
            task.inputs,
            package_digest("scverdict"),
        )
        self._path = folder and folder / f"{key}.jsonl"
        self.entries: dict[str, Any] = {}
        if self._path and self._path.exists():
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):
                    self.entries |= json.loads(line)

    def add(self, key: str, entry: dict[str, Any]) -> None:
        self.entries[key] = entry
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps({key: entry}))
