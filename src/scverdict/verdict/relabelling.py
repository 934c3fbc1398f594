"""Other ways in which the same samples could have been labelled, if a hypothesis held.

One column is moved, in all cell types at once. A unit is a donor, or all the donors of a batch where each
batch has one level. Units with as many levels trade them whole, and each then deals its levels anew among its
own samples. So unpaired donors trade labels, paired ones swap them, and a study with both kinds does both.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from scverdict.arrays import Flags, Ints
from scverdict.errors import Skip
from scverdict.study.design.labels import Labels, alike, firsts, is_within
from scverdict.study.design.plan import Plan
from scverdict.study.design.questions import Question

#: Four donors seen in both conditions give 7, and three against three give 9.
LEAST_RELABELLINGS = 6
_DRAWS = 100


class Relabeller:
    """Only the rows in `order` take part. Draws follow that order, and not the labels."""

    def __init__(self, plan: Plan, labels: Labels, question: Question, order: Ints | None = None) -> None:
        self._labels = labels
        self._order = order = np.arange(len(labels.table)) if order is None else order
        variables = labels.variables.iloc[order]
        codes = {name: alike(column.array) for name, column in variables.items()}
        unit = alike(labels.table["donor"].to_numpy()[order])
        # Of an interaction, the column that differs between donors moves: swapping the other within donors
        # would turn each donor's own response into noise.
        factor = min(question.tested, key=lambda one: not is_within(unit, codes[one.column]))
        self.column, ordered = factor.column, factor not in plan.coding.levels
        level, movable = codes[self.column], np.ones(len(order), bool)
        if ordered:
            level = np.unique(variables[self.column], return_inverse=True)[1]
        else:
            asked = [code for group in question.groups for code in group.levels.get(factor, ())]
            movable = np.isin(plan.coding.codes(factor, variables), asked)

        batches = [alike(labels.table["batch"].to_numpy()[order])]
        batches += [alike(*(codes[f.column] for f in by)) for _, by in plan.coding.formula.random]
        mixed = []
        for batch in batches:
            if is_within(alike(batch[movable]), level[movable]):
                unit = _joined(unit, batch, movable)
            else:
                mixed.append(batch)
        #: Per row of the labels.
        self.unit = np.zeros(len(labels.table), int)
        self.unit[order] = unit
        others = [codes[one.column] for one in question.factors if one.column != self.column]
        for kept in ([*others, *mixed], others):
            self._slots = _Slots(unit, level, movable, _strata(unit, kept), ordered)
            #: How many other labellings there are, counted up to `LEAST_RELABELLINGS`.
            self.ways = self._slots.count()
            if self.ways == LEAST_RELABELLINGS:
                break

    def draw(self, rng: np.random.Generator) -> Labels:
        """Neither the real labels nor their mirror image."""
        source = np.arange(len(self.unit))
        source[self._order] = self._order[self._slots.other(rng)]
        variables = self._labels.variables.copy()
        variables[self.column] = variables[self.column].array[source]
        return replace(self._labels, variables=variables)


def shuffled_within(group: Ints, rng: np.random.Generator) -> Ints:
    """A permutation that keeps each item in its group."""
    source = np.empty(len(group), int)
    source[np.argsort(group, kind="stable")] = np.lexsort((rng.random(len(group)), group))
    return source


def _joined(unit: Ints, batch: Ints, rows: Flags) -> Ints:
    """Units that share a batch in these rows become one."""
    size = unit.max() + batch.max() + 2
    links = coo_array((np.ones(rows.sum()), (unit[rows], unit.max() + 1 + batch[rows])), shape=(size, size))
    return np.asarray(pd.factorize(connected_components(links, directed=False)[1][unit])[0])


def _strata(unit: Ints, columns: Sequence[Ints]) -> Ints:
    """Per unit. A column that varies within most units, such as the visit, divides none of them."""
    first = firsts(unit)
    steady = (one for one in columns if (np.bincount(unit, one != one[first][unit]) > 0).mean() < 0.5)
    return alike(np.zeros(len(first)), *(one[first] for one in steady))


class _Slots:
    """A slot is one level of one unit, with all its rows. They are sorted by unit, and then by level."""

    def __init__(self, unit: Ints, level: Ints, movable: Flags, stratum: Ints, ordered: bool) -> None:
        self._movable, self._ordered = movable, ordered
        keys = unit.astype(np.int64) * (level.max() + 1) + level
        _, first, self._slot = np.unique(keys[movable], return_index=True, return_inverse=True)
        self._row = np.flatnonzero(movable)[first]
        self._level = level[self._row]
        units, self._start, self._unit, self._size = np.unique(
            unit[self._row], return_index=True, return_inverse=True, return_counts=True
        )
        self._alike = stratum[units] * (self._size.max() + 1) + self._size
        self._real = self._pattern(np.arange(len(first)))

    def count(self) -> int:
        rng, seen = np.random.default_rng(0), {self._real}
        for _ in range(_DRAWS):
            seen.add(self._pattern(self._draw(rng)))
            if len(seen) > LEAST_RELABELLINGS:
                break
        return len(seen) - 1

    def other(self, rng: np.random.Generator) -> Ints:
        """For each row, one whose level it takes."""
        for _ in range(_DRAWS):
            if self._pattern(drawn := self._draw(rng)) != self._real:
                source = np.arange(len(self._movable))
                source[self._movable] = self._row[drawn][self._slot]
                return source
        raise Skip("the samples cannot be labelled in any other way")

    def _draw(self, rng: np.random.Generator) -> Ints:
        """For each slot, the one whose level it takes."""
        start = self._start[self._unit]
        if self._ordered:
            # Shuffling would turn each donor's own trend into noise, and hide that donors' trends differ.
            rising = np.arange(len(start)) - start
            reverse = rng.random(len(self._start)) < 0.5
            place = np.where(reverse[self._unit], self._size[self._unit] - 1 - rising, rising)
        else:
            place = shuffled_within(self._unit, rng) - start
        return np.asarray(self._start[shuffled_within(self._alike, rng)][self._unit] + place)

    def _pattern(self, drawn: Ints) -> bytes:
        """What a test would compare, which is the same for a mirror image."""
        level = self._level[drawn]
        if self._ordered:
            return bytes(min(level.tobytes(), (self._level.max() - level).tobytes()))
        return bytes(pd.factorize(level)[0].tobytes())
