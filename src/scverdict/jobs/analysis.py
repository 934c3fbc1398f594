"""`scverdict analyze`: the main job."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.jobs.testing import write_results
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.run.execute import run_workflows
from scverdict.run.genes import genes_table
from scverdict.run.outputs import output_folder
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import input_checksums, run_record, write_record
from scverdict.run.results import Results
from scverdict.run.tables import write_table
from scverdict.stats.kernel import use_threads
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Note, Study

FILES = ("report.html", "genes.tsv", "results.tsv.gz", "status.tsv", "run.json")


@dataclass(frozen=True)
class Analysis:
    """The result of `analyze`."""

    fits: Results
    options: Options
    inputs: list[dict[str, str]]
    chosen: str

    @property
    def results(self) -> pd.DataFrame:
        return self.fits.table

    @cached_property
    def genes(self) -> pd.DataFrame:
        table = genes_table(self.fits, self.chosen)
        blocks = table.groupby(["cell_type", "contrast"], sort=False)
        return pd.concat([self.fits.ranked(block) for _, block in blocks], ignore_index=True)

    @property
    def notes(self) -> list[Note]:
        return [*self.fits.study.notes, *self.fits.notes]

    @property
    def failed(self) -> bool:
        return self.fits.failed

    @cached_property
    def record(self) -> dict[str, Any]:
        workflows = [outcome.workflow for outcome in self.fits.outcomes[0]]
        record = run_record("analyze", self.options, self.inputs, self.fits.study, workflows, self.notes)
        return record | {"chosen": self.chosen}

    def write(self, folder: Path) -> None:
        """Into an empty folder."""
        write_results(self.fits, folder)
        write_table(self.genes, folder / "genes.tsv")
        (folder / "report.html").write_text("", encoding="utf-8")
        write_record(self.record, folder / "run.json")

    def save(self, outdir: str | PathLike[str]) -> None:
        """Write the files of `scverdict analyze`."""
        with output_folder(Path(outdir)) as scratch:
            self.write(scratch)


def workflows_to_analyze(options: Options, study: Study) -> list[catalog.Workflow]:
    return catalog.select(
        [catalog.DEFAULT, catalog.FAMILIAR, *options.workflow, *filter(None, [options.use])]
    )


def conclude(
    results: Results, auditions: list[Any], options: Options, inputs: list[dict[str, str]]
) -> Analysis:
    """From each comparison's outcomes and audition to the result of the whole study."""
    return Analysis(results, options, inputs, catalog.select([options.use or catalog.DEFAULT])[0].name)


def run_analyze(data: Data, options: Options) -> Analysis:
    recipe = RECIPES[options.recipe]
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        workflows = workflows_to_analyze(options, study)
        log_notes(study.notes)
        with progress(len(study.outlines) * len(workflows)) as starting:
            outcomes = [
                run_workflows(next(comparisons), workflows, recipe, options.engine, starting)
                for _ in study.outlines
            ]
        results = Results(study, outcomes)
        log_notes(results.notes)
        return conclude(results, [], options, input_checksums(data, options))
