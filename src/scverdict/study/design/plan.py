"""The study's formula and questions, and the design that they give in any set of samples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats
from scverdict.core.design import NEITHER, Design, Hypothesis, RandomTerm
from scverdict.core.span import Span
from scverdict.errors import InputError, Skip, listing
from scverdict.study.columns import codes_of
from scverdict.study.design.batches import (
    Confounding,
    batch_terms,
    confounding_message,
    sharing_batches,
    without_strays,
)
from scverdict.study.design.coding import INTERCEPT, Coding, is_labels
from scverdict.study.design.describe import Kind, adjustments, describe
from scverdict.study.design.formula import Factor, term_name
from scverdict.study.design.labels import Labels, alike, firsts, is_within
from scverdict.study.design.questions import Question, rest_weights
from scverdict.study.design.random_terms import Roles, random_terms
from scverdict.study.design.replicates import LEAST_DONORS, Grouping, informed_by_enough, shortfall


@dataclass(frozen=True)
class Answerable:
    """A question that a design can answer."""

    hypothesis: Hypothesis
    kind: Kind
    description: str


@dataclass(frozen=True)
class Planned:
    design: Design
    answerable: list[Answerable]
    #: By the name of each other question, why it cannot be answered here.
    skipped: dict[str, str]

    @property
    def hypotheses(self) -> tuple[Hypothesis, ...]:
        return tuple(one.hypothesis for one in self.answerable)


@dataclass(frozen=True)
class Plan:
    coding: Coding
    questions: tuple[Question, ...]
    roles: Roles
    batch_names: pd.Index
    #: The columns of nuisance numbers.
    averaged: frozenset[str] = frozenset()
    #: Some methods treat the first donor or batch specially: the largest sample's, or the first by name.
    by_name: bool = False

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Those that a question is about, and then those that interact with them."""
        asked = [factor for question in self.questions for factor in question.tested]
        return tuple(dict.fromkeys([*asked, *(f for question in self.questions for f in question.factors)]))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(factor.column for factor in self.factors))

    def terms_of(self, factors: Iterable[Factor]) -> frozenset[str]:
        """The terms that are made of these factors alone."""
        own = set(factors)
        return frozenset([INTERCEPT, *(term_name(t) for t in self.coding.formula.terms if own >= set(t))])

    def formula(self, random: Iterable[RandomTerm]) -> str:
        names = dict.fromkeys(f"({term.name})" for term in random)
        return "~ " + " + ".join([*map(term_name, self.coding.formula.terms), *names])

    def for_people(self, labels: Labels) -> pd.DataFrame:
        """The table with the first tested column as its condition, and any second as its interaction."""
        table = labels.table.copy()
        for role, name in zip(("condition", "interaction"), self.columns, strict=False):
            position = table.columns.get_loc("batch") if role == "condition" else table.shape[1]
            table.insert(position, role, np.asarray(labels.variables[name]))
        return table

    def design(
        self, labels: Labels, questions: Sequence[Question] | None = None, cells_are_replicates: bool = False
    ) -> Planned:
        """For one cell type's samples, in the order given; by default with all the questions."""
        return _Designer(self, labels, cells_are_replicates).planned(questions or self.questions)


def check_estimable(coding: Coding, variables: pd.DataFrame) -> None:
    """Stop at the first term of a written formula that the whole study cannot estimate."""
    for factor in coding.formula.factors:
        if (column := variables[factor.column]).nunique() < 2:
            raise InputError(f"Term {factor.name!r} is {listing(column.unique())} in every sample.")
    matrix, (first, *others) = coding.matrix(rows := variables.drop_duplicates()), coding.formula.terms[0]
    # Eliminated as blocks, a screen's thousands of levels cost nothing.
    block = coding.codes(first, rows) if first in coding.levels and not others else None
    adds = np.isin(coding.terms, [INTERCEPT, *([] if block is None else [first.name])])
    adds[~adds] = Span(matrix[:, ~adds], block).adds
    if adds.all():
        return
    at = int(np.argmin(adds))
    term, name = coding.terms[at], coding.coefficients[at].name
    if not matrix[:, at].any():
        raise InputError(f"Term {term!r} cannot be estimated, as no sample has {name!r}. Leave the term out.")
    before = matrix[:, :at] / np.linalg.norm(matrix[:, :at], axis=0)
    shares = np.abs(np.linalg.lstsq(before, matrix[:, at] / np.linalg.norm(matrix[:, at]))[0])
    tied = [one for one in dict.fromkeys(coding.terms[:at][shares > 1e-6]) if one not in (INTERCEPT, term)]
    if not tied:
        raise InputError(
            f"Term {term!r} cannot be estimated, as it has more coefficients than the samples have different "
            "values. Make it simpler; or, for an interaction, write * in place of :."
        )
    raise InputError(
        f"Term {term!r} is confounded with {listing(tied)}: its coefficient {name!r} follows from them, so "
        "their effects cannot be separated. Leave one of these terms out."
    )


class _Designer:
    def __init__(self, plan: Plan, labels: Labels, on_cells: bool) -> None:
        self.plan, self.labels, self.on_cells = plan, labels, on_cells
        coding, self.people = plan.coding, plan.for_people(labels)
        self.donor = codes_of(labels.table["donor"], plan.by_name)
        self.cells = labels.table["cells"].to_numpy()
        self.grouping = Grouping(coding, labels.variables)
        # Of two columns that are the same here, the tested one stays.
        tested_terms = plan.terms_of(plan.factors)
        self.order = np.argsort([term not in tested_terms for term in coding.terms], kind="stable")
        self.terms, self.full = coding.terms[self.order], coding.matrix(labels.variables)[:, self.order]
        self.tested = np.array([term in tested_terms for term in self.terms])
        self.span = Span(self.full)
        self.kept = self.span.adds | (self.terms == INTERCEPT)

        self.spread = None
        if labels.batches is not None:
            spread = without_strays(labels.batches.toarray())
            used = np.flatnonzero(spread.any(axis=0))
            if not plan.by_name:
                used = used[np.lexsort(-spread[::-1, used])]
            self.spread, self.batch_names = spread[:, used], plan.batch_names[used]
        self.within, self.across = random_terms(
            coding, plan.roles, plan.averaged, labels, self.donor, self.spread, self.span
        )

    def planned(self, questions: Sequence[Question]) -> Planned:
        weights, skipped = {}, {}
        for question in questions:
            try:
                weights[question.name] = self._checked(question)
            except Skip as reason:
                skipped[question.name] = str(reason)
        design = self._design(list(weights.values()))
        answerable = [self._answerable(design, q, weights[q.name]) for q in questions if q.name in weights]
        return Planned(design, answerable, skipped)

    @cached_property
    def _within_donors(self) -> Span:
        return Span(self.full, self.donor)

    @cached_property
    def _confoundings(self) -> list[tuple[str, pd.Index, Confounding]]:
        """For the batch, and for each grouping of the formula's that donors share."""
        columns, found = self.full[:, self.tested], []
        if self.spread is not None:
            found.append(("Batch", self.batch_names, Confounding(self.spread, columns)))
        for term, grouping in self.plan.coding.formula.random:
            values = self.labels.variables[[factor.column for factor in grouping]].astype(str)
            codes, names = pd.factorize(values.agg(":".join, axis=1))
            if not term and not is_within(codes, self.donor):
                spread = np.eye(len(names))[codes] * self.cells[:, None]
                found.append((f"Term '(1 | {term_name(grouping)})'", names, Confounding(spread, columns)))
        return found

    def _confounded(self, weights: Floats, groups: dict[str, Flags], also: str = "") -> str | None:
        """Several batches a side are replicates of a kind, and their random term allows for them."""
        for subject, names, confounding in self._confoundings:
            if finding := confounding.finding(weights[:, self.tested]):
                spread, zeros = confounding.spread, np.zeros(len(self.donor), int)
                sides = (sharing_batches(spread[rows], zeros[rows]).max() + 1 for rows in groups.values())
                if self.on_cells or min(sides) < LEAST_DONORS:
                    finding = f"{subject} and condition {finding.replace('are ', f'are {also}')}"
                    return confounding_message(spread, names, self.people["condition"], finding)
        return None

    def _checked(self, question: Question) -> Floats:
        """Its weights on all the columns, or `Skip`."""
        groups, weights = self.grouping.named(question), question.weights
        if question.against_rest and all(members.any() for members in groups.values()):
            (factor,) = question.tested
            (own,) = question.groups[0].levels[factor]
            weights = rest_weights(
                self.plan.coding, factor, own, np.setdiff1d(self.grouping.codes[factor], own)
            )
        weights = weights[:, self.order]
        if lacking := shortfall(groups, self.donor, self.cells if self.on_cells else None):
            message = f"The comparison {lacking}."
            if all(members.any() for members in groups.values()):
                if not self.on_cells:
                    message += " For an exploratory test without replicates, pass --cells-are-replicates."
                message += f" {self._confounded(weights, groups, 'also ') or ''}"
            raise Skip(message.strip())
        if not self._can_test(self.span, self._within_donors if self.within else None, weights):
            raise Skip(self._obstacle(question, weights))
        if confounded := self._confounded(weights, groups):
            raise Skip(confounded)
        return weights

    def _can_test(self, span: Span, within_donors: Span | None, weights: Floats) -> bool:
        if not span.estimable(weights):
            return False
        if self.on_cells:
            return bool(self.cells.sum() > span.rank)
        if within_donors is None or within_donors.estimable(weights):
            return len(self.donor) > span.rank
        return within_donors.rank > span.rank  # the difference is the degrees of freedom between donors

    def _obstacle(self, question: Question, weights: Floats) -> str:
        own = self.plan.terms_of(question.factors)
        columns = np.array([term in own for term in self.terms])
        for term in (None, *dict.fromkeys(self.terms[~columns])):
            columns |= self.terms == term
            matrix = self.full * columns
            if not self._can_test(Span(matrix), Span(matrix, self.donor), weights):
                break
        if term is None:
            return (
                f"The samples are too few, or too alike in {listing(question.columns)}, "
                "to estimate the effect."
            )
        return (
            f"Term {term!r} cannot be separated from the condition ({listing(question.columns)}), or leaves "
            "too few samples to estimate the noise. Leave it out."
        )

    def _design(self, weights: list[Floats]) -> Design:
        coding, variables = self.plan.coding, self.labels.variables
        names = np.array([one.name for one in coding.coefficients], object)[self.order]
        factors = (self.grouping.codes[f] for f in self.plan.factors if f in self.grouping.codes)
        others = {name: np.asarray(variables[name]) for name in variables if name not in self.people}
        design = Design(
            formula=self.plan.formula((*self.within, *self.across)),
            samples=self.people.drop(columns="cell_type").assign(**others),
            matrix=self.full[:, self.kept],
            coefficients=tuple(names[self.kept]),
            donor=self.donor,
            group=alike(np.zeros(len(self.donor)), *factors),
            within_donors=self.within,
            across_donors=self.across,
            cells_are_replicates=self.on_cells,
            terms=tuple(self.terms[self.kept]),
            averaged=frozenset(
                term_name(term)
                for term in coding.formula.terms
                if all(factor.column in self.plan.averaged for factor in term)
            ),
        )
        return self._with_fixed_groups(design, weights) if self.on_cells else design

    def _with_fixed_groups(self, design: Design, weights: list[Floats]) -> Design:
        """Where cells are the only noise there are no variances, so donors and batches are fixed effects."""
        matrix, terms, names = design.matrix, design.terms, design.coefficients
        for term in (*design.within_donors, *design.across_donors):
            if term.is_slope:
                continue
            wider = np.hstack([matrix, batch_terms(term.matrix.toarray() * self.cells[:, None])])
            span, name = Span(wider), term.name.removeprefix("1 | ")
            if all(span.estimable(one[:, self.kept]) for one in weights):
                added = wider[:, len(terms) :][:, span.adds[len(terms) :]]
                matrix, terms = np.hstack([matrix, added]), (*terms, *[name] * added.shape[1])
                names = (*names, *(f"{name}[{number + 1}]" for number in range(added.shape[1])))
        added_terms = dict.fromkeys(terms[len(design.terms) :])
        return replace(
            design,
            formula=" + ".join([self.plan.formula(()), *added_terms]),
            matrix=matrix,
            coefficients=names,
            terms=terms,
            averaged=design.averaged.union(added_terms),
            within_donors=(),
            across_donors=(),
        )

    def _answerable(self, design: Design, question: Question, weights: Floats) -> Answerable:
        members, one_of_each = self.grouping.members(question), firsts(design.group)
        sides = [group.side for group in question.groups]
        has_sides = NEITHER not in sides
        hypothesis = Hypothesis(
            name=question.name,
            meaning=question.meaning,
            weights=np.pad(weights[:, self.kept], ((0, 0), (0, len(design.terms) - self.kept.sum()))),
            terms=self.plan.terms_of(question.factors),
            compared=np.any(members, axis=0)[one_of_each],
            side=np.select(members, sides, NEITHER)[one_of_each].astype(np.int8) if has_sides else None,
            two_groups=has_sides
            and len(question.factors) == 1
            and np.abs(weights).max() == 1
            and len(np.unique(self.grouping.codes[question.factors[0]][np.any(members, axis=0)])) == 2,
        )
        kind: Kind = "cells"
        if not self.on_cells:
            kind = "nested"
            if np.bincount(self.donor[hypothesis.compared_in(design)]).max() > 1:
                influence = self._within_donors.influence(weights)
                kind = "paired" if informed_by_enough(influence, members, self.donor) else "repeated"
        unit = "donors" if self.plan.roles.donor else "batches"
        text = describe(design, hypothesis, kind, self.grouping.named(question), unit)
        return Answerable(hypothesis, kind, " ".join([text, *self._adjustments(design, hypothesis)]))

    def _adjustments(self, design: Design, hypothesis: Hypothesis) -> Iterable[str]:
        def worded(factors: tuple[Factor, ...]) -> str:
            if len(factors) > 1 or factors[0].transforms:
                return term_name(factors)
            labels = is_labels(self.labels.variables[factors[0].column])
            return f"{factors[0].column!r} ({'categorical' if labels else 'continuous'})"

        others = [term for term in self.plan.coding.formula.terms if term_name(term) not in hypothesis.terms]
        used = [worded(term) for term in others if term_name(term) in design.terms]
        redundant = [worded(term) for term in others if term_name(term) not in design.terms]
        used += dict.fromkeys(design.terms[self.kept.sum() :])
        used += [f"({term.name})" for term in (*design.within_donors, *design.across_donors)]
        roles = self.plan.roles
        if roles.batch and roles.donor and not {roles.batch, f"(1 | {roles.batch})"} & set(used):
            redundant.append("batch")
        return adjustments(used, redundant)
