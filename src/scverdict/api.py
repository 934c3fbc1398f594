"""The Python interface. Each function imports what it needs when called, so that start-up stays short."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from scverdict.notebook.analysis import Analysis
    from scverdict.study.prepare import Data

from scverdict.options import STAGES, Options
from scverdict.signatures import with_options


@with_options(Options, *STAGES)
def analyze(data: "Data", options: Options) -> "Analysis":
    """The main job. The result shows itself in a notebook, and its `save(folder)` writes the files.

    `data` and the options are as for `test`.
    """
    from scverdict.jobs.analysis import run_analyze

    return run_analyze(data, options)


@with_options(Options, *STAGES)
def check(data: "Data", options: Options) -> str:
    """What `analyze` would read, fit, drop and skip, in words. Nothing is fitted."""
    from scverdict.jobs.checking import run_check

    return run_check(data, options)


def load(folder: str | PathLike[str]) -> "Analysis | pd.DataFrame | dict[str, pd.DataFrame]":
    """What `analyze`, `test` or `power` returned, from its output folder of this or any earlier release.

    A benchmark's folder gives its tables by name.
    """
    from scverdict.notebook.loading import load_folder

    return load_folder(Path(folder).expanduser())


def meta(runs: Iterable[str | PathLike[str]], fdr: float = 0.05) -> "pd.DataFrame":
    """Combine cohorts, from their output folders of `analyze` or `test`. Returns the table of meta.tsv."""
    from scverdict.jobs.meta import run_meta

    folders = [Path(run).expanduser() for run in ([runs] if isinstance(runs, str | PathLike) else runs)]
    result = run_meta(folders, Options.parse({"fdr": fdr}).fdr)
    result.table.attrs["notes"] = result.record["notes"]
    return result.table


@with_options(Options, "study", "test", "power")
def power(data: "Data", options: Options) -> "pd.DataFrame":
    """From pilot data, the table of power.tsv: power against donors, cells per sample and fold change.

    Its `attrs["donors_needed"]` has the rows of donors_needed.tsv.
    """
    from scverdict.jobs.planning import run_power

    tables = run_power(data, options)[1]
    tables["power"].attrs["donors_needed"] = tables["donors_needed"].to_dict("records")
    return tables["power"]


@with_options(Options, "study", "test")
def test(data: "Data", options: Options) -> "pd.DataFrame":
    """Run the named workflows (by default Mixed), and return the table of results.tsv.gz.

    `data` is an AnnData, which is left unchanged, or a path. The options are those of the command line,
    as in `test(adata, condition="group", reference="ctrl", donor="donor", workflow=["Mixed", "MAST"])`.
    What was dropped or skipped is logged, and kept in the table's `attrs["notes"]`.
    """
    from dataclasses import asdict

    from scverdict.jobs.testing import run_test

    results = run_test(data, options)
    table = results.table
    table.attrs["notes"] = [asdict(note) for note in (*results.study.notes, *results.notes)]
    return table


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it from users' test files
