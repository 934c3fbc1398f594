"""What a result was made from, for run.json and for cache keys."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import asdict
from functools import cache
from importlib.metadata import entry_points, version
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Any

from scverdict.catalog import ENTRY_POINT, Workflow
from scverdict.errors import Skip
from scverdict.gene_collections import gene_sets_file
from scverdict.options import Options
from scverdict.study.read import input_files
from scverdict.study.read.files import local_path
from scverdict.study.study import Note, Study

#: Of run.json and the tables beside it.
FORMAT_VERSION = 1
_LIBRARIES = ("scverdict", "numpy", "scipy", "pandas", "numba", "anndata")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def versions() -> dict[str, str]:
    plugins = [point.dist.name for point in entry_points(group=ENTRY_POINT) if point.dist]
    return {"python": platform.python_version(), **{name: version(name) for name in (*_LIBRARIES, *plugins)}}


@cache
def package_digest(name: str) -> str:
    """Changes with any file of this importable package, and with the versions of the main libraries."""
    digest = hashlib.sha256(" ".join([platform.python_version(), *map(version, _LIBRARIES)]).encode())
    spec = find_spec(name)
    assert spec is not None
    files = [path for folder in spec.submodule_search_locations or () for path in Path(folder).rglob("*")]
    for path in sorted(files or [Path(str(spec.origin))]):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(f"{path.name} {file_digest(path)}".encode())
    return digest.hexdigest()


def code_digest() -> str:
    """Of this package and all plug-ins."""
    packages = {"scverdict", *(point.module.partition(".")[0] for point in entry_points(group=ENTRY_POINT))}
    return hashlib.sha256("".join(map(package_digest, sorted(packages))).encode()).hexdigest()


def checksums(files: Iterable[Path]) -> list[dict[str, str]]:
    return [{"file": path.name, "sha256": file_digest(path)} for path in files]


def files_read(data: object, options: Options) -> list[Path]:
    sets = options.gene_sets and gene_sets_file(options.gene_sets)
    others = options.reference_genes, options.known_genes, sets, options.bulk
    files = input_files(data, options) if isinstance(data, str | os.PathLike) else []
    return [*files, *(local_path(name) for name in others if name)]


def input_checksums(data: object, options: Options) -> list[dict[str, str]]:
    """Of every file that the run reads; data in memory has none."""
    return checksums(files_read(data, options))


def checksums_under_way(data: object, options: Options) -> Future[list[dict[str, str]]]:
    """`input_checksums` beside the run, as they take about as long as reading the files."""
    files = files_read(data, options)
    future: Future[list[dict[str, str]]] = Future()

    def work() -> None:
        try:
            future.set_result(checksums(files))
        except Exception as error:
            future.set_exception(error)

    # Unlike an executor's threads, a daemon does not hold up a run that has been refused or interrupted.
    Thread(target=work, daemon=True).start()
    return future


def r_versions(workflows: Iterable[Workflow]) -> dict[str, str]:
    from scverdict.engines.session import missing_packages, package_versions

    packages = {package for row in workflows for step in row.steps for package in step.r_packages}
    try:
        return package_versions(sorted(packages.difference(missing_packages(sorted(packages)))))
    except Skip:
        return {}


def run_record(
    command: str,
    options: Options,
    inputs: list[dict[str, str]],
    study: Study,
    workflows: Iterable[Workflow],
    notes: Iterable[Note],
) -> dict[str, Any]:
    """The content of run.json. It has no times, so that a repeated run gives the same file."""
    columns = {question.name: list(question.columns) for question in study.plan.questions}
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "parameters": {name: value for name, value in asdict(options).items() if name != "threads"},
        "versions": versions() | (r_versions(workflows) if options.engine == "r" else {}),
        "inputs": inputs,
        "condition": study.plan.columns[0],
        "exploratory": study.exploratory,
        "designs": [
            {
                "cell_type": outline.cell_type,
                "contrast": outline.contrast,
                "kind": outline.kind,
                "samples": len(outline.rows),
                "genes_tested": len(outline.gene_rows),
                "description": outline.description,
                "formula": outline.design.formula,
                "joint": outline.hypothesis.is_joint,
                "columns": columns[outline.contrast],
                "levels": outline.levels,
            }
            for outline in study.outlines
        ],
        "notes": [asdict(note) for note in notes],
    }


def write_record(record: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
