"""The cells that take part, with the labels that the options name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scverdict.arrays import Flags
from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options, flag
from scverdict.study.columns import as_labels, as_numbers, find_level
from scverdict.study.passes import is_empty
from scverdict.study.read import RawStudy
from scverdict.study.read.spool import weighted_totals
from scverdict.study.read.table import find_column
from scverdict.study.study import Note

#: The most levels that each role may have.
MOST_LEVELS = {
    "condition": 500,
    "interaction": 20,
    "donor": 10_000,
    "sample": 50_000,
    "batch": 10_000,
    "cell_type": 1_000,
    "covariate": 500,
}
_ROLES = ("condition", "interaction", "donor", "sample", "batch", "cell_type")
_CELL_TYPE_NAME = re.compile(r"cell[^a-z]?types?", re.IGNORECASE)
_DONOR_NAME = re.compile(
    r"(?:^|[^a-z])(?:donor|patient|subject|individual|ind|participant|person|animal|mouse|rat|pig)s?"
    r"[^a-z]*(?:ids?|name|number|num|no|nr|code|label)?[^a-z]*$"
)


@dataclass(frozen=True)
class Cells:
    """Both tables are indexed by the cell's row in the counts, and have no missing values."""

    #: condition (labels or numbers), cell_type, and whichever of the other roles were given.
    labels: pd.DataFrame
    #: Numbers or labels, under the user's names.
    covariates: pd.DataFrame
    #: The condition's column as the input has it.
    stored_condition: pd.Series
    notes: list[Note]


def choose_cells(raw: RawStudy, options: Options) -> Cells:
    if options.condition is None:
        raise InputError(f"Name the column to compare with --condition. Columns: {listing(raw.cells, 30)}.")
    table = raw.cells.loc[:, ~raw.cells.columns.duplicated()].reset_index(drop=True)
    names = {role: find_column(table, name, "column") for role in _ROLES if (name := getattr(options, role))}
    covariate_names = list(dict.fromkeys(find_column(table, name, "column") for name in options.covariate))
    _check_distinct(names, covariate_names)
    if twice := set(raw.cells.columns[raw.cells.columns.duplicated()]) & {*names.values(), *covariate_names}:
        raise InputError(f"Several columns are named {listing(twice)}. Give each its own name.")

    notes: list[Note] = []
    keep = _selected(table, options, notes)
    keep = _drop(keep, is_empty(raw.counts), "have no counts", notes)
    if options.max_mito is not None:
        high = _mitochondrial_percent(raw) > options.max_mito
        keep = _drop(keep, high, f"have over {options.max_mito:g}% of their counts in MT- genes", notes)
    table = table[keep]

    levels_named = options.reference is not None or bool(options.contrast)
    labels = pd.DataFrame(
        {
            role: _read(table[name], role, role == "condition" and not levels_named)
            for role, name in names.items()
        },
        index=table.index,
    )
    covariates = pd.DataFrame(
        {name: _read(table[name], "covariate", True) for name in covariate_names}, index=table.index
    )
    complete = np.ones(len(table), bool)
    used = {name: labels[role] for role, name in names.items()} | dict(covariates.items())
    for name, column in used.items():
        complete = _drop(complete, column.isna().to_numpy(), f"have no value in column {name!r}", notes)
    labels, covariates = _rows(labels, complete), _rows(covariates, complete)
    if "cell_type" not in labels:
        notes += _pooled_types(table[complete], {*names.values(), *covariate_names})
        labels["cell_type"] = pd.Categorical.from_codes(np.zeros(len(labels), np.int8), ["all"])
    _check_replicates(table[complete], labels, names, options)
    _check_samples(labels)
    return Cells(labels, covariates, table[names["condition"]], notes)


def _pooled_types(table: pd.DataFrame, in_use: set[str]) -> Iterator[Note]:
    for name in table:
        if (
            _CELL_TYPE_NAME.fullmatch(str(name))
            and name not in in_use
            and table[name].astype(str).nunique() > 1
        ):
            yield Note(
                "warning",
                f"The cell types in column {name!r} are pooled, so a shift in their mix reads as a change in "
                f"expression. Add --cell-type {name!r} to test each on its own.",
            )


def _check_distinct(names: dict[str, str], covariates: list[str]) -> None:
    for role, name in [*names.items(), *(("covariate", name) for name in covariates)]:
        if role != "condition" and name == names["condition"]:
            raise InputError(f"Column {name!r} cannot be both --condition and {flag(role)}.")


def _drop(keep: Flags, unwanted: Flags, reason: str, notes: list[Note]) -> Flags:
    if count := int((keep & unwanted).sum()):
        if count == keep.sum():
            raise InputError(f"No cell is left: all {count:,} that remained {reason}.")
        notes.append(Note("dropped", f"{count:,} of {len(keep):,} cells {reason}."))
    return keep & ~unwanted


def _selected(table: pd.DataFrame, options: Options, notes: list[Note]) -> Flags:
    """Several values of one column are alternatives; different columns must all match."""
    keep = np.ones(len(table), bool)
    for option, rules in (("subset", options.subset), ("exclude", options.exclude)):
        wanted: dict[str, list[str]] = {}
        for rule in rules:
            if "=" not in rule:
                raise InputError(f"{flag(option)} takes COLUMN=VALUE, not {rule!r}.")
            # Names and values may both hold "=".
            given = max(
                (name for name in table if rule.startswith(f"{name}=")), key=len, default=rule.split("=")[0]
            )
            wanted.setdefault(find_column(table, given, "column"), []).append(rule[len(given) + 1 :])
        for name, values in wanted.items():
            labels = as_labels(table[name])
            levels = [find_level(value, table[name], labels.categories) for value in values]
            for level in levels:
                if level not in labels.categories:
                    raise unknown(f"{name!r} value", level, labels.categories)
            matches = labels.isin(levels)
            reason = f"are left out by {flag(option)} on {name!r} ({listing(levels)})"
            keep = _drop(keep, matches if option == "exclude" else ~matches, reason, notes)
    return keep


def _mitochondrial_percent(raw: RawStudy) -> np.ndarray:
    mitochondrial = raw.genes["symbol"].str.upper().str.startswith("MT-").to_numpy(float)
    if not mitochondrial.any():
        raise InputError("--max-mito finds no gene whose symbol starts with 'MT-'. Leave the option out.")
    part, whole = weighted_totals(raw.counts, np.column_stack([mitochondrial, np.ones_like(mitochondrial)])).T
    return np.asarray(100 * part / np.maximum(whole, np.finfo(float).tiny))


def _read(column: pd.Series, role: str, may_be_numeric: bool) -> pd.Categorical | np.ndarray:
    if column.dtype == object and not all(map(pd.api.types.is_scalar, column[:100])):
        raise InputError(f"Column {column.name!r} holds lists, and {flag(role)} needs one value per cell.")
    if may_be_numeric and (numbers := as_numbers(column)) is not None:
        return numbers
    count = column.nunique()
    if count > MOST_LEVELS[role]:
        raise InputError(
            f"Column {column.name!r} has {count:,} different values, and {flag(role)} takes at most "
            f"{MOST_LEVELS[role]:,}. Does it name cells? Give a column that groups them."
        )
    return as_labels(column)


def _rows(table: pd.DataFrame, keep: Flags) -> pd.DataFrame:
    if keep.all():
        return table
    table = table[keep].copy()
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table


def _check_replicates(
    table: pd.DataFrame, labels: pd.DataFrame, names: dict[str, str], options: Options
) -> None:
    unit = "donor" if "donor" in labels else "batch"
    if unit in labels and options.min_cells > 1 and 2 * labels[unit].nunique() > len(labels) >= 10:
        raise InputError(
            f"Column {names[unit]!r} has {labels[unit].nunique():,} different values for "
            f"{len(labels):,} cells, so it names cells. Give {flag(unit)} a column that groups them."
        )
    if "donor" in labels or options.cells_are_replicates:
        return
    free = [
        name for name in table if name not in (names["condition"], names.get("cell_type"), names.get("batch"))
    ]
    if "batch" in labels:
        for name in filter(_names_donors, free):
            donors = as_labels(table[name])
            pairs = len(set(zip(donors.codes, labels["batch"].cat.codes, strict=True)))
            same_as_batch = pairs == len(donors.categories) == labels["batch"].nunique()
            if 1 < len(donors.categories) <= len(labels) / 2 and not same_as_batch:
                raise InputError(
                    f"Column {name!r} looks like donors, and without --donor each batch would be taken "
                    f"as one donor. Add --donor {name!r}; or, if batches are the replicates, "
                    f"--donor {names['batch']!r}."
                )
        return
    most = min(len(table) / 5, MOST_LEVELS["donor"])
    usable = [name for name in free if 1 < table[name].astype(str).nunique() <= most]
    raise InputError(
        "Cells of one donor are not independent, and a test that ignores this reports false genes. Name the "
        "replicates with --donor or --batch, or pass --cells-are-replicates if the study has none. "
        + (f"Columns that could serve: {listing(usable)}." if usable else "No column looks like replicates.")
    )


def _names_donors(column: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(column)).lower()
    return bool(_DONOR_NAME.search(words))


def _check_samples(labels: pd.DataFrame) -> None:
    if "sample" not in labels:
        return
    for role in ("condition", "donor"):
        if role in labels:
            values = labels.groupby("sample", observed=True)[role].unique()
            for sample, found in values[values.map(len) > 1].items():
                raise InputError(
                    f"Sample {sample!r} carries more than one {role}: {listing(found)}. Correct its labels, "
                    "or leave out --sample if that column names pools."
                )
