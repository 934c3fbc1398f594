"""A formula's columns, with R's treatment contrasts. They mean the same in every cell type."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError
from scverdict.study.columns import as_labels
from scverdict.study.design.formula import Factor, Formula, Term, term_name

INTERCEPT = "Intercept"
MOST_COEFFICIENTS = 10_500


@dataclass(frozen=True)
class Coefficient:
    name: str
    term: Term
    #: For each factor of the term: a level's code, or which of a number's columns.
    parts: tuple[int, ...]


@dataclass(frozen=True)
class Coding:
    """`variables` is always a table of the formula's columns: categories for labels, and floats."""

    formula: Formula
    #: For each factor of labels; the first is its reference.
    levels: Mapping[Factor, pd.Index]
    #: For each factor of numbers, what each of its transforms learned from the study: knots, a mean.
    states: Mapping[Factor, list[dict[str, Any]]]
    widths: Mapping[Factor, int]

    @classmethod
    def of(cls, formula: Formula, variables: pd.DataFrame, references: Mapping[str, str]) -> "Coding":
        """`variables` has one row per library, and `references` the first level of some columns."""
        levels, widths = {}, {}
        states: dict[Factor, list[dict[str, Any]]] = {}
        for factor in formula.factors:
            column = variables[factor.column]
            if factor.as_labels or (is_labels(column) and not factor.transforms):
                own = _labels(column).categories
                first = own == references.get(factor.column)
                levels[factor] = own[first].append(own[~first])
            else:
                states[factor] = [{} for _ in factor.transforms]
                widths[factor] = _transformed(factor, column, states[factor]).shape[1]
        coding = cls(formula, levels, states, widths)
        sizes = {term: prod(len(coding._parts(term, f)) for f in term) for term in formula.terms}
        if sum(sizes.values()) > MOST_COEFFICIENTS:
            raise InputError(
                f"Term {term_name(max(sizes, key=sizes.__getitem__))!r} brings the model to "
                f"{sum(sizes.values()):,} coefficients, and the limit is {MOST_COEFFICIENTS:,}."
            )
        return coding

    def has_term(self, factors: Term) -> bool:
        return not factors or frozenset(factors) in self._terms

    @cached_property
    def _terms(self) -> set[frozenset[Factor]]:
        return set(map(frozenset, self.formula.terms))

    def against_reference(self, term: Term, factor: Factor) -> bool:
        """Where the model lacks the term without this factor, every level has a column."""
        return factor in self.levels and self.has_term(tuple(one for one in term if one != factor))

    def _parts(self, term: Term, factor: Factor) -> range:
        if factor in self.levels:
            return range(self.against_reference(term, factor), len(self.levels[factor]))
        return range(self.widths[factor])

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        def name(term: Term, factor: Factor, part: int) -> str:
            if factor in self.levels:
                mark = "T." * self.against_reference(term, factor)
                return f"{factor.name}[{mark}{self.levels[factor][part]}]"
            return f"{factor.name}[{part + 1}]" if self.widths[factor] > 1 else factor.name

        return [
            Coefficient(":".join(map(name, [term] * len(term), term, parts)) or INTERCEPT, term, parts)
            for term in ((), *self.formula.terms)
            for parts in product(*(self._parts(term, factor) for factor in term))
        ]

    @cached_property
    def terms(self) -> np.ndarray:
        """The name of each coefficient's term."""
        return np.array([term_name(one.term) or INTERCEPT for one in self.coefficients], object)

    @cached_property
    def _positions(self) -> dict[frozenset[tuple[Factor, int]], int]:
        keys = (frozenset(zip(one.term, one.parts, strict=True)) for one in self.coefficients)
        return {key: position for position, key in enumerate(keys)}

    def row(self, parts: Mapping[Factor, int]) -> Floats:
        """The model's row at these levels, or at one unit of these numbers, with all else at its baseline."""
        row = np.zeros(len(self.coefficients))
        for size in range(len(parts) + 1):
            for some in combinations(parts.items(), size):
                if (position := self._positions.get(frozenset(some))) is not None:
                    row[position] = 1
        return row

    def codes(self, factor: Factor, variables: pd.DataFrame) -> Ints:
        labels = _labels(variables[factor.column])
        return np.asarray(self.levels[factor].get_indexer(labels.categories)[labels.codes])

    def numbers(self, factor: Factor, variables: pd.DataFrame) -> Floats:
        """Rows × the factor's columns."""
        return _transformed(factor, variables[factor.column], self.states[factor])

    def matrix(self, variables: pd.DataFrame) -> Floats:
        """Rows × coefficients, of any rank."""

        def columns(term: Term) -> Iterator[Floats]:
            for factor in term:
                if factor in self.levels:
                    yield self.codes(factor, variables)[:, None] == np.array(self._parts(term, factor))
                else:
                    yield self.numbers(factor, variables)

        return np.hstack([products(len(variables), *columns(term)) for term in ((), *self.formula.terms)])


def products(n_rows: int, *tables: Floats) -> Floats:
    """Every product of one column from each table, with the last table's changing fastest."""
    result = np.ones((n_rows, 1))
    for table in tables:
        result = (result[:, :, None] * table[:, None, :]).reshape(n_rows, -1)
    return result


def is_labels(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _labels(column: pd.Series) -> pd.Categorical:
    return column.array if is_labels(column) else as_labels(column)


def _transformed(factor: Factor, column: pd.Series, states: list[dict[str, Any]]) -> Floats:
    if is_labels(column):
        raise InputError(f"Term {factor.name!r} needs numbers, and column {factor.column!r} holds labels.")
    values = column.to_numpy(float)
    for step, state in zip(factor.transforms, states, strict=True):
        try:
            with np.errstate(all="ignore"):
                values = _apply(step.function, dict(step.arguments), values, state)
        except ValueError as error:
            raise InputError(f"Term {factor.name!r} cannot be computed. {error}") from None
        if not np.isfinite(values).all():
            raise InputError(
                f"Term {factor.name!r} cannot be computed from column {factor.column!r}, whose "
                f"{column.nunique():,} different values run from {column.min():g} to {column.max():g}."
            )
    return values.reshape(len(values), -1)


def _apply(function: str, arguments: dict[str, Any], values: Floats, state: dict[str, Any]) -> Floats:
    if function == "+":
        return np.asarray(values + arguments["shift"])
    if function == "log":
        return np.log(values)
    from formulaic import transforms

    if function == "bs":
        basis = transforms.basis_spline(values, **arguments, extrapolation="extend", _state=state)
        return np.column_stack(list(basis.values()))
    if function == "poly" and not state and arguments.get("degree", 1) >= len(np.unique(values)):
        raise ValueError("Its degree must be less than the number of different values.")
    return np.asarray(getattr(transforms, function)(values, **arguments, _state=state))
