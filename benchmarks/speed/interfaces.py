"""Whole jobs through Python, the command and the pipeline, in wall seconds on all cores."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import click
import pandas as pd
from clock import best_seconds, command, rounded, scverdict_command
from sizes import OPTIONS, SIZES, study_file

import scverdict

ROOT = Path(__file__).resolve().parents[2]
_PAIRED = {"condition": "group", "reference": "ctrl", "donor": "donor", "cell_type": "cell_type"}
#: Among the reference data that SCVERDICT_SHARED names.
_REAL = {
    "kang_small": _PAIRED,
    "kang_pbmc": _PAIRED,
    "velmeshev_asd": _PAIRED | {"reference": "Control", "batch": "batch"},
}


def _studies(seed: int) -> dict[str, tuple[Path, dict[str, str]]]:
    studies = {size: (study_file(*shape, seed), OPTIONS) for size, shape in SIZES.items()}
    if shared := os.environ.get("SCVERDICT_SHARED"):
        studies |= {name: (Path(shared, "data", name), options) for name, options in _REAL.items()}
    return studies


def _pipeline(data: Path, options: dict[str, str]) -> list[float]:
    """A first run and a resumed one. The tables must be the command's, byte for byte."""
    run = [ROOT / "tools" / "nextflow", "run", ROOT, "--input", data, "--outdir", "pipeline"]
    run += [f"--{name}={value}" for name, value in options.items()]
    with tempfile.TemporaryDirectory() as folder:
        seconds = [scverdict_command("analyze", data, options | {"outdir": Path(folder, "command")}).seconds]
        seconds += [command(*run, *resume, folder=folder).seconds for resume in ([], ["-resume"])]
        for table in Path(folder, "command").glob("*.tsv*"):
            if table.read_bytes() != Path(folder, "pipeline", table.name).read_bytes():
                raise click.ClickException(
                    f"The pipeline's {table.name} differs from the command's on {data}."
                )
    return seconds


def measure(seed: int) -> list[pd.DataFrame]:
    studies, rows = _studies(seed), []
    small, options = studies["S"]
    with tempfile.TemporaryDirectory() as empty:
        first = scverdict_command("analyze", small, options, NUMBA_CACHE_DIR=empty).seconds
    scverdict.analyze(small, **options)
    for name, (data, options) in studies.items():
        start = perf_counter()
        scverdict.analyze(data, **options)
        in_python = perf_counter() - start
        seconds = {
            "`test` in Python": best_seconds(partial(scverdict.test, data, **options), perf_counter),
            "`test`": best_seconds(partial(scverdict_command, "test", data, options), perf_counter),
            "`power`": scverdict_command("power", data, options).seconds,
            "`analyze` in Python": in_python,
            **dict(zip(["`analyze`", "Pipeline", "Resumed"], _pipeline(data, options), strict=True)),
        }
        print(name, seconds, flush=True)
        rows.append({"Study": name} | {job: rounded(value) for job, value in seconds.items()})
    start_up = {
        "`scverdict --help`": best_seconds(
            partial(command, sys.executable, "-m", "scverdict", "--help"), perf_counter
        ),
        "The first `analyze`, at S, which compiles its kernels": first,
    }
    return [
        pd.DataFrame(rows),
        pd.DataFrame({"Start-up": start_up.keys(), "Seconds": map(rounded, start_up.values())}),
    ]
