"""`scverdict power`: from pilot data to the donors and cells that a study needs."""

from pathlib import Path

import numpy as np
import pandas as pd

from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.errors import InputError
from scverdict.jobs.testing import settings_of
from scverdict.options import Options
from scverdict.report.power import power_page
from scverdict.run.outcome import Settings
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import run_record, write_record
from scverdict.run.samples import fit_samples
from scverdict.run.tables import write_table
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Study
from scverdict.verdict.needs import FOLD_CHANGES, LOG2FC, Needs

FILES = ("report.html", "power.tsv", "donors_needed.tsv", "run.json")


def check_pilot(study: Study) -> None:
    if study.exploratory:
        raise InputError(
            "Power depends on how much donors differ, so it needs a pilot with --donor or --batch."
        )
    if any(outline.side is None for outline in study.outlines):
        raise InputError("Power is computed for two groups. Name a --reference, and leave out --interaction.")


def power_tables(study: Study, options: Options, settings: Settings) -> dict[str, pd.DataFrame]:
    """power.tsv and donors_needed.tsv. The pilot's own number of cells is among those tried."""
    check_pilot(study)
    (workflow,) = catalog.select([catalog.DEFAULT])
    folds, power, needed = sorted(options.fold_change), [], []
    with progress(len(study.outlines)) as starting:
        for part, cell_type in enumerate(study.cell_types):
            outcomes = fit_samples(study.inquiry(cell_type), workflow, settings)
            by_name = {one.name: outcome for one, outcome in zip(cell_type.hypotheses, outcomes, strict=True)}
            for outline in (one for one in study.outlines if one.part == part):
                starting(outline.cell_type)
                if (mixed := by_name[outline.contrast]).status != "ok":
                    raise InputError(f"The pilot cannot be used in {outline.cell_type!r}: {mixed.reason}.")
                needs = Needs(study, outline, mixed, settings)
                power.append(needs.power(np.log2(folds).tolist() or LOG2FC))
                needed.append(needs.donors(folds or FOLD_CHANGES))
    return {
        "power": pd.concat(power, ignore_index=True),
        "donors_needed": pd.concat(needed, ignore_index=True),
    }


def run_power(data: Data, options: Options) -> tuple[Study, dict[str, pd.DataFrame]]:
    with use_threads(options.threads):
        study = prepare(data, options)[0]
        log_notes(study.notes)
        return study, power_tables(study, options, settings_of(options, study))


def write_power(
    study: Study,
    tables: dict[str, pd.DataFrame],
    options: Options,
    inputs: list[dict[str, str]],
    folder: Path,
) -> None:
    for name, table in tables.items():
        write_table(table, folder / f"{name}.tsv")
    record = run_record("power", options, inputs, study, [], study.notes)
    (folder / "report.html").write_text(power_page(tables, record), encoding="utf-8")
    write_record(record, folder / "run.json")
