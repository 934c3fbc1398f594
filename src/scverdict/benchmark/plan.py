"""The plan of a benchmark: independent tasks, one per scenario, as plain data that JSON can hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from scverdict import catalog
from scverdict.benchmark.data_sets import RealData
from scverdict.benchmark.suite import STUDY_OPTIONS, Scenario, Suite, read_suite
from scverdict.catalog.workflows import BUILT_IN
from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options, flag
from scverdict.run.provenance import checksums


@dataclass(frozen=True)
class Task:
    scenario: Scenario
    workflows: list[str]
    recipe: str
    engine: str
    seed: int
    #: Checksums of the real data that it reads.
    inputs: list[dict[str, str]]
    #: The first replicate also keeps its per-gene results and a map of its cells.
    detailed: bool

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Task":
        """The inverse of `dataclasses.asdict`."""
        return cls(**{**content, "scenario": Scenario(**content["scenario"])})


@dataclass(frozen=True)
class Plan:
    suite: str
    description: str
    size: str
    tasks: list[Task]
    #: The regimes that need `--data`, where none was given.
    left_out: list[str]

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Plan":
        """The inverse of `dataclasses.asdict`."""
        return cls(**{**content, "tasks": [Task.from_dict(task) for task in content["tasks"]]})


def stated(given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user did give, checked; the others are the suite's to decide."""
    given = {
        name: value for name, value in given.items() if value is not False and value not in (None, (), [])
    }
    options = Options.parse(given)
    if options.use:
        raise InputError("A benchmark takes no --use; name its workflows with --workflow.")
    return {name: getattr(options, name) for name in given}


def with_study(scenario: Scenario, given: Mapping[str, Any]) -> Scenario:
    """The user's description of `--data` goes over the suite's."""
    own = {name: given[name] for name in STUDY_OPTIONS if name in given}
    return replace(scenario, study=scenario.study | own) if scenario.needs_data else scenario


def _workflows(suite: Suite, named: Iterable[str]) -> list[str]:
    """Unless the user names the workflows, installed plug-ins join those of the suite."""
    if named:
        return [row.name for row in catalog.select(named)]
    plug_ins = [name for name, row in catalog.all_workflows().items() if row not in BUILT_IN]
    unwanted = catalog.select(suite.without)
    return [row.name for row in catalog.select([*suite.workflows, *plug_ins]) if row not in unwanted]


def _chosen(scenarios: list[Scenario], patterns: list[str], size: str) -> list[Scenario]:
    def matches(scenario: Scenario, pattern: str) -> bool:
        return fnmatchcase(scenario.regime, pattern) or fnmatchcase(scenario.name, pattern)

    for pattern in patterns:
        if not any(matches(one, pattern) for one in scenarios):
            raise unknown(f"regime of the {size} size named", pattern, [one.regime for one in scenarios])
    return [one for one in scenarios if not patterns or any(matches(one, pattern) for pattern in patterns)]


def plan_benchmark(
    suite: str | Path,
    given: Mapping[str, Any],
    size: str = "quick",
    regimes: Iterable[str] = (),
    data: str | Path | None = None,
) -> Plan:
    """`given` holds options as `Options.parse` takes them. `regimes` are names or patterns to keep."""
    given, content = stated(given), read_suite(suite, size)
    wanted = list(regimes)
    scenarios = [with_study(one, given) for one in _chosen(content.scenarios, wanted, size)]
    on_data = list(dict.fromkeys(one.regime for one in scenarios if one.needs_data))
    if data is not None and not on_data:
        raise InputError(
            f"None of these regimes of {content.name} starts from a real study, so --data has no use."
        )
    if data is None:
        for name in given.keys() - {"recipe", "seed", "workflow", "engine", "threads"}:
            raise InputError(f"{flag(name)} is about a real study: name one with --data, or leave it out.")
        scenarios = [one for one in scenarios if not one.needs_data]
        if not scenarios or set(wanted).intersection(on_data):
            raise InputError(f"{listing(on_data)} of {content.name} needs --data. {content.description}")
    if not (workflows := _workflows(content, given.get("workflow", ()))):
        raise InputError(f"The suite {content.name} leaves no workflow to run.")

    real = RealData(data, given.get("metadata"))
    inputs: dict[tuple[Path, ...], list[dict[str, str]]] = {}
    tasks: list[Task] = []
    for scenario in scenarios:
        if (files := tuple(real.files(scenario))) not in inputs:
            inputs[files] = checksums(files)
        first = not tasks or tasks[-1].scenario.regime != scenario.regime
        recipe, engine = given.get("recipe", content.recipe), given.get("engine", "native")
        tasks.append(Task(scenario, workflows, recipe, engine, given.get("seed", 0), inputs[files], first))
    return Plan(content.name, content.description, size, tasks, on_data if data is None else [])
