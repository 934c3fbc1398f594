"""`scverdict check`: what would be read, fitted, dropped and skipped."""

from collections.abc import Iterator

from scverdict.catalog import Workflow
from scverdict.core.kernel import use_threads
from scverdict.errors import Skip, listing
from scverdict.jobs.analysis import checked_outside, only_auditioned, workflows_to_analyze
from scverdict.jobs.testing import settings_of
from scverdict.options import Options
from scverdict.run.needs import check_memory, check_on_cells
from scverdict.run.outcome import ONLY_AUDITIONED, Settings
from scverdict.run.progress import note_line, summarised
from scverdict.run.sums import layout_for
from scverdict.study.comparisons import Comparisons
from scverdict.study.design.blocking import Layouts
from scverdict.study.design.describe import in_words
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Study

_MOST_COEFFICIENTS, _MOST_NOTES = 60, 12


def run_check(data: Data, options: Options) -> str:
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        return describe_run(study, comparisons, options, settings_of(options, study))


def describe_run(study: Study, comparisons: Comparisons, options: Options, settings: Settings) -> str:
    workflows = workflows_to_analyze(options)
    checked_outside(options, study)
    used = study.samples[study.samples["used"]]
    n_types = used["cell_type"].nunique()
    lines = [
        f"Read {len(study.genes):,} genes. {used['cells'].sum():,} cells of {used['sample'].nunique():,} "
        f"samples take part, in {n_types:,} cell {'type' if n_types == 1 else 'types'}.",
        f"Formula: {study.formula}",
        f"Coefficients: {listing((one.name for one in study.plan.coding.coefficients), _MOST_COEFFICIENTS)}.",
        *(
            f"Hypothesis {one.name!r}: {in_words(one.meaning, len(one.weights))}."
            for one in study.plan.questions
        ),
        f"Workflows: {', '.join(row.name for row in workflows)}.",
    ]
    if spared := only_auditioned(study, options):
        lines.append(f"Skipped ({', '.join(row.name for row in spared)}): {ONLY_AUDITIONED}")
        workflows = [row for row in workflows if row not in spared]
    totals = study.sums.sum(axis=1)
    layouts = [
        Layouts(one.design, totals[one.rows], settings.recipe.batches_by_name) for one in study.cell_types
    ]
    for index, outline in enumerate(study.outlines):
        lines += [
            "",
            f"{outline.cell_type}, {outline.contrast}: {len(outline.gene_rows):,} genes to test.",
            f"  {outline.description}",
            *_skips(comparisons, index, layouts[outline.part], workflows, settings),
        ]
    notes = summarised(study.notes) if len(study.notes) > _MOST_NOTES else study.notes
    return "\n".join([*lines, "", *map(note_line, notes)]).rstrip()


def _skips(
    comparisons: Comparisons, index: int, layouts: Layouts, workflows: list[Workflow], settings: Settings
) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for row in workflows:
        try:
            if not row.on_samples:
                comparison = comparisons[index]
                check_on_cells(comparison, row, settings)
                cells = (comparison.compared if row.input == "cells" else comparison).sample
                for step in row.steps:
                    check_memory(
                        step, (len(cells), len(comparison.gene_rows)), settings.engine, settings.memory
                    )
            elif row.input == "sums":
                layout_for(layouts, comparisons.study.outlines[index].hypothesis, row, settings)
        except Skip as reason:
            by_reason.setdefault(str(reason), []).append(row.name)
    for text, names in by_reason.items():
        yield f"  Skipped ({', '.join(names)}): {text}"
