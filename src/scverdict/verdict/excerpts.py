"""Some of a study's samples and genes, under its own labels or others, ready for a sample-level workflow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.inquiry import Inquiry
from scverdict.errors import Skip
from scverdict.study.design.labels import Labels
from scverdict.study.design.questions import Question
from scverdict.study.design.replicates import Grouping
from scverdict.study.passes import salt_for
from scverdict.study.study import Outline, Study, pool


@dataclass(frozen=True)
class Excerpt:
    """Of the outline at `index`: these `rows` of the study's samples, and one hypothesis."""

    index: int
    rows: Ints
    inquiry: Inquiry

    def without_unseen_genes(self) -> "Excerpt":
        summary = self.inquiry.summary
        return replace(
            self, inquiry=replace(self.inquiry, summary=summary.of_genes(summary.sums.sum(axis=0) > 0))
        )


class Excerpts:
    """Its orders follow from the counts, so that no draw depends on labels."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.questions = {question.name: question for question in study.plan.questions}
        self._totals = study.sums @ np.ones(len(study.genes))
        self._gene_totals: dict[int, Floats] = {}

    @cached_property
    def order(self) -> Ints:
        """The rows of the study's samples, the largest first."""
        return np.lexsort((self.study.sums @ salt_for(len(self.study.genes)), -self._totals))

    def largest_first(self, indices: Sequence[int]) -> list[int]:
        outlines = self.study.outlines
        return sorted(indices, key=lambda at: -self._totals[outlines[at].rows[outlines[at].compared]].sum())

    def groups(self, question: Question) -> Ints:
        """Per row of the study's samples: its group in the question, or -1."""
        members = self._grouping.members(question)
        return np.select(members, range(len(members)), -1)

    @cached_property
    def _grouping(self) -> Grouping:
        return Grouping(self.study.plan.coding, self.study.labels.variables)

    def gene_totals(self, outline: Outline) -> Floats:
        if outline.part not in self._gene_totals:
            own = np.full(len(self._totals), -1)
            own[outline.rows] = 0
            self._gene_totals[outline.part] = pool(self.study.sums, own)[0]
        return self._gene_totals[outline.part]

    def of(self, index: int, kept: Flags, genes: Ints | None = None, labels: Labels | None = None) -> Excerpt:
        """The outline's samples among the `kept` rows; `Skip` if they cannot answer its question."""
        study, outline = self.study, self.study.outlines[index]
        rows = outline.rows[kept[outline.rows]]
        if not len(rows):
            raise Skip("no sample is left")
        summary = study.summary(rows, genes)
        if not (share := summary.sums.sum(axis=1) / self._totals[rows]).all():
            return self.of(index, np.isin(np.arange(len(kept)), rows[share > 0]), genes, labels)
        if summary.squares is not None and summary.total_squares is not None:
            # As if the cells had only these genes.
            squares, total_squares = summary.squares / share[:, None], summary.total_squares * share**2
            summary = replace(summary, squares=squares, total_squares=total_squares)
        real = Excerpt(index, rows, Inquiry(summary, outline.design, (outline.hypothesis,), study.seed))
        if labels is None and len(rows) == len(outline.rows):
            return real
        return self.relabelled(real, labels or study.labels)

    def relabelled(self, excerpt: Excerpt, labels: Labels) -> Excerpt:
        outline = self.study.outlines[excerpt.index]
        question, on_cells = self.questions[outline.contrast], outline.design.cells_are_replicates
        planned = self.study.plan.design(labels.take(excerpt.rows), [question], on_cells)
        if not planned.answerable:
            raise Skip(planned.skipped[question.name])
        inquiry = replace(excerpt.inquiry, design=planned.design, hypotheses=planned.hypotheses)
        return replace(excerpt, inquiry=inquiry)
