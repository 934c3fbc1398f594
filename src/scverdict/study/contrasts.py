"""From the options to the list of questions, and each question's terms in a model."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.fixed_design import NEITHER, REFERENCE, TARGET
from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options
from scverdict.study.columns import combined_codes, find_level


@dataclass(frozen=True)
class Contrast:
    """Its methods take a table of samples with the columns condition and, if used, interaction."""

    name: str
    #: What a positive effect means.
    meaning: str
    #: Target and reference; None for a numeric condition.
    levels: tuple[str, str] | None
    #: For an interaction: the effect in the first of these levels, minus that in the second.
    within: tuple[str, str] | None = None

    def groups(self, samples: pd.DataFrame) -> dict[str, Flags]:
        """The samples of each group that the contrast needs, by the group's name."""
        groups = {"": np.ones(len(samples), bool)}
        for column, levels in (("condition", self.levels), ("interaction", self.within)):
            if levels:
                values = samples[column].to_numpy()
                groups = {
                    f"{name} with {level!r}" if name else repr(level): members & (values == level)
                    for name, members in groups.items()
                    for level in levels
                }
        return groups

    def involved(self, samples: pd.DataFrame) -> Flags:
        return np.asarray(np.any(list(self.groups(samples).values()), axis=0))

    def side(self, samples: pd.DataFrame) -> Ints | None:
        if self.levels is None or self.within:
            return None
        return np.select(list(self.groups(samples).values()), [TARGET, REFERENCE], NEITHER).astype(np.int8)

    def terms(self, samples: pd.DataFrame) -> tuple[Floats, Floats]:
        """The terms that give every other group its own mean (and slope), and the tested term."""
        involved, condition = self.involved(samples), samples["condition"].to_numpy()
        keys = [key for key, levels in (("condition", self.levels), ("interaction", self.within)) if levels]
        group = combined_codes(samples, keys)
        others = (group[:, None] == np.unique(group[~involved])).astype(float)
        if self.levels:
            tested = (involved & (condition == self.levels[0])).astype(float)
        else:
            centred = condition - condition.mean()
            tested, others = involved * centred, np.hstack([others, others * centred[:, None]])
        if not self.within:
            return others, tested
        first = involved & (samples["interaction"].to_numpy() == self.within[0])
        return np.column_stack([others, tested, first]), tested * first


def list_contrasts(labels: pd.DataFrame, stored: pd.Series, options: Options) -> list[Contrast]:
    """`labels` are those of the chosen cells, and `stored` is the condition column as the input has it."""
    condition = labels["condition"]
    if condition.nunique() < 2:
        raise InputError(
            f"Every chosen cell has {listing(condition.unique())} in column {stored.name!r}, "
            "so there is nothing to compare."
        )
    if isinstance(condition.dtype, pd.CategoricalDtype):
        plain = [
            Contrast(
                f"{target} vs {reference}", f"higher in {target!r} than in {reference!r}", (target, reference)
            )
            for target, reference in _pairs(condition.cat.categories, stored, options)
        ]
    else:
        plain = [Contrast(f"per unit of {stored.name}", f"rising with {stored.name!r}", None)]
    contrasts = plain if "interaction" not in labels else _interactions(plain, labels["interaction"], options)
    if len({contrast.name for contrast in contrasts}) < len(contrasts):
        raise InputError("Two contrasts would have one name, as levels hold ' vs '. Rename those levels.")
    return contrasts


def _pairs(levels: pd.Index, stored: pd.Series, options: Options) -> list[tuple[str, str]]:
    def find(given: str) -> str:
        if (level := find_level(given, stored, levels)) not in levels:
            raise unknown(f"{stored.name!r} level", given, levels)
        return level

    if options.reference is None and not options.contrast:
        raise InputError(f"Name the level to compare with, with --reference. Levels: {listing(levels)}.")
    reference = None if options.reference is None else find(options.reference)
    if reference is not None and not options.contrast:
        return [(level, reference) for level in levels if level != reference]
    pairs = list(dict.fromkeys((find(target), find(base)) for target, base in options.contrast))
    for target, base in pairs:
        if target == base:
            raise InputError(f"--contrast compares {target!r} with itself. Give two different levels.")
    return pairs


def _interactions(plain: list[Contrast], factor: pd.Series, options: Options) -> list[Contrast]:
    if factor.nunique() < 2:
        raise InputError(
            f"--interaction needs two levels, and {options.interaction!r} has {listing(factor.unique())}."
        )
    return [
        Contrast(
            f"{contrast.name}: {level} minus {base}",
            f"that the change ({contrast.meaning}) is greater in {level!r} than in {base!r}",
            contrast.levels,
            (level, base),
        )
        for contrast in plain
        for base, level in combinations(factor.cat.categories, 2)
    ]
