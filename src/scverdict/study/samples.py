"""Grouping cells into samples: one per cell type and library, or per piece where a factor splits one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Ints
from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.cells import Cells
from scverdict.study.columns import combined_codes
from scverdict.study.design.batches import without_strays
from scverdict.study.design.coding import is_labels
from scverdict.study.design.labels import Labels, alike, firsts, indicators, mean_by
from scverdict.study.saved import Saved
from scverdict.study.study import Note

MOST_SAMPLES = 200_000
#: A number tells a donor's libraries apart, and does not describe single cells, if the donor has at most so
#: many values of it, each in at least so many cells on average.
_MOST_VISITS, _LEAST_CELLS = 50, 10


@dataclass(frozen=True)
class Samples:
    labels: Labels
    batch_names: pd.Index
    #: Each chosen cell's sample, and one cell of each sample.
    of_cell: Ints
    first: Ints
    #: The columns of numbers that vary between a sample's cells, which has their mean.
    averaged: frozenset[str]
    notes: list[Note]


def group_cells(cells: Cells, options: Options, saved: Saved | None = None) -> Samples:
    """The samples come in the order of their labels."""
    labels, variables = cells.labels, cells.variables
    sizes = np.ones(len(labels), np.int64) if cells.sizes is None else cells.sizes
    averaged = frozenset(saved.averaged if saved else ()) & set(variables.select_dtypes("number"))
    batch = saved.batches(cells) if saved else None
    keys = _library_keys(cells, sizes, averaged, options, batch is None)
    library = combined_codes(keys, list(keys))
    sample = pd.factorize(
        labels["cell_type"].cat.codes.to_numpy(np.int64) * (library.max() + 1) + library, sort=True
    )[0]
    if sample.max() >= MOST_SAMPLES:
        raise InputError(
            f"Cell types, donors and conditions form {sample.max() + 1:,} samples, and the limit is "
            f"{MOST_SAMPLES:,}. Does one of those columns differ from cell to cell?"
        )
    first = np.empty(sample.max() + 1, np.int64)
    first[sample[::-1]] = np.arange(len(sample))[::-1]

    own = variables.iloc[first].reset_index(drop=True)
    for name in variables.select_dtypes("number"):
        if ((values := variables[name].to_numpy()) != values[first][sample]).any():
            own[name], averaged = (
                mean_by(sample, values[:, None], sizes.astype(float))[:, 0],
                averaged | {name},
            )
    notes = [
        Note("info", f"Column {name!r} varies within samples; sample-level tests use its mean.")
        for name in sorted(averaged)
    ]

    spread, batch_names = None, pd.Index([])
    if "batch" in labels:
        by_row, batch_names = batch or (_by_batch(labels["batch"], sizes), labels["batch"].cat.categories)
        spread = csr_array(indicators(sample).T @ by_row)
    unit = _unit(labels)
    table = {
        "cell_type": np.asarray(labels["cell_type"].array[first]),
        "sample": _names({key: column.iloc[first] for key, column in keys.items()}, cells),
        "donor": np.asarray(labels[unit].array[first]) if unit else "",
        "batch": "" if spread is None else batch_names.to_numpy()[spread.argmax(axis=1)],
        "cells": np.bincount(sample, sizes).astype(np.int64),
    }
    whole = labels["sample"].cat.codes.to_numpy() if "sample" in labels else library
    return Samples(
        Labels(pd.DataFrame(table), own, whole[first], spread), batch_names, sample, first, averaged, notes
    )


def _unit(labels: pd.DataFrame) -> str | None:
    return next((role for role in ("donor", "batch") if role in labels), None)


def _by_batch(batch: pd.Series, sizes: Ints) -> csr_array:
    return indicators(batch.cat.codes.to_numpy(), sizes.astype(float))


def _library_keys(
    cells: Cells, sizes: Ints, averaged: Collection[str], options: Options, batch_is_exact: bool
) -> dict[str, pd.Series]:
    """By their names, the columns whose values make a library, or split one."""
    labels, names = cells.labels, cells.names
    keys = {names[unit]: labels[unit]} if (unit := _unit(labels)) else {}
    factors = {factor.column for factor in cells.formula.factors if factor.as_labels}
    numbers = []
    for name, column in cells.variables.items():
        if is_labels(column) or name in factors or name == names.get("condition"):
            keys.setdefault(name, column)
        elif name == names.get("interaction") or (options.formula and "sample" not in labels):
            numbers += [name] * (name not in averaged)
    if "sample" in labels:
        keys.setdefault(names["sample"], labels["sample"])

    def codes() -> Ints:
        return alike(np.zeros(len(labels), np.int8), *(column.array for column in keys.values()))

    for name in numbers:
        whole = codes()
        pieces = np.bincount(whole[firsts(alike(whole, cells.variables[name].to_numpy()))])
        least = min(options.min_cells, _LEAST_CELLS)
        if pieces.max() <= _MOST_VISITS and sizes.sum() >= least * pieces.sum():
            keys[name] = cells.variables[name]
    if "sample" not in labels and unit == "donor" and "batch" in labels and batch_is_exact:
        # Where most donors' cells lie in one batch, those in another are a second library.
        spread = (indicators(codes()).T @ _by_batch(labels["batch"], sizes)).toarray()
        counts = np.count_nonzero(spread, axis=1)
        if np.median(counts) == 1 and np.count_nonzero(without_strays(spread)) == counts.sum():
            keys.setdefault(names["batch"], labels["batch"])
    return keys


def _names(keys: dict[str, pd.Series], cells: Cells) -> list[str]:
    """The library's own name, or its donor and condition; and then whatever else tells samples apart."""
    roles = ("sample",) if "sample" in cells.names else (_unit(cells.labels), "condition", "interaction")
    shown = [cells.names[role] for role in roles if role in cells.names and cells.names[role] in keys]
    codes = alike(np.zeros(len(next(iter(keys.values())))), *(keys[name].array for name in shown))
    for name, column in keys.items():
        if (finer := alike(codes, column.array)).max() > codes.max():
            shown, codes = [*shown, name], finer
    return [" / ".join(map(str, parts)) for parts in zip(*(keys[name] for name in shown), strict=True)]


def constant_columns(table: pd.DataFrame, samples: Samples) -> Iterator[tuple[str, pd.Series]]:
    """Per sample, each annotation that is the same in all of every sample's cells."""
    like = samples.first[samples.of_cell]
    for name, column in table.items():
        values = column.cat.codes.to_numpy() if is_labels(column) else column.to_numpy()
        if values.dtype == object and not all(map(pd.api.types.is_scalar, values[:100])):
            continue
        # Most columns that describe single cells give themselves away at once.
        if all(
            pd.Series(values[rows]).equals(pd.Series(values[like[rows]]))
            for rows in (slice(1000), slice(None))
        ):
            yield name, column.iloc[samples.first].reset_index(drop=True)


def commonest(column: pd.Series, sample: Ints) -> pd.Series:
    """Per sample, the label that most of its cells have."""
    names = np.append(column.cat.categories.to_numpy(object), "")
    codes = column.cat.codes.to_numpy().astype(int) % len(names)
    return pd.Series(names[csr_array((np.ones(len(sample)), (sample, codes))).argmax(axis=1)])
