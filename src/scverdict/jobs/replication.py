"""`scverdict benchmark replication`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from scverdict import catalog
from scverdict.benchmark.replication.measures import BASELINE, COUNTS, measures
from scverdict.benchmark.replication.splits import Entrant, Splits
from scverdict.core.design import REFERENCE, TARGET
from scverdict.core.kernel import map_in_parallel, use_threads
from scverdict.errors import InputError, Skip
from scverdict.jobs.testing import settings_of
from scverdict.options import Options
from scverdict.run.outcome import Settings
from scverdict.run.outputs import check_folder, output_folder
from scverdict.run.progress import log_notes, progress
from scverdict.run.provenance import input_checksums, run_record, write_record
from scverdict.run.tables import write_table
from scverdict.study.comparisons import Comparisons
from scverdict.study.prepare import Data, prepare, prepare_read
from scverdict.study.read.table import find_column
from scverdict.study.saved import read_study
from scverdict.study.study import Study
from scverdict.verdict.excerpts import Excerpts
from scverdict.verdict.halves import LEAST_DONORS

FILES = ("replication.tsv", "splits.tsv", "run.json")
DONORS = (4, 6, 10)
_MADE_UP = "made-up group"


def has_groups(options: Options) -> bool:
    return bool(options.condition or options.formula)


def prepare_any(data: Data, options: Options) -> tuple[Study, Comparisons]:
    """A study with no condition gets a made-up one, which every split deals anew."""
    if options.cells_are_replicates or not (unit := options.donor or options.batch):
        raise InputError("The replication suite divides donors, so it needs --donor.")
    if has_groups(options):
        return prepare(data, options)
    raw, options, saved = read_study(data, options)
    donor = pd.factorize(raw.cells[find_column(raw.cells, unit, "--donor")], sort=True)[0]
    raw = replace(raw, cells=raw.cells.assign(**{_MADE_UP: pd.Categorical.from_codes(donor % 2, ["A", "B"])}))
    return prepare_read(raw, replace(options, condition=_MADE_UP, reference="A"), saved)


def baseline(settings: Settings) -> Entrant:
    """It stays the same under every recipe and engine."""
    fixed = Settings(fdr=settings.fdr, min_log2fc=settings.min_log2fc, reference=settings.reference)
    return Entrant(BASELINE, catalog.select([BASELINE])[0], fixed)


def replicate(
    study: Study,
    comparisons: Comparisons,
    entrants: Sequence[Entrant],
    sizes: Sequence[int],
    numbers: Sequence[int],
    real: bool = True,
) -> pd.DataFrame:
    """splits.tsv, for these numbers of donors a side (by default the usual ones), and these splits."""
    rows = []
    at_once = None if all(one.workflow.thread_safe for one in entrants) else 1
    with progress(len(study.plan.questions)) as starting:
        for splits in _contrasts(study, comparisons, entrants, real):
            starting(splits.question.name)
            usual = [size for size in DONORS if splits.can_confirm(size) or splits.sources(size)]
            for size in sizes or usual or [LEAST_DONORS]:
                rows += map_in_parallel(partial(splits.rows, size), numbers, at_once)
    if not any(rows):
        least = min(sizes, default=LEAST_DONORS)
        raise InputError(
            f"No contrast has the donors for {least} a side. Confirming genes takes {least + LEAST_DONORS} "
            f"in each of two groups, and a null {2 * least} in one."
        )
    labels = ["contrast", "donors", "split", "measure", "cell_type", "workflow"]
    table = pd.DataFrame(chain(*rows), columns=[*labels, *COUNTS, "status", "reason"])
    return table.astype(dict.fromkeys(COUNTS, float))


def _contrasts(
    study: Study, comparisons: Comparisons, entrants: Sequence[Entrant], real: bool
) -> Iterator[Splits]:
    excerpts = Excerpts(study)
    for question in study.plan.questions:
        if sorted(group.side for group in question.groups) != [REFERENCE, TARGET] or question.against_rest:
            raise InputError(f"The replication suite compares two groups, and {question.name!r} does not.")
    for question in study.plan.questions:
        outlines = [index for index, one in enumerate(study.outlines) if one.contrast == question.name]
        cells = {}
        for index in () if all(one.workflow.on_samples for one in entrants) else outlines:
            with suppress(Skip):
                cells[index] = comparisons[index].compared.detached()
        if outlines:
            yield Splits(excerpts, excerpts.largest_first(outlines), entrants, cells, real)


def run_replication(
    data: Data, options: Options, outdir: Path, sizes: Sequence[int], n_splits: int
) -> tuple[pd.DataFrame, bool]:
    """Write the folder. Returns replication.tsv, and whether any workflow crashed."""
    workflows = catalog.select([*(options.workflow or [catalog.DEFAULT]), BASELINE])
    check_folder(outdir, FILES, data)
    with use_threads(options.threads):
        study, comparisons = prepare_any(data, options)
        settings = settings_of(options, study)
        log_notes(study.notes)
        entrants = [
            baseline(settings) if row.name == BASELINE else Entrant(row.name, row, settings)
            for row in workflows
        ]
        splits = replicate(study, comparisons, entrants, sizes, range(n_splits), has_groups(options))
    table = measures(splits)
    record = run_record("benchmark", options, input_checksums(data, options), study, workflows, study.notes)
    with output_folder(outdir) as scratch:
        write_table(table, scratch / "replication.tsv")
        write_table(splits, scratch / "splits.tsv")
        write_record(record | {"suite": "replication", "splits": n_splits}, scratch / "run.json")
    return table, bool((splits["status"] == "failed").any())
