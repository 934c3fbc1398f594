"""A design as fixed effects, for methods that have no random ones.

They must not count a donor's samples as replicates, so samples that are alike are summed, and a donor that
still has several becomes a block.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.design import Design, Hypothesis, RandomTerm
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.model import Model, build_model
from scverdict.core.span import Span
from scverdict.errors import Skip
from scverdict.study.design.batches import (
    batch_terms,
    is_one_batch_each,
    leaves_too_little,
    sharing_batches,
    without_strays,
)
from scverdict.study.design.labels import alike, firsts, indicators, is_within, mean_by
from scverdict.study.design.replicates import informed_by_enough

#: A sample of fewer cells is summed with those of its donor that are alike, even where they could stay apart.
_SCANT = 10
_BATCHES_AS_REPLICATES = (
    "Too few batches hold both conditions to take the batch effect out, so the samples of one batch and "
    "condition are summed into one replicate."
)
#: "blocked" on any donor with several sums, and on batches. "repeated" leaves the donors to the method.
#: "plain" ignores both. "batches" sums each batch into a replicate, which "own batches" already are.
_How = Literal["blocked", "repeated", "plain", "batches", "own batches"]
_NO_RANDOM_EFFECT = (
    "it has no random effect for the donor, and here a donor's samples differ in the model, so they can "
    "neither be summed nor blocked on"
)
_NO_RANDOM_SLOPE = (
    "it compares slopes between groups of donors, and with no random slope it would count a donor's samples "
    "as replicates"
)


class _BatchInTheWay(Skip):
    """The hypothesis could be tested, but for the batch."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Sums of the design's samples, the largest first."""

    design: Design
    #: For each sample of the design, its sum, or -1.
    member: Ints
    #: Per sum: its replicate, and its fixed effect among those that solvers eliminate.
    donor: Ints
    block: Ints
    #: Sums × the design's coefficients, and × the batch terms that `block` does not hold.
    columns: Floats
    batch_columns: Floats
    paired: bool
    how: _How

    @property
    def notes(self) -> tuple[str, ...]:
        return (_BATCHES_AS_REPLICATES,) if self.how == "batches" else ()

    @property
    def repeated(self) -> Ints | None:
        """Each sum's donor, where the method itself must allow for their correlation."""
        return self.donor if self.how == "repeated" and len(self.donor) > self.donor.max() + 1 else None

    @cached_property
    def span(self) -> Span:
        return Span(np.hstack([self.columns, self.batch_columns]), self.block)

    @cached_property
    def without_batches(self) -> Span:
        return Span(self.columns, self.donor if self.paired else None)

    @cached_property
    def first(self) -> Ints:
        """One sample of each sum."""
        return firsts(self.member)[int(self.member.min() < 0) :]

    def sum(self, values: Floats) -> Floats:
        """From the design's samples to the sums."""
        return np.asarray(self._adding @ values)

    @cached_property
    def _adding(self) -> csr_array:
        return csr_array(indicators(self.member).T)

    @cached_property
    def samples(self) -> pd.DataFrame:
        samples, names = self.design.samples, [[] for _ in self.donor]  # type: ignore[var-annotated]
        for member, name in zip(self.member, samples["sample"], strict=True):
            if member >= 0:
                names[member].append(name)
        shown = ("sample", "donor", "condition", "batch", "cells", "interaction")
        table = {name: samples[name].array[self.first] for name in shown if name in samples}
        cells = self.sum(samples["cells"].to_numpy()).astype(int)
        return pd.DataFrame(table | {"sample": list(map(" + ".join, names)), "cells": cells})

    def terms(self, hypothesis: Hypothesis) -> tuple[Floats, Floats, Floats]:
        """Sums × terms: those that every model needs, the adjusters, and the tested ones."""
        columns, weights = _centred(self.columns), hypothesis.weights
        pivots = _pivots(weights)
        tested = columns[:, pivots] @ np.linalg.inv(weights[:, pivots])
        others = columns - tested @ weights
        free = np.ones(columns.shape[1], bool)
        free[[0, *pivots]] = False
        needed = self.design.columns_of(hypothesis.terms)
        structure, adjusters = (_standardised(others[:, free & own]) for own in (needed, ~needed))
        return structure, np.hstack([adjusters, self.batch_columns]), tested

    def fixed(self, hypothesis: Hypothesis, has_batches: bool = False) -> FixedDesign:
        """Of a joint test, only the last term is `tested`."""
        structure, adjusters, tested = self.terms(hypothesis)
        return FixedDesign(
            kind="cells" if self.design.cells_are_replicates else "paired" if self.paired else "nested",
            samples=self.samples,
            donor=self.donor,
            block=self.block,
            adjusters=adjusters,
            structure=np.hstack([structure, tested[:, :-1]]),
            tested=tested[:, -1],
            side=None if hypothesis.side is None else hypothesis.side[self.design.group[self.first]],
            description=self.design.formula,
            has_batches=has_batches,
        )

    def model_for(
        self, hypotheses: Sequence[Hypothesis], adjusted: bool = True
    ) -> tuple[Model, Callable[[Hypothesis], Floats]]:
        """One model for them all, and each one's weights on its `columns`. Several need an adjusted one."""
        if len(hypotheses) == 1:
            model = self.fixed(hypotheses[0]).model(adjusted)
            return model, lambda one: np.eye(model.columns.shape[1])[-len(one.weights) :]
        kept, more = self.span.adds, self.batch_columns.shape[1]
        columns = _centred(np.hstack([self.columns, self.batch_columns])[:, kept])
        unit = np.where(_is_number(columns), columns.std(axis=0), 1)
        model = build_model(columns[:, -1] / unit[-1], self.block, (columns / unit)[:, :-1])
        return model, lambda one: np.pad(one.weights, ((0, 0), (0, more)))[:, kept] / unit

    def doubts(self, hypothesis: Hypothesis) -> list[RandomTerm]:
        """The terms that make a blocked donor's sums dependent, in a way that bears on the hypothesis."""
        if not self.paired or not self._dependent:
            return []
        influence = self.span.influence(hypothesis.weights)
        assert influence is not None
        least = 1e-8 * np.abs(influence).max()
        return [term for term, effects in self._dependent if np.abs(effects.T @ influence).max() > least]

    @cached_property
    def _dependent(self) -> list[tuple[RandomTerm, csr_array]]:
        """The terms within donors that have an effect on several sums, with sums × those effects."""
        cells = self.design.samples["cells"].to_numpy()
        averaging = indicators(self.member, cells / self.sum(cells)[self.member]).T
        summed = ((term, averaging @ term.matrix) for term in self.design.within_donors)
        return [(term, effects) for term, effects in summed if (effects != 0).sum(axis=0).max() > 1]


@dataclass(frozen=True, eq=False)
class Layouts:
    """The layouts of one design. Hypotheses that can share one get the same object, and so one fit."""

    design: Design
    #: Each sample's counts in all genes, which order sums of equally many cells.
    totals: Floats
    by_name: bool = False
    _made: dict[tuple[bytes, str], Layout] = field(default_factory=dict)
    _alike: dict[bytes, Ints] = field(default_factory=dict)

    def adjusted(self, hypothesis: Hypothesis) -> Layout:
        """Or `Skip`."""
        design = self.design
        layout = self._first_sound(hypothesis, self._summing(~design.columns_of(design.averaged)))
        slopes = any(term.is_slope for term in layout.doubts(hypothesis))
        compared = design.group[hypothesis.compared_in(design)]
        if slopes and np.ptp(compared) and is_within(design.donor, design.group):
            raise Skip(_NO_RANDOM_SLOPE)
        return layout

    def by_condition(self, hypothesis: Hypothesis, at_all_costs: bool = False) -> Layout:
        """As in the papers, one sum per donor and condition, whatever the covariates.

        Two groups always get a layout, in which a donor counts at most once in each. So does any hypothesis
        of a method that allows for donors itself or ignores them, `at_all_costs`.
        """
        member = self._summing(self.design.columns_of(hypothesis.terms))
        try:
            return self._first_sound(hypothesis, member)
        except Skip:
            if hypothesis.two_groups or at_all_costs:
                return self._layout(member, "plain")
            raise

    def of_all(self, hypotheses: Sequence[Hypothesis]) -> Layout:
        """One sum per donor and condition, of all the samples, with no blocks."""
        terms = frozenset().union(*(hypothesis.terms for hypothesis in hypotheses))
        return self._layout(self._summing(self.design.columns_of(terms)), "plain")

    def repeated(self, hypothesis: Hypothesis) -> Layout | None:
        """Every sample as it is, where donors have several and the hypothesis can be estimated."""
        design = self.design
        if len(design.donor) == design.donor.max() + 1:
            return None
        member = self._summing(~design.columns_of(design.averaged))
        scant = np.bincount(member, design.samples["cells"].to_numpy() < _SCANT)[member] > 0
        if scant.any() and design.samples["cells"].max() > 1:
            member = alike(member, np.where(scant, -1, np.arange(len(member))))
        else:
            member = np.arange(len(member))
        try:
            return self._checked(self._layout(member, "repeated"), hypothesis)
        except Skip:
            return None

    def _summing(self, apart: Flags) -> Ints:
        """A code shared by a donor's samples that are alike in these columns."""
        if (key := apart.tobytes()) not in self._alike:
            rows = np.unique(self.design.matrix[:, apart], axis=0, return_inverse=True)[1]
            self._alike[key] = alike(self.design.donor, rows)
        return self._alike[key]

    def _first_sound(self, hypothesis: Hypothesis, member: Ints) -> Layout:
        """All samples, as they help to estimate the noise; or the compared ones; or their batches."""
        compared = hypothesis.compared_in(self.design)
        if not compared.all():
            try:
                return self._checked(self._layout(member, "blocked"), hypothesis)
            except Skip:
                member = np.where(compared, member, -1)
        try:
            return self._checked(self._layout(member, "blocked"), hypothesis)
        except _BatchInTheWay:
            tested = self.design.matrix[compared][:, self.design.columns_of(hypothesis.terms)]
            group = np.unique(tested, axis=0, return_inverse=True)[1]
            own = np.unique(member[compared], return_inverse=True)[1]
            spread = indicators(own).T @ np.hstack(list(self._spreads()))[compared]
            units = member.copy()
            units[compared] = sharing_batches(without_strays(spread), group[firsts(own)])[own]
            merged = units.max() < own.max()
            return self._checked(self._layout(units, "batches" if merged else "own batches"), hypothesis)

    def _spreads(self) -> Iterator[Floats]:
        cells = self.design.samples["cells"].to_numpy()
        return (term.matrix.toarray() * cells[:, None] for term in self.design.across_donors)

    def _checked(self, layout: Layout, hypothesis: Hypothesis) -> Layout:
        design, weights = self.design, hypothesis.weights
        if any(term.is_slope for term in design.across_donors):
            raise Skip("it has no random effects, and the formula has a random slope across donors")
        size = design.samples["cells"].sum() if design.cells_are_replicates else len(layout.donor)
        group, compared = design.group[layout.first], hypothesis.compared_in(design)[layout.first]
        groups = [group == code for code in np.unique(group[compared])]
        if hypothesis.side is not None and not hypothesis.two_groups:
            groups = [hypothesis.side[group] == side for side in (0, 1)]
        alone = layout.without_batches.influence(weights)
        enough = design.cells_are_replicates or informed_by_enough(alone, groups, layout.donor)
        if alone is None or not enough or size <= layout.without_batches.rank:
            raise Skip(_NO_RANDOM_EFFECT if layout.paired else "too few sums are left to estimate the noise")
        if size <= layout.span.rank or leaves_too_little(alone, layout.span.influence(weights)):
            raise _BatchInTheWay("too few batches hold both conditions to take the batch effect out")
        return layout

    def _layout(self, member: Ints, how: _How) -> Layout:
        if (key := (member.tobytes(), how)) not in self._made:
            self._made[key] = self._made_anew(member, how)
        return self._made[key]

    def _made_anew(self, member: Ints, how: _How) -> Layout:
        design, rows = self.design, np.flatnonzero(member >= 0)
        cells, own = design.samples["cells"].to_numpy()[rows], alike(member[rows])
        largest_first = np.lexsort((-np.bincount(own, self.totals[rows]), -np.bincount(own, cells)))
        own, member = np.argsort(largest_first)[own], np.full(len(member), -1)
        member[rows] = own
        donor = self._codes(design.donor[rows][firsts(own)]) if how != "batches" else np.arange(own.max() + 1)
        paired = len(donor) > donor.max() + 1 and how not in ("plain", "repeated")
        block, terms = donor * paired, np.empty((len(donor), 0))
        for spread in self._spreads() if how in ("blocked", "repeated") else ():
            summed = without_strays(indicators(member).T @ spread)
            if is_one_batch_each(summed) and not block.any():
                block = self._codes(summed.argmax(axis=1))
            elif Span(more := batch_terms(summed), block).adds.any():
                terms = np.hstack([terms, more])
        columns = mean_by(own, design.matrix[rows], cells)
        return Layout(design, member, donor, block, columns, terms, paired, how)

    def _codes(self, values: Ints) -> Ints:
        return np.asarray(pd.factorize(values, sort=self.by_name)[0])


def is_balanced(layout: Layout) -> bool:
    """Whether every donor gives as many sums as any other, so that blocking on them loses nothing."""
    return layout.paired and is_within(np.zeros(layout.donor.max() + 1, int), np.bincount(layout.donor))


def _pivots(weights: Floats) -> list[int]:
    """One column for each row, which the rows' own coefficients can replace."""
    rest, pivots = weights.astype(float), []
    for row in rest:
        pivots.append(int(np.argmax(np.abs(row) + 1e-9 * row)))
        rest -= np.outer(rest[:, pivots[-1]] / row[pivots[-1]], row)
    return pivots


def _is_number(columns: Floats) -> Flags:
    return np.asarray(((columns != 0) & (columns != 1)).any(axis=0))


def _centred(columns: Floats) -> Floats:
    """Indicators stay as they are, since some solvers have a fast path for plain groups."""
    return np.asarray(columns - columns.mean(axis=0) * _is_number(columns))


def _standardised(columns: Floats) -> Floats:
    spread = columns.std(axis=0)
    varies = spread > 1e-9 * np.abs(columns).max(axis=0)
    return np.asarray(columns[:, varies] / np.where(_is_number(columns), spread, 1)[varies])
