"""Joining a table per cell or per sample to the cells: by name, never by position."""

import re

import numpy as np
import pandas as pd

from scverdict.arrays import Ints
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.read.columns import add_columns, shared_columns
from scverdict.study.read.labels import as_text
from scverdict.study.read.names import BARCODE, CELL_HEADER, as_seen, fold, replicate_columns
from scverdict.study.study import Note

_SUFFIX = re.compile(r"([-._]\d+)+$")
_NAMES_COMPARED = 1000


def join_metadata(
    cells: pd.DataFrame, table: pd.DataFrame, options: Options
) -> tuple[pd.DataFrame, list[Note]]:
    table = table.drop_duplicates()
    shared = shared_columns(cells, table, options)
    if (name_column := _name_column(cells, table, shared)) is not None:
        keys, rows = _rows_by_cell(cells, table, name_column, shared)
    else:
        _refuse_near_names(cells, table, shared)
        keys, rows = _rows_by_sample(cells, table, shared, options)
    # Row -1, for a cell without a sample, is all missing.
    added = table.drop(columns=keys).reset_index(drop=True).reindex(rows)
    joined, notes = add_columns(cells, added, options)
    spare = table.drop(table.index[np.unique(rows[rows >= 0])])[keys[0]].dropna()
    if len(spare):
        noun = "samples" if name_column is None else "cells"
        message = (
            f"{len(spare):,} of {len(table):,} {noun} in the metadata have no counts: {listing(spare, 5)}."
        )
        notes.append(Note("dropped", message))
    return joined, [Note("info", f"The metadata is joined on {listing(keys)}."), *notes]


def _key(*columns: pd.Series | pd.Index) -> pd.Index:
    """Comparable text, empty where a part is missing."""
    parts = [_comparable(as_text(column)) for column in columns]
    if len(parts) == 1:
        return parts[0]
    return pd.Index([" / ".join(row) if all(row) else "" for row in zip(*parts, strict=True)], dtype=object)


def _comparable(labels: pd.Index) -> pd.Index:
    """Without stray spaces, and with donor 1015.0, as pandas writes it beside gaps, as 1015."""
    joined = "\n".join(["", *labels.to_numpy(), ""])
    if joined.isascii() and not any(mark in joined for mark in ("\n ", " \n", ".0\n")):
        return labels
    return labels.map(as_seen).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)


def _name_column(cells: pd.DataFrame, table: pd.DataFrame, shared: dict[str, str]) -> str | None:
    """The column that names the most cells, if any does."""
    names = _key(cells.index).unique().drop("", errors="ignore")
    matches = {column: names.isin(_key(table[column].drop_duplicates())).sum() for column in table.columns}
    best = max(matches, key=lambda column: (matches[column], bool(CELL_HEADER.fullmatch(column))))
    # Cells that are merely numbered match donors, ages and row numbers by chance.
    if matches[best] < len(names) and names.str.isdigit().all() and not CELL_HEADER.fullmatch(best):
        return None
    return best if matches[best] > (len(names) / 2 if best in shared else 0) else None


def _rows_by_cell(
    cells: pd.DataFrame, table: pd.DataFrame, name_column: str, shared: dict[str, str]
) -> tuple[list[str], Ints]:
    """Barcodes recur across samples, and then a shared column must tell them apart."""
    others = [column for column in shared if column != name_column]
    failure = None
    for extra in ([], *([column] for column in others), others):
        own = _key(cells.index, *(cells[shared[column]] for column in extra))
        given = _key(table[name_column], *(table[column] for column in extra))
        if own.is_unique and given[given.isin(own)].is_unique:
            rows = _look_up(own, given)
            if not len(absent := own[rows < 0]):
                return [name_column, *extra], rows
            failure = failure or InputError(
                f"{len(absent):,} of {len(own):,} cells have no metadata: {listing(absent, 3)}. "
                + (
                    f"The table has {listing(spare, 3)} instead. "
                    if len(spare := given.difference(own))
                    else ""
                )
                + "Add their rows, or remove them from the counts. If they are empty droplets, give the "
                "filtered matrix."
            )
    if failure:
        raise failure
    own, given = _key(cells.index), _key(table[name_column])
    repeated, where = own[own.duplicated()], "the counts"
    if not len(repeated):
        repeated, where = given[given.duplicated() & given.isin(own)], "this table"
    raise InputError(
        f"The join is ambiguous: {repeated.nunique():,} barcodes occur more than once in {where}, such as "
        f"{listing(repeated.unique(), 3)}. Give both a sample column of the same name, or make them unique."
    )


def _look_up(own: pd.Index, given: pd.Index) -> Ints:
    rows = np.flatnonzero(~given.duplicated() & (given != ""))
    return np.append(rows, -1)[given[rows].get_indexer(own)]


def _forms(name: str) -> set[str]:
    """What is left of a cell's name under the changes that tools make to it."""
    forms = {name, _SUFFIX.sub("", name), re.sub(r"[\W_]", "", name).lower(), *BARCODE.findall(name)}
    return {form for form in forms if form and not form.isdigit()}


def _refuse_near_names(cells: pd.DataFrame, table: pd.DataFrame, shared: dict[str, str]) -> None:
    """A suffix tells samples apart, so it is never stripped to make names match."""
    if len(table) < len(cells) / 2 and shared:
        return
    own = {form: name for name in cells.index[:_NAMES_COMPARED] for form in _forms(name)}
    for column in table.columns.difference(list(shared), sort=False):
        if len(names := table[column].dropna().unique()) <= len(table) / 2:
            continue
        for name in names:
            if common := _forms(name) & own.keys():
                cause = "The likely cause is a suffix or prefix, such as -1 against .1 or none."
                raise _no_match(cells, own[max(sorted(common), key=len)], name, cause)


def _no_match(cells: pd.DataFrame, own: str, given: str, cause: str) -> InputError:
    return InputError(
        f"0 of {len(cells):,} barcodes match: the counts have {own!r}, and the metadata has {given!r}. "
        f"{cause} Make the names the same in both; cells are never joined by position."
    )


def _rows_by_sample(
    cells: pd.DataFrame, table: pd.DataFrame, shared: dict[str, str], options: Options
) -> tuple[list[str], Ints]:
    def rows_on(keys: list[str]) -> tuple[pd.Index, pd.Index]:
        return _key(*(cells[shared[key]] for key in keys)), _key(*(table[key] for key in keys))

    def identifies(keys: list[str]) -> bool:
        given = _key(*(table[key] for key in keys))
        return (given != "").any() and given[given != ""].is_unique

    candidates = [[column] for column in shared if identifies([column])]
    if not candidates and len(shared) > 1 and identifies(list(shared)):
        candidates = [list(shared)]
    if not candidates:
        raise _no_key(cells, table, shared)
    keys = candidates[0]
    own, given = rows_on(keys)
    rows = _look_up(own, given)
    agree = all(np.array_equal(_look_up(*rows_on(other)), rows) for other in candidates[1:])
    if not agree and fold(keys[0]) not in replicate_columns(options):
        raise InputError(
            f"The join is ambiguous: it could be on {listing(other[0] for other in candidates)}, which "
            "disagree. Name the one to join on as --sample, --donor or --batch, or remove the others."
        )
    if len(absent := own[(rows < 0) & (own != "")]):
        raise InputError(
            f"{len(absent):,} of {len(own):,} cells have no metadata: {listing(keys)} lacks "
            f"{listing(absent.unique(), 5)}. It has {listing(given, 5)}. Add the rows, or correct the labels."
        )
    return keys, rows


def _no_key(cells: pd.DataFrame, table: pd.DataFrame, shared: dict[str, str]) -> InputError:
    if len(table) >= len(cells) / 2:
        column = next(filter(CELL_HEADER.fullmatch, table.columns), table.columns[0])
        cause = "The likely cause is a suffix or prefix, or a missing column of cell names."
        return _no_match(cells, cells.index[0], as_text(table[column])[0], cause)
    if shared:
        column = next(iter(shared))
        repeated = table[column][table[column].duplicated()].dropna().unique()
        return InputError(
            f"The join is ambiguous: {column!r} has several different rows for {listing(repeated, 3)}. "
            "Keep one row per sample, or add a column of cell names."
        )
    return InputError(
        f"It names no cell, and shares no column with the data. Its columns are {listing(table.columns)}; "
        f"the data's are {listing(cells.columns) or 'none'}. Give the sample column the same name in both."
    )
