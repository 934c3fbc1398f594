"""`scverdict test`: run the named workflows, and no more."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scverdict import catalog
from scverdict.core.kernel import use_threads
from scverdict.errors import listing
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.run.execute import run_workflows
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import run_record, write_record
from scverdict.run.results import Results
from scverdict.run.tables import write_table
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Note, Study

FILES = ("results.tsv.gz", "status.tsv", "run.json")


def workflows_to_test(options: Options) -> list[catalog.Workflow]:
    return catalog.select(options.workflow or [catalog.DEFAULT])


def _pseudoreplication(study: Study, workflows: list[catalog.Workflow]) -> Iterator[Note]:
    """Without an audition, nothing else would tell the user."""
    if not study.exploratory and (names := [row.name for row in workflows if not row.sample_aware]):
        yield Note(
            "warning",
            f"Cells count as replicates in {listing(names)}, which gives false genes where donors differ. "
            "`scverdict analyze` measures how many on this study.",
        )


def run_test(data: Data, options: Options) -> Results:
    workflows, recipe = workflows_to_test(options), RECIPES[options.recipe]
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        study = replace(study, notes=(*study.notes, *_pseudoreplication(study, workflows)))
        log_notes(study.notes)
        with progress(len(study.outlines) * len(workflows)) as starting:
            # Taken one at a time, so that one comparison's cells are freed before the next are gathered.
            outcomes = [
                run_workflows(next(comparisons), workflows, recipe, options.engine, starting)
                for _ in study.outlines
            ]
    results = Results(study, outcomes)
    log_notes(results.notes)
    return results


def write_results(results: Results, folder: Path) -> None:
    write_table(results.table, folder / "results.tsv.gz")
    write_table(results.status, folder / "status.tsv")


def write_test(results: Results, options: Options, inputs: list[dict[str, str]], folder: Path) -> None:
    write_results(results, folder)
    notes = [*results.study.notes, *results.notes]
    record = run_record("test", options, inputs, results.study, workflows_to_test(options), notes)
    write_record(record, folder / "run.json")
