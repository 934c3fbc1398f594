"""One seeded split of a real study, and what each workflow makes of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.catalog import Workflow
from scverdict.core.design import REFERENCE, TARGET
from scverdict.errors import Skip
from scverdict.run.execute import run_comparison
from scverdict.run.outcome import Outcome, Settings
from scverdict.score.truth import Calls
from scverdict.simulate.thinning import keep_for, thin
from scverdict.study.comparison import Comparison
from scverdict.study.design.labels import Labels
from scverdict.verdict.attempts import run_inquiries
from scverdict.verdict.cell_trials import cells_of, prepared
from scverdict.verdict.excerpts import Excerpt, Excerpts
from scverdict.verdict.halves import LEAST_DONORS, Donors, confirmation, judged
from scverdict.verdict.plain_fit import pattern_of
from scverdict.verdict.planting import LN2, reach, thinned_sums, twofold, with_sums
from scverdict.verdict.scorecard import calls_of, true_and_false

_CHANGED_SHARE = 0.15
#: One workflow's counts in one split and cell type.
Row = dict[str, object]


@dataclass(frozen=True)
class Entrant:
    name: str
    workflow: Workflow
    settings: Settings
    #: The fields of a `Summary` that it does not get, as when the input holds only sums.
    withheld: tuple[str, ...] = ()


@dataclass
class Splits:
    """Of one contrast between two groups."""

    excerpts: Excerpts
    #: Its outlines, the largest first.
    outlines: list[int]
    entrants: Sequence[Entrant]
    #: By outline, if an entrant needs cells.
    cells: Mapping[int, Comparison] = field(default_factory=dict)
    #: False where the groups are made up, so that there is no effect to confirm and any donors make a null.
    real: bool = True

    def __post_init__(self) -> None:
        study = self.excerpts.study
        self.question = self.excerpts.questions[study.outlines[self.outlines[0]].contrast]
        self._genes, self._group = np.arange(len(study.genes)), self.excerpts.groups(self.question)
        self._donors = Donors(self.excerpts, self._group)
        groups = (
            [self._group == k for k in range(len(self.question.groups))] if self.real else [self._group >= 0]
        )
        self._alike = [Donors(self.excerpts, members - 1) for members in groups]

    def can_confirm(self, size: int) -> bool:
        return self.real and self._donors.per_group.min() >= size + LEAST_DONORS

    def sources(self, size: int) -> list[Donors]:
        """The real groups with enough donors for both sides of a null."""
        return [donors for donors in self._alike if donors.per_group[0] >= 2 * size]

    def rows(self, size: int, number: int) -> list[Row]:
        """With `size` donors a side."""
        first, second = np.random.default_rng([self.excerpts.study.seed, size, number]).spawn(2)
        found = list(self._confirmed(size, first)) if self.can_confirm(size) else []
        if sources := self.sources(size):
            found += self._dealt(sources[number % len(sources)], size, second)
        return [{"contrast": self.question.name, "donors": size, "split": number, **row} for row in found]

    def _confirmed(self, size: int, rng: np.random.Generator) -> Iterator[Row]:
        few, rest = self._donors.divided(np.full(len(self.question.groups), size), rng)
        tested, judges = self._excerpts(few), {}
        for other in self._excerpts(rest):
            if any(one.index == other.index for one in tested) and (judge := judged(other.inquiry)).estimates:
                judges[other.index] = calls_of(judge, self._genes, 1)

        def counts(calls: Calls, at: int) -> Row | None:
            judge = judges.get(tested[at].index)
            return None if judge is None else dict(confirmation(calls, judge))

        return self._run("confirmed", tested, counts, rng)

    def _dealt(self, source: Donors, size: int, rng: np.random.Generator) -> Iterator[Row]:
        kept = source.divided(np.array([2 * size]), rng)[0]
        target = np.isin(source.code, rng.permutation(np.unique(source.code[kept]))[:size])
        if not (null := self._excerpts(kept, self._labelled(target))):
            return
        yield from self._run("null", null, lambda calls, at: {"calls": int(calls.called.sum())}, rng)

        null = [null[at] for at in rng.permutation(len(null))]
        quiet, n_genes = int(len(null) > 1), len(self._genes)
        truths = np.pad(reach(len(null) - quiet, n_genes, rng), ((quiet, 0), (0, 0))) * twofold(n_genes, rng)
        truths += np.sign(truths) * self.entrants[0].settings.min_log2fc * LN2
        truths[:, rng.random(n_genes) >= _CHANGED_SHARE] = 0
        if (reference := self.entrants[0].settings.reference) is not None:
            truths[:, reference] = 0

        def counts(calls: Calls, at: int) -> Row:
            true, false = true_and_false(calls, truths[at])
            return {"calls": true + false, "false": false, "unchanged": at < quiet}

        yield from self._run("thinned", null, counts, rng, truths)

    def _labelled(self, target: Flags) -> Labels:
        labels, sides = self.excerpts.study.labels, [group.side for group in self.question.groups]
        like = [np.argmax(self._group == sides.index(side)) for side in (TARGET, REFERENCE)]
        variables = labels.variables.copy()
        for column in self.question.columns:
            variables[column] = variables[column].array[np.where(target, *like)]
        return replace(labels, variables=variables)

    def _excerpts(self, kept: Flags, labels: Labels | None = None) -> list[Excerpt]:
        found = []
        for index in self.outlines:
            with suppress(Skip):
                found.append(self.excerpts.of(index, kept, labels=labels))
        return found

    def _run(
        self,
        measure: str,
        excerpts: list[Excerpt],
        counts: Callable[[Calls, int], Row | None],
        rng: np.random.Generator,
        truths: Floats | None = None,
    ) -> Iterator[Row]:
        """A workflow that is skipped, or crashes, calls nothing there."""
        inquiries, seed = [one.inquiry for one in excerpts], int(rng.integers(2**62))
        for at, inquiry in enumerate(inquiries if truths is not None else ()):
            assert truths is not None
            change = _change(excerpts[at], truths[at], inquiry.summary.gene_rows)
            sums = thinned_sums(inquiry.summary.sums, change, rng)
            inquiries[at] = replace(inquiry, summary=with_sums(inquiry.summary, sums))
        nothing = Calls.of(*np.zeros((2, len(self._genes))))
        for entrant in self.entrants:
            if entrant.workflow.on_samples:
                hidden: dict[str, Any] = dict.fromkeys(entrant.withheld)
                given = [
                    replace(one, summary=replace(one.summary, **hidden)) if hidden else one
                    for one in inquiries
                ]
                outcomes = run_inquiries(given, entrant.workflow, entrant.settings)
            else:
                own = [None] * len(excerpts) if truths is None else list(truths)
                outcomes = [self._on_cells(entrant, *pair, seed) for pair in zip(excerpts, own, strict=True)]
            for at, outcome in enumerate(outcomes):
                calls = calls_of(outcome, self._genes, entrant.settings.fdr) if outcome.estimates else nothing
                if (row := counts(calls, at)) is not None:
                    cell_type = self.excerpts.study.outlines[excerpts[at].index].cell_type
                    labels = {"measure": measure, "cell_type": cell_type, "workflow": entrant.name}
                    yield labels | row | {"status": outcome.status, "reason": outcome.reason}

    def _on_cells(self, entrant: Entrant, excerpt: Excerpt, truth: Floats | None, seed: int) -> Outcome:
        try:
            if excerpt.index not in self.cells:
                raise Skip("it needs single cells")
            cells = cells_of(self.excerpts.study, self.cells[excerpt.index], excerpt, entrant.settings)
            counts = cells.counts
            if truth is not None:
                keep = keep_for(_change(excerpt, truth, cells.gene_rows) / LN2)
                counts = thin(counts, cells.library, keep, np.random.default_rng([seed, excerpt.index]))
            return run_comparison(
                prepared(cells, counts, entrant.settings), [entrant.workflow], entrant.settings
            )[0]
        except Skip as reason:
            return Outcome(entrant.workflow, None, "skipped", str(reason))


def _change(excerpt: Excerpt, truth: Floats, genes: Ints) -> Floats:
    return pattern_of(excerpt.inquiry.design.matrix, excerpt.inquiry.hypotheses[0].weights) * truth[genes]
