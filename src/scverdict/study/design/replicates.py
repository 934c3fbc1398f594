"""Whether the groups of a question have enough replicates."""

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats, Ints
from scverdict.study.design.coding import Coding
from scverdict.study.design.formula import Factor
from scverdict.study.design.questions import Question

LEAST_DONORS = 2
_LEAST_CELLS = 3


class Grouping:
    """Finds the samples of each question's groups."""

    def __init__(self, coding: Coding, variables: pd.DataFrame) -> None:
        self._variables = variables
        self.codes: dict[Factor, Ints] = {factor: coding.codes(factor, variables) for factor in coding.levels}

    def members(self, question: Question) -> list[Flags]:
        everyone = np.ones(len(self._variables), bool)
        return [
            np.all([everyone, *(np.isin(self.codes[f], own) for f, own in group.levels.items())], axis=0)
            for group in question.groups
        ]

    def named(self, question: Question) -> dict[str, Flags]:
        """By the group's name. A number with only two values makes two groups of each."""
        groups = dict(zip((group.name for group in question.groups), self.members(question), strict=True))
        for column in dict.fromkeys(f.column for f in question.tested if f not in self.codes):
            values = self._variables[column].to_numpy()
            if len(distinct := np.unique(values)) == 2:
                groups = {
                    f"{name} at {value:g}".removeprefix(" at "): members & (values == value)
                    for name, members in groups.items()
                    for value in distinct
                }
        return groups


def shortfall(groups: dict[str, Flags], donor: Ints, cells: Floats | None = None) -> str | None:
    """What is lacking, if any group is too small. With `cells`, those are the replicates."""
    if cells is not None:
        noun, least = "cells", _LEAST_CELLS
        counts = {name: int(cells[members].sum()) for name, members in groups.items()}
    else:
        counts = {name: len(np.unique(donor[members])) for name, members in groups.items()}
        one_each = all(name.startswith(("'", '"')) and counts[name] == groups[name].sum() for name in groups)
        noun, least = "samples" if one_each else "donors", LEAST_DONORS
    if min(counts.values()) >= least:
        return None
    found = ", ".join(f"{count} in {name or 'all'}" for name, count in counts.items())
    return f"needs {least} or more {noun} per group, and has {found}"


def informed_by_enough(influence: Floats | None, groups: list[Flags], donor: Ints) -> bool:
    """Whether an estimate in which the rows have this influence rests on enough donors of each group."""
    if influence is None:
        return False
    counts = np.abs(influence).max(axis=1) > 1e-9 * np.abs(influence).max()
    return all(len(np.unique(donor[members & counts])) >= LEAST_DONORS for members in groups)
