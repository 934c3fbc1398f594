"""The cells that take part, with the labels that the options name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Ints
from scverdict.errors import InputError, listing, unknown
from scverdict.options import Options, flag
from scverdict.study.checks.labels import check_numbers, with_donors_apart, with_one_spelling
from scverdict.study.checks.leftovers import named_leftovers
from scverdict.study.checks.libraries import names_donors
from scverdict.study.columns import as_labels, as_numbers, find_level
from scverdict.study.design.formula import Formula
from scverdict.study.passes import is_empty
from scverdict.study.read import RawStudy
from scverdict.study.read.spool import weighted_totals
from scverdict.study.read.table import find_column
from scverdict.study.study import Note
from scverdict.study.variables import MOST_LEVELS, read_formula, read_labels, read_variables

_GROUPINGS = ("donor", "sample", "batch", "cell_type")
_ROLES = ("condition", "interaction", *_GROUPINGS, "cell_counts")
_CELL_TYPE_NAME = re.compile(r"cell[^a-z]?types?", re.IGNORECASE)
#: Perhaps after a genome's name, as in GRCh38_MT-CO1.
_MITOCHONDRIAL = re.compile(r"(?:.+[_-])?MT[-:]", re.IGNORECASE)


@dataclass(frozen=True)
class Cells:
    """The tables are indexed by the cell's row in the counts."""

    #: cell_type, and whichever of condition, donor, sample and batch were given. None is missing.
    labels: pd.DataFrame
    #: The formula's columns, as numbers or labels. None is missing.
    variables: pd.DataFrame
    #: Every annotation, as the input has it.
    table: pd.DataFrame
    formula: Formula
    #: By role, the column that was given for it.
    names: dict[str, str]
    #: How many cells each row stands for, where the rows are sums.
    sizes: Ints | None
    notes: list[Note]


def choose_cells(raw: RawStudy, options: Options) -> Cells:
    table = raw.cells if raw.cells.columns.is_unique else raw.cells.loc[:, ~raw.cells.columns.duplicated()]
    table = table.reset_index(drop=True)
    names = {role: find_column(table, name, "column") for role in _ROLES if (name := getattr(options, role))}
    formula = read_formula(table, names, options)
    in_use = {*names.values(), *formula.columns}
    if twice := set(raw.cells.columns[raw.cells.columns.duplicated()]) & in_use:
        raise InputError(f"Several columns are named {listing(twice)}. Give each its own name.")

    whole, notes = with_one_spelling(table, in_use, formula.columns[0], options)
    chosen = _without_leftovers(_selected(whole, options, notes), whole, names, options, notes)
    sound = _sound(chosen, raw, options, notes)
    table = with_donors_apart(whole if sound.all() else whole[sound], names.get("donor"), options)

    roles = [role for role in _GROUPINGS if role in names]
    labels = pd.DataFrame({role: read_labels(table[names[role]], role) for role in roles}, index=table.index)
    variables = read_variables(table, formula, names, options)
    complete = np.ones(len(table), bool)
    for name, column in (dict(variables.items()) | {names[role]: labels[role] for role in roles}).items():
        complete = _drop(complete, column.isna().to_numpy(), f"have no value in column {name!r}", notes)
    labels, variables = _rows(labels, complete), _rows(variables, complete)
    table = table if complete.all() else table[complete]
    if len(table) < chosen.sum():
        notes += _lost_levels(whole[chosen], whole.loc[table.index], names)
    check_numbers(variables, labels.get("donor", labels.get("batch")), options)
    if "condition" in names:
        labels["condition"] = variables[names["condition"]]
    if "cell_type" not in labels:
        notes += _pooled_types(table, in_use)
        labels["cell_type"] = pd.Categorical.from_codes(np.zeros(len(labels), np.int8), ["all"])
    sizes = _sizes(table[names["cell_counts"]]) if "cell_counts" in names else None
    _check_replicates(table, labels, names, formula, options)
    _check_samples(labels, options)
    return Cells(labels, variables, table, formula, names, sizes, notes)


def _without_leftovers(
    keep: Flags, table: pd.DataFrame, names: dict[str, str], options: Options, notes: list[Note]
) -> Flags:
    roles = () if "leftovers" in options.skip_check else ("donor" if "donor" in names else "batch", "sample")
    for name, role in {names[role]: role for role in roles if role in names}.items():
        if found := named_leftovers(
            read_labels(table[name] if keep.all() else table[name][keep], role).categories
        ):
            reason = f"are a demultiplexer's leftovers in column {name!r}: {listing(found)}"
            keep = _drop(keep, as_labels(table[name]).isin(found), reason, notes)
    return keep


def _sound(keep: Flags, raw: RawStudy, options: Options, notes: list[Note]) -> Flags:
    keep = _drop(keep, is_empty(raw.counts), "have no counts", notes)
    for option in ("min_counts", "max_mito"):
        if options.cell_counts and getattr(options, option) is not None:
            raise InputError(
                f"{flag(option)} leaves out single cells, and these rows are sums. Leave the option out."
            )
    if least := options.min_counts:
        low = weighted_totals(raw.counts, np.ones(len(raw.genes))) < least
        keep = _drop(keep, low, f"have fewer than {least:,} counts", notes)
    if options.max_mito is not None:
        high = _mitochondrial_percent(raw) > options.max_mito
        keep = _drop(keep, high, f"have over {options.max_mito:g}% of their counts in MT- genes", notes)
    return keep


def _lost_levels(before: pd.DataFrame, after: pd.DataFrame, names: dict[str, str]) -> Iterator[Note]:
    for role, plural in (("cell_type", "cell types"), ("condition", "conditions"), ("donor", "donors")):
        if role in names and before[names[role]].nunique() <= MOST_LEVELS[role]:
            levels, left = (as_labels(table[names[role]]).categories for table in (before, after))
            if len(lost := levels.difference(left, sort=False)):
                yield Note(
                    "dropped",
                    f"{len(lost):,} of {len(levels):,} {plural} have no cell left: {listing(lost)}.",
                )


def _sizes(column: pd.Series) -> Ints:
    sizes = as_numbers(column)
    if sizes is None or not ((sizes >= 1) & (sizes < 2**31) & (sizes % 1 == 0)).all():
        raise InputError(
            f"--cell-counts takes a column of whole numbers from 1 up, with no gaps, and {column.name!r} "
            f"holds {listing(column.unique(), 5)}."
        )
    return sizes.astype(np.int64)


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
    mitochondrial = raw.genes["symbol"].str.match(_MITOCHONDRIAL).to_numpy(float)
    if not mitochondrial.any():
        raise InputError("--max-mito finds no gene whose symbol starts with 'MT-'. Leave the option out.")
    part, whole = weighted_totals(raw.counts, np.column_stack([mitochondrial, np.ones_like(mitochondrial)])).T
    return np.asarray(100 * part / np.maximum(whole, np.finfo(float).tiny))


def _rows(table: pd.DataFrame, keep: Flags) -> pd.DataFrame:
    if keep.all():
        return table
    table = table[keep].copy()
    for name in table.select_dtypes("category"):
        table[name] = table[name].cat.remove_unused_categories()
    return table


def _check_replicates(
    table: pd.DataFrame, labels: pd.DataFrame, names: dict[str, str], formula: Formula, options: Options
) -> None:
    unit = "donor" if "donor" in labels else "batch"
    are_cells = options.min_cells > 1 and not options.cell_counts
    if unit in labels and are_cells and 2 * labels[unit].nunique() > len(labels) >= 10:
        raise InputError(
            f"Column {names[unit]!r} has {labels[unit].nunique():,} different values for "
            f"{len(labels):,} cells, so it names cells. Give {flag(unit)} a column that groups them. If "
            "the rows are sums, name their numbers of cells with --cell-counts, or pass --min-cells 1."
        )
    if "donor" in labels or options.cells_are_replicates:
        return
    taken = (formula.columns[0], names.get("cell_type"), names.get("batch"))
    free = [name for name in table if name not in taken]
    if "batch" in labels:
        for name in filter(names_donors, free):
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


def _check_samples(labels: pd.DataFrame, options: Options) -> None:
    if "sample" not in labels:
        return
    for role in ("donor",) if options.one_vs_rest else ("condition", "donor"):
        if role in labels:
            values = labels.groupby("sample", observed=True)[role].unique()
            for sample, found in values[values.map(len) > 1].items():
                raise InputError(
                    f"Sample {sample!r} carries more than one {role}: {listing(found)}. Correct its labels, "
                    "or leave out --sample if that column names pools."
                )
