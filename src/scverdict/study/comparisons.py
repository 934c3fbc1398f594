"""Making each outline's `Comparison`, when a workflow that needs cells asks for it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.inquiry import Inquiry
from scverdict.core.span import Span
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.study import passes
from scverdict.study.cells import Cells
from scverdict.study.comparison import Comparison
from scverdict.study.design.batches import without_strays
from scverdict.study.design.blocking import Layout, Layouts
from scverdict.study.design.coding import INTERCEPT, is_labels
from scverdict.study.design.formula import term_name
from scverdict.study.gathering import Ungathered
from scverdict.study.gene_filter import testable_in
from scverdict.study.read.spool import CellCounts
from scverdict.study.samples import Samples
from scverdict.study.study import Outline, Study

NO_CELLS = "it needs single cells, and the input holds sums"
NO_JOINT_TEST = "it tests one effect, and cannot take a joint test"


@dataclass(eq=False)
class Comparisons:
    """One for each of the study's outlines. It holds on to the input's counts."""

    study: Study
    counts: CellCounts
    cells: Cells
    samples: Samples
    tally: passes.Tally
    recipe: Recipe

    def __post_init__(self) -> None:
        self._cell_type = lru_cache(1)(self._of_cell_type)
        self._ungathered = lru_cache(1)(self._comparison)

    def __reduce__(self) -> tuple[Any, ...]:
        return Comparisons, tuple(getattr(self, field.name) for field in fields(self))

    def __getitem__(self, index: int) -> Comparison:
        """Or `Skip`, where the input holds sums or the hypothesis is a joint one."""
        return replace(self._ungathered(index))  # a copy, so that the cells that it gathers go with it

    def _comparison(self, index: int) -> Comparison:
        study, outline = self.study, self.study.outlines[index]
        if not study.has_cells:
            raise Skip(NO_CELLS)
        if (hypothesis := outline.hypothesis).is_joint:
            raise Skip(NO_JOINT_TEST)
        inquiry, layouts, chosen, library = self._cell_type(outline.part)
        layout, summary = layouts.by_condition(hypothesis, at_all_costs=True), inquiry.summary
        genes = testable_in(summary, layouts.of_all([hypothesis]), [hypothesis], self.recipe)
        if not genes.any():
            raise Skip("no gene has enough counts in the compared samples")
        summary = summary.of_genes(genes)
        keep = layout.member[library] >= 0
        keep[keep] = self._have_counts(chosen[keep], summary.gene_rows)
        order = np.flatnonzero(keep)[np.argsort(layout.member[library[keep]], kind="stable")]
        chosen, library = chosen[order], library[order]
        rows, sample = self.cells.labels.index.to_numpy()[chosen], layout.member[library].astype(np.int32)
        assert summary.detected is not None
        detected = layout.sum(summary.detected)
        identity = np.random.SeedSequence([study.seed, len(rows), detected.shape[1], int(detected.sum())])
        return Comparison(
            cell_type=outline.cell_type,
            contrast=outline.contrast,
            cells=Ungathered(self.counts, rows, sample, summary.gene_rows, detected),
            sums=layout.sum(summary.sums),
            gene_rows=summary.gene_rows,
            sample=sample,
            library=library,
            batch=self._batch_codes(chosen, layout.donor[sample]),
            covariates=np.hstack([np.empty((len(rows), 0)), *self._covariates(outline, chosen, library)]),
            design=layout.fixed(hypothesis, self._has_batches(outline, layout)),
            seed=int(identity.generate_state(1)[0] >> 1),
            two_groups=hypothesis.two_groups,
            inquiry=replace(inquiry, hypotheses=(hypothesis,)),
        )

    def _of_cell_type(self, part: int) -> tuple[Inquiry, Layouts, Ints, Ints]:
        """With its cells, among the chosen ones in the order of their counts, and their rows."""
        cell_type = self.study.cell_types[part]
        inquiry = self.study.inquiry(cell_type)
        library = np.full(len(self.study.samples), -1)
        library[cell_type.rows] = np.arange(len(cell_type.rows))
        chosen = np.flatnonzero(library[self.samples.of_cell] >= 0)
        rows = self.cells.labels.index.to_numpy()[chosen]
        chosen = chosen[np.lexsort((self.tally.fingerprint[rows], self.tally.total[rows]))]
        layouts = Layouts(cell_type.design, inquiry.summary.sums.sum(axis=1), self.recipe.batches_by_name)
        return inquiry, layouts, chosen, library[self.samples.of_cell[chosen]]

    def _have_counts(self, chosen: Ints, gene_rows: Ints) -> Flags:
        rows, genes = self.cells.labels.index.to_numpy()[chosen], np.zeros(self.counts.shape[1], bool)
        genes[gene_rows] = True
        found = genes[self.tally.top_gene[rows]]
        found[~found] = passes.has_counts(self.counts, rows[~found], genes)
        return np.asarray(found)

    def _batch_codes(self, chosen: Ints, donor: Ints) -> Ints:
        if "batch" in self.cells.labels:
            codes = self.cells.labels["batch"].cat.codes.to_numpy()[chosen]
            batch = pd.factorize(codes, sort=self.recipe.batches_by_name)[0]
            if batch.any():
                return np.asarray(batch, np.int32)
        return donor.astype(np.int32)

    def _has_batches(self, outline: Outline, layout: Layout) -> bool:
        """Whether the cells lie in several batches, beyond any donors, within which the effect shows."""
        batches = self.study.labels.batches
        if batches is None or layout.how in ("batches", "own batches"):
            return False
        if not (self.study.plan.roles.donor or outline.design.cells_are_replicates):
            return False
        sample, batch = np.nonzero(without_strays(layout.sum(batches[outline.rows].toarray())))
        own = outline.design.columns_of(outline.hypothesis.terms)
        span = Span(layout.columns[:, own][sample], batch)
        return bool(np.ptp(batch)) and span.estimable(outline.hypothesis.weights[:, own])

    def _covariates(self, outline: Outline, chosen: Ints, library: Ints) -> Iterator[Floats]:
        """Cells × terms: each cell's own value of a plain column, and else its sample's."""
        design = outline.design
        for term in self.cells.formula.terms:
            if (name := term_name(term)) in (*outline.hypothesis.terms, INTERCEPT):
                continue
            if len(term) == 1 and not term[0].transforms:
                yield _coded(self.cells.variables[term[0].column].iloc[chosen])
            else:
                yield design.matrix[:, design.columns_of([name])][library]


def _coded(column: pd.Series) -> Floats:
    """A number standardised, or an indicator for each label but the commonest."""
    if is_labels(column):
        codes = column.cat.codes.to_numpy()
        return np.asarray(codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1:], float)
    values = column.to_numpy()
    distinct = np.unique(values)
    return np.asarray((values - distinct.mean()) / (distinct.std() or 1))[:, None]
