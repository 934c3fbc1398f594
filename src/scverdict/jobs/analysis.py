"""`scverdict analyze`: the main job."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.errors import InputError, listing
from scverdict.jobs.testing import write_results
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.report.analysis import analysis_page, comparison_figures, notebook_summary
from scverdict.report.theme import plotly_spec
from scverdict.run.execute import Outcome, Settings, run_workflows
from scverdict.run.outputs import output_folder
from scverdict.run.progress import log, log_notes, progress
from scverdict.run.provenance import checksums_under_way, run_record, write_record
from scverdict.run.pseudobulk import write_pseudobulk
from scverdict.run.results import Results
from scverdict.run.tables import write_table
from scverdict.score.outside import Outside, read_outside, score_outside
from scverdict.study.comparison import Comparison
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Study
from scverdict.verdict.audition import Audition, audition
from scverdict.verdict.choice import Choice, choose
from scverdict.verdict.findings import Findings
from scverdict.verdict.sample_checks import check_samples

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FILES = ("report.html", "genes.tsv", "verdict.tsv", "results.tsv.gz", "status.tsv", "run.json")
#: Auditioned unless the user names others: accepted practice, and the cell-level tests in widest use.
CANDIDATES = (
    *(f"Pseudobulk_{test}_Cov" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend")),
    *("Raw_Wilcox", "MAST", "limmatrend"),
)


@dataclass(frozen=True, repr=False)
class Analysis(Findings):
    """The result of `analyze`. Its tables are `genes`, `verdict`, `summary` and `results`."""

    inputs: list[dict[str, str]]

    @cached_property
    def record(self) -> dict[str, Any]:
        """run.json."""
        workflows = [outcome.workflow for outcome in self.fits.outcomes[0]]
        record = run_record("analyze", self.options, self.inputs, self.study, workflows, self.notes)
        return record | {"chosen": self.chosen, "summary": self.headline}

    def plots(self, cell_type: str | None = None, contrast: str | None = None) -> "dict[str, Figure]":
        """The report's figures of one comparison (by default the first), by name, as plotly figures."""
        from plotly.graph_objects import Figure

        for index, outline in enumerate(self.study.outlines):
            if cell_type in (None, outline.cell_type) and contrast in (None, outline.contrast):
                return {
                    figure.name: Figure(plotly_spec(figure)) for figure in comparison_figures(self, index)
                }
        found = (f"{outline.cell_type}: {outline.contrast}" for outline in self.study.outlines)
        raise InputError(f"There is no such comparison. Choose from: {listing(found)}.")

    def save(self, outdir: str | PathLike[str]) -> None:
        """Write the files of `scverdict analyze`."""
        with output_folder(Path(outdir)) as scratch:
            self.write(scratch)

    def write(self, folder: Path) -> None:
        """Into an empty folder."""
        write_results(self.fits, folder)
        write_table(self.genes, folder / "genes.tsv")
        write_table(self.verdict, folder / "verdict.tsv")
        for name, table in self.evaluation.items():
            (folder / "evaluation").mkdir(exist_ok=True)
            write_table(table, folder / "evaluation" / f"{name}.tsv")
        write_pseudobulk(self.study, folder / "pseudobulk")
        page = analysis_page(self, self.record["versions"])
        (folder / "report.html").write_text(page, encoding="utf-8")
        write_record(self.record, folder / "run.json")

    def __repr__(self) -> str:
        table = self.summary[["cell_type", "contrast", "verdict", "tested", "up", "down"]]
        return f"{self.headline}\n{table.to_string(index=False)}"

    def _repr_html_(self) -> str:
        return notebook_summary(self)


def workflows_to_analyze(options: Options) -> list[catalog.Workflow]:
    named = options.workflow or CANDIDATES
    return catalog.select([catalog.DEFAULT, catalog.FAMILIAR, *named, *filter(None, [options.use])])


def checked_outside(options: Options, study: Study) -> Outside:
    outside = read_outside(options)
    outside.check_names(study.genes)
    return outside


def conclude(
    results: Results,
    auditions: list[Audition | None],
    options: Options,
    inputs: list[dict[str, str]],
    outside: Outside | None = None,
) -> Analysis:
    """From each comparison's outcomes and audition to the result of the whole study."""
    if options.use:
        choice = Choice(catalog.select([options.use])[0].name, "it was fixed beforehand")
        own = [outcome for _, outcome in results if outcome.workflow.name == choice.workflow]
        if all(outcome.status == "skipped" for outcome in own):
            raise InputError(f"--use {choice.workflow} cannot be run on this study: {own[0].reason}.")
    else:
        lacking = {outcome.workflow.name for _, outcome in results if outcome.status != "ok"}
        complete = [one.workflow for one in results.outcomes[0] if one.workflow.name not in lacking]
        choice = choose([one for one in auditions if one], complete)
    outside = outside or read_outside(options)
    evaluation = score_outside(results.table, outside, enriched=[choice.workflow])
    return Analysis(options, results, auditions, choice, check_samples(results.study), evaluation, inputs)


def run_analyze(data: Data, options: Options) -> Analysis:
    workflows, settings = workflows_to_analyze(options), Settings(RECIPES[options.recipe], options.engine)
    inputs = checksums_under_way(data, options)
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        outside = checked_outside(options, study)
        log_notes(study.notes)
        with progress(len(study.outlines) * (len(workflows) + 1)) as starting:

            def examine(comparison: Comparison) -> tuple[list[Outcome], Audition | None]:
                outcomes = run_workflows(comparison, workflows, settings.recipe, settings.engine, starting)
                working = [outcome.workflow for outcome in outcomes if outcome.status == "ok"]
                try:
                    return outcomes, audition(comparison, working, settings, starting)
                except Exception:  # it reads as failed, and the results are not lost with it
                    log.debug("The audition failed", exc_info=True)
                    return outcomes, None

            outcomes, auditions = zip(*map(examine, comparisons), strict=True)
        analysis = conclude(
            Results(study, list(outcomes)), list(auditions), options, inputs.result(), outside
        )
    log_notes(analysis.later_notes)
    return analysis
