"""The random terms of one cell type, which follow from the formula and from what varies within donors."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from scverdict.arrays import Floats, Ints
from scverdict.core.design import RandomTerm
from scverdict.core.span import Span
from scverdict.study.design.batches import batch_terms, is_one_batch_each
from scverdict.study.design.coding import Coding, products
from scverdict.study.design.formula import Factor, Term, term_name
from scverdict.study.design.labels import Labels, alike, indicators, is_within

#: With two samples a donor's slope cannot be told from the samples' own noise.
_LEAST_FOR_SLOPE = 3


@dataclass(frozen=True)
class Roles:
    """The names of the user's columns, as a formula writes them; None for one that was not given."""

    donor: str | None
    sample: str | None
    batch: str | None


def random_terms(
    coding: Coding,
    roles: Roles,
    averaged: frozenset[str],
    labels: Labels,
    donor: Ints,
    spread: Floats | None,
    fixed: Span,
) -> tuple[tuple[RandomTerm, ...], tuple[RandomTerm, ...]]:
    """Those within donors, and those across them. Terms that the rest would make redundant are left out.

    `averaged` are the columns of nuisance numbers, which get no slopes.
    """
    builder = _Builder(coding, labels.variables, fixed)
    if unit := roles.donor or roles.batch:
        builder.add(unit, donor)
        for term in coding.formula.terms:
            varying = tuple(f for f in term if not is_within(donor, labels.variables[f.column].to_numpy()))
            if not averaged.intersection(factor.column for factor in varying):
                builder.add(unit, donor, varying)
    if roles.sample:
        builder.add(roles.sample, labels.library)
    if roles.batch and spread is not None:
        builder.add_batch(roles.batch, spread)
    for term, grouping in coding.formula.random:
        codes = alike(*(labels.variables[factor.column].to_numpy() for factor in grouping))
        builder.add(term_name(grouping), codes, term)

    def in_donors(term: RandomTerm) -> bool:
        rows, effects = term.matrix.nonzero()
        return is_within(pd.factorize(effects)[0], donor[rows])

    within = tuple(filter(in_donors, builder.terms))
    return within, tuple(term for term in builder.terms if not any(term is one for one in within))


class _Builder:
    def __init__(self, coding: Coding, variables: pd.DataFrame, fixed: Span) -> None:
        self._coding, self._variables, self._fixed = coding, variables, fixed
        self._seen: set[tuple[bytes, Term]] = set()
        self.terms: list[RandomTerm] = []

    def add(self, name: str, codes: Ints, term: Term = ()) -> None:
        """An effect for each of these codes and each level of the term, or a slope on its numbers."""
        factors = [factor for factor in term if factor in self._coding.levels]
        numbers = tuple(factor for factor in term if factor not in factors)
        name = ":".join([name, *(factor.name for factor in factors)])
        group = alike(codes, *(self._coding.codes(factor, self._variables) for factor in factors))
        if (key := (group.tobytes(), numbers)) in self._seen:
            return
        self._seen.add(key)
        if numbers:
            self.terms += self._slope(name, group, numbers)
        elif group.max() + 1 < len(group):
            self._add_intercepts(
                name, indicators(group if factors else np.unique(codes, return_inverse=True)[1])
            )

    def add_batch(self, name: str, spread: Floats) -> None:
        if is_one_batch_each(spread):
            self.add(name, spread.argmax(axis=1))
        elif np.count_nonzero(spread, axis=0).max() > 1 and batch_terms(spread).size:
            self._add_intercepts(name, csr_array(spread / spread.sum(axis=1, keepdims=True)))

    def _add_intercepts(self, name: str, matrix: csr_array) -> None:
        if matrix.shape[1] > self._fixed.rank or np.abs(self._fixed.residuals(matrix.toarray())).max() > 1e-6:
            self.terms.append(RandomTerm(f"1 | {name}", matrix))

    def _slope(self, name: str, group: Ints, numbers: tuple[Factor, ...]) -> Iterator[RandomTerm]:
        values = products(len(group), *(self._coding.numbers(factor, self._variables) for factor in numbers))
        enough = np.bincount(group)[group] >= _LEAST_FOR_SLOPE
        if enough.any() and not is_within(alike(group[enough]), values[enough]):
            # Whitened, so that a spline's basis plays no part, and with a variance of 1 in all.
            directions, lengths, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
            directions = directions[:, lengths > 1e-7 * lengths[0]]
            directions *= np.sqrt(len(group) / directions.shape[1])
            matrix = hstack([indicators(group, column) for column in directions.T], format="csr")
            yield RandomTerm(f"{term_name(numbers)} | {name}", csr_array(matrix), is_slope=True)
