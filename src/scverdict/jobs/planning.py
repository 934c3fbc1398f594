"""`scverdict power`: from pilot data to the donors and cells that a study needs."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from scverdict.core.kernel import use_threads
from scverdict.errors import InputError, Skip
from scverdict.options import Options
from scverdict.report.power import power_page
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import run_record, write_record
from scverdict.run.tables import write_table
from scverdict.study.comparison import Comparison
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Study
from scverdict.verdict.power import mixed_fit, noise_of, power

FILES = ("report.html", "power.tsv", "run.json")
DONORS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 30, 50)
CELLS = (25, 50, 100, 200, 500, 1000)
LOG2FC = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)


def check_pilot(study: Study) -> None:
    if not study.has_cells:
        raise InputError("Power is computed from a pilot's cells, and these rows are sums.")
    if study.exploratory:
        raise InputError(
            "Power depends on how much donors differ, so it needs a pilot with --donor or --batch."
        )
    if any(outline.side is None for outline in study.outlines):
        raise InputError("Power is computed for two groups. Name a --reference, and leave out --interaction.")


def power_table(comparison: Comparison) -> pd.DataFrame:
    """One comparison's rows of power.tsv; the pilot's own number of cells is among those tried."""
    try:
        noise = noise_of(comparison, mixed_fit(comparison))
    except Skip as reason:
        raise InputError(f"The pilot cannot be used in {comparison.cell_type!r}: {reason}.") from None
    pilot_cells = round(noise.cells)
    grid = list(product(DONORS, np.union1d(CELLS, [pilot_cells]).tolist(), LOG2FC))
    table = pd.DataFrame(grid, columns=["donors", "cells", "log2fc"])
    labels = {
        "cell_type": comparison.cell_type,
        "contrast": comparison.contrast,
        "design": comparison.design.kind,
    }
    table = table.assign(**labels, power=[round(power(noise, *point), 4) for point in grid])
    # The approximate degrees of freedom can make a power near 0 dip as cells are added.
    table["power"] = table.groupby(["donors", "log2fc"])["power"].cummax()
    return table[[*labels, "donors", "cells", "log2fc", "power"]].assign(
        pilot_cells=table["cells"] == pilot_cells
    )


def run_power(data: Data, options: Options) -> tuple[Study, pd.DataFrame]:
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        check_pilot(study)
        log_notes(study.notes)
        tables = []
        with progress(len(study.outlines)) as starting:
            for index, outline in enumerate(study.outlines):
                starting(outline.cell_type)
                tables.append(power_table(comparisons[index]))
    return study, pd.concat(tables, ignore_index=True)


def write_power(
    study: Study, table: pd.DataFrame, options: Options, inputs: list[dict[str, str]], folder: Path
) -> None:
    write_table(table, folder / "power.tsv")
    (folder / "report.html").write_text(power_page(study, table), encoding="utf-8")
    write_record(run_record("power", options, inputs, study, [], study.notes), folder / "run.json")
