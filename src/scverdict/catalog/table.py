"""The catalog in words, for the command line and the manual."""

from itertools import compress

from scverdict.catalog import all_workflows
from scverdict.catalog.records import Workflow

COLUMNS = ("workflow", "replicate", "steps", "adjusts for", "needs", "R original", "source")


def steps_in_words(row: Workflow) -> str:
    words = [
        "sums" if row.input == "sums" else None,
        row.normalisation.name if row.normalisation else None,
        f"{row.correction.name} correction" if row.correction else None,
        f"{row.weights.name} weights" if row.weights else None,
        f"{row.test.name} per batch" if row.combination else row.test.name,
        row.combination.name if row.combination else None,
    ]
    return ", ".join(filter(None, words))


def _row(row: Workflow) -> tuple[str, ...]:
    adjusts = compress(["design", "detection rate"], [row.adjusted, row.detection_rate])
    needs = ["batches"] if row.combination or (row.correction and row.correction.needs_batches) else []
    needs += [f"extra '{step.needs[1]}'" for step in row.steps if step.needs]
    return (
        row.name,
        "sample" if row.sample_aware else "cell",
        steps_in_words(row),
        ", ".join(adjusts),
        ", ".join(needs),
        ", ".join(dict.fromkeys(package for step in row.steps for package in step.r_packages)),
        row.source,
    )


def markdown_table() -> str:
    """Every workflow, with the columns aligned."""
    rows = [COLUMNS, *map(_row, all_workflows().values())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
