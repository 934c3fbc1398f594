"""Mending the annotations that are in use, before any of them makes a sample."""

import shlex
from collections.abc import Collection

import numpy as np
import pandas as pd

from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.checks.outliers import missing_codes
from scverdict.study.columns import as_labels, in_stored_order
from scverdict.study.read.names import fold
from scverdict.study.read.spellings import spellings
from scverdict.study.read.table import find_column
from scverdict.study.study import Note


def with_one_spelling(
    table: pd.DataFrame, in_use: Collection[str], condition: str, options: Options
) -> tuple[pd.DataFrame, list[Note]]:
    """A level keeps the spelling that the options give it."""
    if "spellings" in options.skip_check:
        return table, []
    rules, notes = (*options.subset, *options.exclude), []
    named = {options.reference, *(level for pair in options.contrast for level in pair)}
    for name, column in table.items():
        own = {rule[len(name) + 1 :] for rule in rules if fold(rule[: len(name) + 1]) == fold(f"{name}=")}
        if not (own or name in in_use) or not _is_text(column):
            continue
        codes, values = pd.factorize(column)
        sizes = dict(zip(values, np.bincount(codes + 1)[1:].tolist(), strict=True))
        sizes = {label: size for label, size in sizes.items() if label.strip()}
        asked = {label for label in sizes if any(label in text for text in options.hypothesis)}
        # To compare two spellings, or to have nothing else to compare, is to mean them apart.
        alike = [
            labels
            for labels in spellings(sizes, {*filter(None, named), *own, *asked})
            if len(named.intersection(labels)) < 2 and (name != condition or len(labels) < len(sizes))
        ]
        if alike:
            labels = in_stored_order(as_labels(column), column)
            chosen = {label: same[0] for same in alike for label in same[1:] if label not in own}
            merged = pd.Series(labels, table.index).map(
                lambda label, to=chosen: to.get(label, label), "ignore"
            )
            table = table.copy(deep=False)
            table[name] = pd.Categorical(merged, labels.categories.drop(list(chosen)))
            found = "; ".join(f"{listing(same[1:])} as {same[0]!r}" for same in alike[:5])
            message = (
                f"Column {name!r} spells {len(alike):,} of its levels in several ways, and reads {found}."
            )
            notes.append(Note("warning", f"{message} --skip-check spellings keeps them apart."))
    return table, notes


def _is_text(column: pd.Series) -> bool:
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return bool(pd.api.types.infer_dtype(values) == "string")


def with_donors_apart(table: pd.DataFrame, donor: str | None, options: Options) -> pd.DataFrame:
    """For --donors-within: each donor's label starts with its level of that column."""
    if options.donors_within is None:
        return table
    if donor is None:
        raise InputError("--donors-within needs --donor.")
    groups, donors = (
        as_labels(table[name]) for name in (find_column(table, options.donors_within, "column"), donor)
    )
    known = (groups.codes >= 0) & (donors.codes >= 0)
    pairs, codes = np.unique(
        np.column_stack([groups.codes, donors.codes])[known], axis=0, return_inverse=True
    )
    if len(pairs) == len(donors.categories):
        return table
    names = np.array(
        [f"{groups.categories[group]}: {donors.categories[one]}" for group, one in pairs], object
    )
    return table.assign(**{donor: pd.Series(names[codes], table.index[known])})


def check_numbers(variables: pd.DataFrame, donor: pd.Series | None, options: Options) -> None:
    if "outliers" in options.skip_check:
        return
    for name, column in variables.items():
        if column.dtype.kind != "f":
            continue
        numbers = column.to_numpy()
        for code in missing_codes(numbers, None if donor is None else donor.cat.codes.to_numpy())[:1]:
            rest = numbers[numbers != code]
            raise InputError(
                f"Column {name!r} runs from {rest.min():.10g} to {rest.max():.10g}, apart from {code:.10g}, "
                "which looks like a code for a missing value and would decide its slope. Leave that field "
                f"empty, or pass --exclude {shlex.quote(f'{name}={code:.15g}')}. If the value is real, pass "
                "--skip-check outliers."
            )
