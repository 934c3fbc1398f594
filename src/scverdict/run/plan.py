"""The plan that Nextflow and the CLI both follow: workflows grouped by the step that they share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from scverdict.catalog import Step, Workflow

Shares = Literal["nothing", "correction", "batch fits"]


@dataclass(frozen=True)
class Branch:
    """Workflows that start from one correction (or set of weights), from one set of per-batch fits, or
    from the counts alone."""

    shares: Shares
    workflows: tuple[Workflow, ...]

    @property
    def step(self) -> Step | None:
        """The shared step."""
        first = self.workflows[0]
        return first.test if self.shares == "batch fits" else first.correction or first.weights


def branches(workflows: Iterable[Workflow]) -> list[Branch]:
    grouped: dict[tuple[Shares, tuple[object, ...]], list[Workflow]] = {}
    for row in workflows:
        grouped.setdefault(_shared(row), []).append(row)
    return [Branch(shares, tuple(rows)) for (shares, _), rows in grouped.items()]


def _shared(row: Workflow) -> tuple[Shares, tuple[object, ...]]:
    source = row.input, row.normalisation, row.package_defaults
    if row.combination:
        return "batch fits", (*source, row.test)
    if step := row.correction or row.weights:
        return "correction", (*source, step)
    return "nothing", ()
