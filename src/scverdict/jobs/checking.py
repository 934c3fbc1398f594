"""`scverdict check`: what would be read, fitted, dropped and skipped."""

from collections.abc import Iterable, Iterator

from scverdict.catalog import Workflow
from scverdict.core.kernel import use_threads
from scverdict.errors import Skip
from scverdict.jobs.analysis import checked_outside, workflows_to_analyze
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.run.execute import Settings, checked_input
from scverdict.run.needs import check_memory
from scverdict.run.progress import note_line
from scverdict.study.comparison import Comparison
from scverdict.study.prepare import Data, prepare
from scverdict.study.study import Study


def run_check(data: Data, options: Options) -> str:
    with use_threads(options.threads):
        study, comparisons = prepare(data, options)
        return describe_run(study, comparisons, options)


def describe_run(study: Study, comparisons: Iterable[Comparison], options: Options) -> str:
    workflows = workflows_to_analyze(options)
    checked_outside(options, study)
    used = study.samples[study.samples["used"]]
    n_types = used["cell_type"].nunique()
    lines = [
        f"Read {len(study.genes):,} genes. {used['cells'].sum():,} cells of {used['sample'].nunique():,} "
        f"samples take part, in {n_types:,} cell {'type' if n_types == 1 else 'types'}.",
        f"Workflows: {', '.join(row.name for row in workflows)}.",
    ]
    settings = Settings(RECIPES[options.recipe], options.engine)
    for comparison in comparisons:
        lines += [
            "",
            f"{comparison.cell_type}, {comparison.contrast}: {len(comparison.gene_rows):,} genes to test.",
            f"  {comparison.design.description}",
            *_skips(comparison, workflows, settings),
        ]
    return "\n".join([*lines, "", *map(note_line, study.notes)]).rstrip()


def _skips(comparison: Comparison, workflows: list[Workflow], settings: Settings) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for row in workflows:
        try:
            shape = checked_input(comparison, row, settings).counts.shape
            for step in row.steps:
                check_memory(step, shape, settings.engine, settings.memory)
        except Skip as reason:
            by_reason.setdefault(str(reason), []).append(row.name)
    for text, names in by_reason.items():
        yield f"  Skipped ({', '.join(names)}): {text}"
