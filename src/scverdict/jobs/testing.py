"""`scverdict test`: run the named workflows, and no more."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from scverdict import catalog
from scverdict.arrays import Ints
from scverdict.core.kernel import use_threads
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.run.outcome import Settings
from scverdict.run.outputs import write_h5ad
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import run_record, write_record
from scverdict.run.results import Results
from scverdict.run.study import run_study
from scverdict.run.tables import write_table
from scverdict.study.prepare import Data, prepare
from scverdict.study.saved import samples_anndata
from scverdict.study.study import Note, Study

FILES = ("results.tsv.gz", "status.tsv", "samples.h5ad", "run.json")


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


def reference_rows(options: Options, study: Study) -> Ints | None:
    if options.reference_genes is None:
        return None
    from scverdict.score.known_genes import read_known_genes
    from scverdict.score.names import matching_names

    names = read_known_genes(options.reference_genes).index
    if not len(rows := np.flatnonzero(matching_names(study.genes, names).isin(names))):
        raise InputError(
            f"No gene of --reference-genes ({listing(names, 3)}) is in the study "
            f"({listing(study.genes['symbol'], 3)}). Use the same kind of name, for the same species."
        )
    return rows


def settings_of(options: Options, study: Study) -> Settings:
    return settings_with(options, reference_rows(options, study))


def settings_with(options: Options, reference: Ints | None, memory: int | None = None) -> Settings:
    recipe, share = RECIPES[options.recipe], not options.no_sharing
    return Settings(recipe, options.engine, memory, options.fdr, options.min_log2fc, share, reference)


def run_test(data: Data, options: Options) -> Results:
    workflows = workflows_to_test(options)
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        study = replace(study, notes=(*study.notes, *_pseudoreplication(study, workflows)))
        settings = settings_of(options, study)
        log_notes(study.notes)
        with progress(len(study.outlines) * len(workflows)) as starting:
            results = run_study(study, comparisons, workflows, settings, starting, keep_fits=False)
    log_notes(results.notes)
    return results


def write_results(results: Results, folder: Path) -> None:
    write_table(results.blocks(), folder / "results.tsv.gz")
    write_table(results.status, folder / "status.tsv")
    write_h5ad(samples_anndata(results.study), folder / "samples.h5ad")


def write_test(results: Results, options: Options, inputs: list[dict[str, str]], folder: Path) -> None:
    write_results(results, folder)
    notes = [*results.study.notes, *results.notes]
    record = run_record("test", options, inputs, results.study, workflows_to_test(options), notes)
    write_record(record, folder / "run.json")
