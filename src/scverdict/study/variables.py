"""From the options to a formula, the values of its columns, and the levels that the options name."""

from contextlib import suppress

import numpy as np
import pandas as pd

from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options, flag
from scverdict.study.columns import as_labels, as_numbers, find_level, in_stored_order
from scverdict.study.design.coding import is_labels
from scverdict.study.design.formula import Formula, parse_formula, shorthand
from scverdict.study.design.questions import Named
from scverdict.study.read.table import find_column

#: The most levels that each role may have.
MOST_LEVELS = {
    "condition": 10_000,
    "interaction": 20,
    "donor": 10_000,
    "sample": 50_000,
    "batch": 10_000,
    "cell_type": 1_000,
    "covariate": 500,
}


def read_formula(table: pd.DataFrame, names: dict[str, str], options: Options) -> Formula:
    """`names` has the column of each role that was given."""
    if options.formula is not None:
        for name in filter(lambda name: getattr(options, name), ("condition", "interaction", "covariate")):
            raise InputError(f"--formula replaces {flag(name)}. Put its column in the formula instead.")
        formula = parse_formula(
            options.formula, table.columns, lambda word: find_column(table, word, "column")
        )
        if names.get("cell_type") in formula.columns:
            raise InputError(f"Column {names['cell_type']!r} cannot be both --cell-type and in the formula.")
        return formula
    if "condition" not in names:
        raise InputError(
            f"Name the column to compare with --condition, or give --formula. Columns: {listing(table, 30)}."
        )
    covariates = [find_column(table, name, "column") for name in options.covariate]
    for role, name in [*names.items(), *(("covariate", name) for name in covariates)]:
        if role != "condition" and name == names["condition"]:
            raise InputError(f"Column {name!r} cannot be both --condition and {flag(role)}.")
    return shorthand(names["condition"], names.get("interaction"), covariates)


def read_labels(column: pd.Series, role: str, option: str | None = None) -> pd.Categorical:
    _check_scalars(column, option or flag(role))
    if (count := column.nunique()) > MOST_LEVELS[role]:
        raise InputError(
            f"Column {column.name!r} has {count:,} different values, and {option or flag(role)} takes at "
            f"most {MOST_LEVELS[role]:,}. Does it name cells? Give a column that groups them."
        )
    return as_labels(column)


def _check_scalars(column: pd.Series, option: str) -> None:
    if column.dtype == object and not all(map(pd.api.types.is_scalar, column[:100])):
        raise InputError(f"Column {column.name!r} holds lists, and {option} needs one value per cell.")


def read_variables(
    table: pd.DataFrame, formula: Formula, names: dict[str, str], options: Options
) -> pd.DataFrame:
    """A column is read as numbers if it holds them, unless the formula or an option takes it as labels."""
    role_of = {name: role for role, name in reversed(names.items())}
    may_be_numbers = {factor.column for factor in formula.factors if not factor.as_labels}
    variables: dict[str, pd.Categorical | np.ndarray] = {}
    for name in formula.columns:
        column, role = table[name], role_of.get(name, "covariate")
        if options.formula and role not in ("donor", "sample", "batch"):
            role = "covariate" if any(factor.column == name for factor in formula.factors) else "batch"
        elif not options.formula and role not in ("condition", "interaction"):
            role = "covariate"
        option = "a factor of --formula" if options.formula else flag(role)
        _check_scalars(column, option)
        numbers = None
        if (
            role == "interaction"
            and column.nunique() > 2
            and not _names_levels(column, options, table, names)
        ):
            with suppress(InputError):
                numbers = as_numbers(column)
        elif (role == "covariate" and name in may_be_numbers) or (
            role == "condition" and not _names_levels(column, options, table, names)
        ):
            numbers = as_numbers(column)
        if numbers is not None:
            variables[name] = numbers
        else:
            labels = read_labels(column, role, option)
            variables[name] = labels if role == "condition" else in_stored_order(labels, column)
    return pd.DataFrame(variables, index=table.index)


def _names_levels(column: pd.Series, options: Options, table: pd.DataFrame, names: dict[str, str]) -> bool:
    """--reference and --contrast are about the condition, unless only the interaction has their levels."""

    def has(level: str, role: str) -> bool:
        if role not in names or table[names[role]].nunique() > MOST_LEVELS[role]:
            return False
        levels = as_labels(table[names[role]]).categories
        return find_level(level, table[names[role]], levels) in levels

    given = [
        level for level in (options.reference, *(pair[0] for pair in options.contrast)) if level is not None
    ]
    of_interaction = [has(level, "interaction") and not has(level, "condition") for level in given]
    if column.name == names["condition"]:
        return options.one_vs_rest or not all(of_interaction)
    return any(of_interaction)


def named_levels(formula: Formula, variables: pd.DataFrame, table: pd.DataFrame, options: Options) -> Named:
    """A level belongs to the first column that has it. `table` has the columns as the input stores them."""
    factors = formula.factors if options.formula else formula.factors[: 1 + bool(options.interaction)]
    levels = {
        name: (variables[name].cat if is_labels(variables[name]) else as_labels(variables[name])).categories
        for name in (one.column for one in factors if one.as_labels or is_labels(variables[one.column]))
    }

    def find(*given: str) -> tuple[str, ...]:
        for name, own in levels.items():
            if set(found := [find_level(level, table[name], own) for level in given]) <= set(own):
                return name, *found
        if not levels:
            raise InputError(
                f"There is no level {given[0]!r}, as the formula has only numbers. C(column) makes labels."
            )
        name = next((name for name, own in levels.items() if own.isin(given).any()), next(iter(levels)))
        lacking = next(
            level for level in given if find_level(level, table[name], levels[name]) not in levels[name]
        )
        raise unknown(f"{name!r} level", lacking, levels[name])

    pairs = tuple(dict.fromkeys((name, a, b) for name, a, b in (find(*pair) for pair in options.contrast)))
    for _, target, base in pairs:
        if target == base:
            raise InputError(f"--contrast compares {target!r} with itself. Give two different levels.")
    if options.reference is None:
        return Named(None, pairs)
    name, reference = find(options.reference)
    return Named((name, reference), pairs)
