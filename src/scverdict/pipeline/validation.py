"""The first task: from Nextflow's parameters to a checked description of the run."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from scverdict import catalog
from scverdict.errors import InputError, unknown
from scverdict.gene_collections import COLLECTIONS
from scverdict.options import Options, Stage, declared_options
from scverdict.pipeline.environment import environment_digest
from scverdict.pipeline.parameters import BENCHMARK, RESOURCES, read_parameters
from scverdict.pipeline.staging import staged
from scverdict.pipeline.task import Receipt, Task, task_name
from scverdict.study.read.files import extension, local_path
from scverdict.study.read.formats import BY_EXTENSION, READ_WITH, ZARR_MARKS
from scverdict.study.read.matrix_files import LIST_NAME, MATRIX_NAME
from scverdict.study.read.sample_sheet import is_sample_sheet, sheet_entries

#: For each mode: the names of its files, the parameter that it needs, and those that it has no use for.
_MODES = {
    "analyze": ("scverdict.jobs.analysis:FILES", "input", [*BENCHMARK]),
    "benchmark": ("scverdict.benchmark.gather:FILES", "suite", ["input", "use"]),
    "power": ("scverdict.jobs.planning:FILES", "input", [*BENCHMARK, *declared_options(["test", "analyze"])]),
}
#: All that reading takes in the formats that are streamed.
_STREAMING_BYTES = 1_200_000_000


def validate(task: Task) -> Receipt:
    """Check the parameters, and list the files that a sample sheet names."""
    values = read_parameters(task.job["typed"], task.job["stray"], task.job["parameters"])
    with staged(task.job["sources"]):
        run = describe(values)
        listed = _listed_files(run["input"]) if task.job["sources"] else []
    reads = [_reading(run, name, bool(listed)) for name in listed or filter(None, [run["input"]])]
    formats = {"matrix": MATRIX_NAME, "lists": LIST_NAME, "store": ZARR_MARKS}
    return {"run": run | {"listed": listed, "reads": reads, "formats": formats}}


def _reading(run: Mapping[str, Any], name: str, listed: bool) -> dict[str, Any]:
    """The task that reads one file. Only a table's reading depends on the columns that the options name."""
    kind, options = BY_EXTENSION.get(extension(Path(name))), run["study_options"]
    if kind != "table":
        options = {option: options[option] for option in READ_WITH}
    return {
        "id": task_name(name)[-60:],
        "job": {"code": run["code"], "input": name, "listed": listed, "options": options},
        "files": list(filter(None, [options.get("metadata")])),
        "most_bytes": 2**50 if kind in ("table", "r") else _STREAMING_BYTES,
    }


def describe(values: Mapping[str, Any]) -> dict[str, Any]:
    """The run, with the options and files of each stage apart, so that a task depends only on its own."""
    if (mode := values["mode"]) not in _MODES:
        raise unknown("mode", mode, _MODES)
    writes, needed, unused = _MODES[mode]
    for name in sorted(values.keys() & unused - RESOURCES.keys()):
        raise InputError(f"--{name} has no use with --mode {mode}. --help lists the parameters.")
    if needed not in values:
        raise InputError(f"--mode {mode} needs --{needed}. --help lists the parameters.")
    options = Options.parse({name: values[name] for name in values.keys() & declared_options().keys()})
    catalog.select([*options.workflow, *filter(None, [options.use])])
    given = {name: value for name, value in asdict(options).items() if name in values.keys() - RESOURCES}
    return {
        "code": environment_digest(options.engine),
        "input": values.get("input", values.get("data")),
        "options": given,
        "study_options": {name: getattr(options, name) for name in declared_options(["study"])},
        "study_files": _files(given, "study"),
        "evaluation_files": _files(given, "analyze"),
        "outdir": values["outdir"],
        "writes": resolve_name(writes),
        **{name: values.get(name, about.get("default")) for name, about in BENCHMARK.items()},
    }


def _files(given: Mapping[str, Any], stage: Stage) -> list[str]:
    declared = declared_options([stage])
    files = {
        name: given[name] for name, about in declared.items() if about["kind"] == "file" and name in given
    }
    # The tasks fetch a public collection themselves.
    return [file for name, file in files.items() if name != "gene_sets" or file.casefold() not in COLLECTIONS]


def _listed_files(table: str) -> list[str]:
    path = local_path(table)
    if BY_EXTENSION.get(extension(path)) != "table" or not is_sample_sheet(path):
        return []
    return list(sheet_entries(path)[1].unique())
