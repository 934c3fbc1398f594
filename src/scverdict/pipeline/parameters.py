"""The pipeline's parameters: the options, and a few of its own. Run as a module, it prints the schema."""

import csv
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from scverdict.errors import InputError, listing, unknown
from scverdict.options import declared_options

Declared = Mapping[str, Mapping[str, Any]]

RUN: Declared = {
    "input": {"kind": "file", "help": "The counts, in any supported format, or a sample sheet."},
    "outdir": {
        "kind": "file",
        "help": "The output folder; by default results, or results-MODE for the other modes.",
    },
    "mode": {
        "kind": "text",
        "help": "The job to run.",
        "default": "analyze",
        "choices": ("analyze", "benchmark", "power"),
    },
    "help": {"kind": "flag", "help": "List the parameters."},
}
BENCHMARK: Declared = {
    "suite": {
        "kind": "text",
        "help": "A built-in suite, such as nguyen2023, li2023 or donors, or a YAML file.",
    },
    "size": {
        "kind": "text",
        "help": "A few small scenarios, or all.",
        "default": "quick",
        "choices": ("quick", "full"),
    },
    "regime": {
        "kind": "texts",
        "metavar": "NAME",
        "help": "Run only this regime. Repeatable.",
        "default": (),
    },
    "data": {
        "kind": "file",
        "help": "The real study, or the folder of downloads, that some regimes start from.",
    },
}
RESOURCES: Declared = {
    "threads": {"kind": "integer", "help": "The most cores for one task.", "least": 1},
    "max_memory": {"kind": "text", "help": "The most memory for one task, such as 64.GB."},
    "max_time": {"kind": "text", "help": "The most time for one task, such as 24.h."},
    "container": {"kind": "text", "help": "The image: python, r, deep, or a full name or path."},
    "queue": {"kind": "text", "help": "The SLURM partition or AWS Batch job queue."},
    "aws_cli": {"kind": "text", "help": "The path of the aws command on AWS Batch's hosts."},
}
_HOW_TO_LIST = {"texts": "Separate several with commas.", "pairs": "Write A,B, or A,B,C,D for two."}


def groups() -> dict[str, Declared]:
    tests = {name: about for name, about in declared_options(["test"]).items() if name not in RESOURCES}
    return {
        "Run": RUN,
        "Study": declared_options(["study"]),
        "Workflows": tests | declared_options(["analyze"]),
        "Benchmark": BENCHMARK,
        "Resources": RESOURCES,
    }


def read_parameters(
    typed: list[tuple[str, str | None]], stray: list[str], parameters: Mapping[str, Any]
) -> dict[str, Any]:
    """Each parameter's value, with labels as exact text.

    `typed` has the command line's names and values as they were written, and `stray` its other words.
    `parameters` is Nextflow's reading of those, of any params file and of the configuration.
    """
    declared = {name: about for group in groups().values() for name, about in group.items()}
    names = [name for name, _ in typed]
    for name in (*names, *parameters):
        if name not in declared:
            raise unknown("parameter", f"--{name}", (f"--{valid}" for valid in declared))
    for name, count in Counter(names).items():
        if count > 1:
            hint = _HOW_TO_LIST.get(declared[name]["kind"], "")
            raise InputError(
                f"--{name} is given {count} times, and Nextflow would keep only the last. {hint}".strip()
            )
    if stray:
        raise InputError(
            f"No parameter takes {listing(stray)}. Separate several values with commas, and put a value "
            "with spaces in quotes."
        )
    values = dict(parameters)
    for name, text in typed:
        if text is None and declared[name]["kind"] != "flag":
            raise InputError(f"--{name} needs a value.")
        values[name] = "true" if text is None else text
    return {name: _shaped(name, value, declared[name]) for name, value in values.items()}


def _shaped(name: str, value: Any, about: Mapping[str, Any]) -> Any:
    kind = about["kind"]
    if kind in ("flag", "integer", "number") or name in RESOURCES:
        return value
    if kind not in _HOW_TO_LIST:
        return _text(name, value)
    if isinstance(value, list):
        items = [_text(name, part) for item in value for part in (item if isinstance(item, list) else [item])]
    else:
        items = _split(_text(name, value), assignments="=" in about["metavar"], brackets=name == "hypothesis")
    if kind == "texts":
        return items
    if len(items) % 2:
        raise InputError(
            f"--{name} takes two levels, for A against B, not {listing(items)}. {_HOW_TO_LIST[kind]}"
        )
    return list(zip(items[::2], items[1::2], strict=True))


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(
            f"{name} was read as {json.dumps(value)}, which is not one piece of text. Put it in quotes in "
            "the params or config file: without them, 01 reads as 1 and 1.10 as 1.1."
        )
    return value


def _split(text: str, *, assignments: bool, brackets: bool) -> list[str]:
    """At commas outside double quotes; in a list of COL=VALUE, only at those that start a new item; and in a
    list of terms, only outside `brackets`."""
    items: list[str] = []
    for field in next(csv.reader([text]), []):
        is_open = bool(items) and items[-1].count("(") > items[-1].count(")")
        if (assignments and items and "=" not in field) or (brackets and is_open):
            items[-1] += f",{field}"
        else:
            items.append(field)
    return items


def schema() -> str:
    """The text of nextflow_schema.json."""
    definitions = {
        title.lower(): {
            "title": title,
            "type": "object",
            "properties": {name: _property(about) for name, about in group.items()},
        }
        for title, group in groups().items()
    }
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "scverdict",
        "description": "Differential expression in single-cell RNA-seq across batches and donors.",
        "type": "object",
        "$defs": definitions,
        "allOf": [{"$ref": f"#/$defs/{name}"} for name in definitions],
    }
    return json.dumps(document, indent=2)


def _property(about: Mapping[str, Any]) -> dict[str, Any]:
    kind = about["kind"]
    description = about["help"].replace("Repeatable.", _HOW_TO_LIST.get(kind, ""))
    entry = {
        "type": {"flag": "boolean", "integer": "integer", "number": "number"}.get(kind, "string"),
        "description": description,
        "format": "path" if kind == "file" else None,
        "default": about.get("default"),
        "enum": None if kind == "texts" else about.get("choices"),
        "minimum": about.get("least"),
        "maximum": about.get("most"),
    }
    return {key: value for key, value in entry.items() if value not in (None, ())}


if __name__ == "__main__":
    print(schema())
