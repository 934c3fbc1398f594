"""`scverdict analyze`: the main job."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.errors import InputError
from scverdict.infer import TABLES
from scverdict.infer.subtype_sums import SubtypeSums, sum_subtypes
from scverdict.jobs.testing import settings_of, write_results
from scverdict.notebook.analysis import Analysis
from scverdict.options import Options
from scverdict.report.analysis.outputs import Outputs, with_results
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import checksums_under_way, run_record, write_record
from scverdict.run.pseudobulk import write_pseudobulk
from scverdict.run.results import Results
from scverdict.run.study import run_study
from scverdict.run.tables import write_table
from scverdict.score.outside import Outside, read_outside, score_outside
from scverdict.study.prepare import Data, prepare
from scverdict.study.saved import samples_anndata
from scverdict.study.study import Study
from scverdict.verdict.audition import Audition, audition
from scverdict.verdict.choice import Choice, choose
from scverdict.verdict.diagnostics import diagnostic_tables
from scverdict.verdict.findings import Findings
from scverdict.verdict.sample_checks import check_samples
from scverdict.verdict.scorecard import limits

FILES = (
    "report.html",
    "genes.tsv",
    "genes.xlsx",
    "verdict.tsv",
    "results.tsv.gz",
    "status.tsv",
    "samples.h5ad",
    "run.json",
    *(f"{name}.tsv" for name in TABLES),
)
#: Auditioned unless the user names others: accepted practice, and the cell-level tests in widest use.
CANDIDATES = (
    *(f"Pseudobulk_{test}_Cov" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend")),
    *("Raw_Wilcox", "MAST", "limmatrend"),
)
_MOST_NONZEROS = 30_000_000


@dataclass(frozen=True, repr=False)
class FreshAnalysis(Findings, Analysis):
    """The result of `analyze`."""

    inputs: list[dict[str, str]]

    @property
    def _outside_files(self) -> tuple[str | None, ...]:
        options = self.options
        return options.metadata, options.reference_genes, options.known_genes, options.gene_sets, options.bulk

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those beside the report, by name, but for genes.tsv."""
        answered = {name: table for name, table in self.answers.tables.items() if name in TABLES}
        return {"verdict": self.verdict} | answered

    @cached_property
    def evaluation(self) -> dict[str, pd.DataFrame]:
        """The tables of evaluation/, by name."""
        answered = {name: table for name, table in self.answers.tables.items() if name not in TABLES}
        return self.scores | answered | diagnostic_tables(self)

    @cached_property
    def outputs(self) -> Outputs:
        workflows = [outcome.workflow for outcome in self.fits.outcomes[0]]
        record = run_record("analyze", self.options, self.inputs, self.study, workflows, self.notes)
        record |= {
            "chosen": self.chosen,
            "chosen_because": self.choice.reason,
            "limits": list(limits(self.options.fdr)),
        }
        tables = self.tables | self.evaluation | {"status": self.fits.status}
        tables["genes"] = pd.concat(map(with_results, self.gene_blocks()), ignore_index=True)
        position = {(one.cell_type, one.contrast): index for index, one in enumerate(self.study.outlines)}
        return Outputs(
            record,
            tables,
            samples_anndata(self.study),
            lambda one: self.gene_block(position[one.cell_type, one.contrast]),
        )

    @cached_property
    def record(self) -> dict[str, Any]:
        """run.json."""
        return self.outputs.record | {"summary": self.headline}

    def write_tables(self, folder: Path) -> None:
        write_results(self.fits, folder)
        write_table(self.gene_blocks(), folder / "genes.tsv")
        for name, table in self.tables.items():
            write_table(table, folder / f"{name}.tsv")
        (folder / "evaluation").mkdir()
        for name, table in self.evaluation.items():
            write_table(table, folder / "evaluation" / f"{name}.tsv")
        write_pseudobulk(self.study, folder / "pseudobulk", self.fits.settings)
        write_record(self.record, folder / "run.json")


def workflows_to_analyze(options: Options) -> list[catalog.Workflow]:
    named = options.workflow or CANDIDATES
    return catalog.select([catalog.DEFAULT, catalog.FAMILIAR, *named, *filter(None, [options.use])])


def only_auditioned(study: Study, options: Options) -> list[catalog.Workflow]:
    """In a large study, the candidates on cells. They are never chosen, and would take most of the time."""
    if options.workflow or sum(study.nonzeros) <= _MOST_NONZEROS:
        return []
    named = catalog.select(filter(None, [options.use]))
    return [row for row in workflows_to_analyze(options) if not row.on_samples and row not in named]


def checked_outside(options: Options, study: Study) -> Outside:
    outside = read_outside(options)
    outside.check_names(study.genes)
    return outside


def conclude(
    results: Results,
    heard: Audition,
    options: Options,
    inputs: list[dict[str, str]],
    subtypes: list[SubtypeSums],
    outside: Outside | None = None,
) -> FreshAnalysis:
    """From each comparison's outcomes, and the audition, to the result of the whole study."""
    if options.use:
        choice = Choice(catalog.select([options.use])[0].name, "it was fixed beforehand")
        own = [outcome for _, outcome in results if outcome.workflow.name == choice.workflow]
        if all(outcome.status == "skipped" for outcome in own):
            raise InputError(f"--use {choice.workflow} cannot be run on this study: {own[0].reason}.")
    else:
        lacking = {outcome.workflow.name for _, outcome in results if outcome.status != "ok"}
        complete = [one.workflow for one in results.outcomes[0] if one.workflow.name not in lacking]
        choice = choose(heard, complete)
    outside = outside or read_outside(options)
    evaluation = score_outside(results, outside)
    return FreshAnalysis(
        options,
        results,
        heard,
        choice,
        check_samples(results.study),
        evaluation,
        subtypes,
        outside.gene_sets,
        inputs,
    )


def run_analyze(data: Data, options: Options) -> FreshAnalysis:
    workflows = workflows_to_analyze(options)
    inputs = checksums_under_way(data, options)
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        outside, settings = checked_outside(options, study), settings_of(options, study)
        log_notes(study.notes)
        spared = only_auditioned(study, options)
        with progress(len(study.outlines) * (len(workflows) - len(spared)) + 1) as starting:
            results = run_study(study, comparisons, workflows, settings, starting, spared=spared)
            working = {outcome.workflow.name for _, outcome in results if outcome.status == "ok"}
            tried = [row for row in workflows if row.name in working or row in spared]
            heard = audition(study, comparisons, tried, settings, starting)
        analysis = conclude(results, heard, options, inputs.result(), sum_subtypes(comparisons), outside)
        log_notes(analysis.later_notes)
    return analysis
