"""Grouping cells into samples: one per cell type, donor and condition."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.study.cells import Cells
from scverdict.study.columns import combined_codes

#: A few of a sample's cells in another batch, as against its main one, say nothing of that batch's effect.
_STRAY_SHARE = 0.05


@dataclass(frozen=True)
class Samples:
    """Rows of the study's sample table, or of a part of it, with all that a design needs to know."""

    #: cell_type, sample, donor, condition, batch, cells; and interaction, if used. The donor is the batch
    #: where no donor was given, and empty where neither was.
    table: pd.DataFrame
    #: Samples × batches: the number of cells, without strays. Columns are named.
    batches: pd.DataFrame | None
    #: By covariate, samples × its terms: the mean over the sample's cells.
    covariates: dict[str, Floats]

    def take(self, rows: Ints) -> "Samples":
        batches = None if self.batches is None else self.batches.iloc[rows]
        return Samples(self.table.iloc[rows], batches, {name: x[rows] for name, x in self.covariates.items()})

    def merged(self, group: Ints) -> "Samples":
        """One sample per group."""
        cells = self.table["cells"].to_numpy()
        grouped = self.table.groupby(group)
        table = grouped.first().assign(cells=grouped["cells"].sum(), sample=grouped["sample"].agg(" + ".join))
        if pd.api.types.is_numeric_dtype(table["condition"]):
            table["condition"] = mean_by(group, self.table[["condition"]].to_numpy(), cells)[:, 0]
        covariates = {name: mean_by(group, values, cells) for name, values in self.covariates.items()}
        return Samples(table, None if self.batches is None else self.batches.groupby(group).sum(), covariates)


def mean_by(group: Ints, values: Floats, weights: Ints) -> Floats:
    """Groups × columns of weighted means; exact for a column that is constant within each group."""
    first = values[np.unique(group, return_index=True)[1]]
    members = csr_array((weights.astype(float), (group, np.arange(len(group)))))
    return np.asarray(first + members @ (values - first[group]) / members.sum(axis=1)[:, None])


def covariate_terms(column: pd.Series) -> Floats:
    """Cells × terms: a number standardised, or an indicator for each label but the commonest."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return np.asarray(codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1:], float)
    values = column.to_numpy()
    distinct = np.unique(values)
    return np.asarray((values - distinct.mean()) / (distinct.std() or 1))[:, None]


def commonest(column: pd.Series, sample: Ints) -> pd.Series:
    """Per sample, the mean of a number or the label that most of its cells have."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column.groupby(sample).mean()
    names = np.append(column.cat.categories.to_numpy(object), "")
    codes = column.cat.codes.to_numpy().astype(int) % len(names)
    return pd.Series(names[csr_array((np.ones(len(sample)), (sample, codes))).argmax(axis=1)])


def group_cells(cells: Cells) -> tuple[Samples, Ints]:
    """The samples in natural order, and each cell's sample."""
    labels = cells.labels
    unit = next((role for role in ("donor", "batch") if role in labels), None)
    keys = [role for role in ("cell_type", unit, "condition", "interaction") if role and role in labels]
    sample = combined_codes(labels, keys)
    first = np.unique(sample, return_index=True)[1]
    own = {key: np.asarray(labels[key].array[first]) for key in keys}
    table = {
        "cell_type": own["cell_type"],
        "sample": [
            " / ".join(map(str, parts)) for parts in zip(*(own[key] for key in keys[1:]), strict=True)
        ],
        "donor": own[unit] if unit else "",
        "condition": own["condition"],
        "batch": commonest(labels["batch"], sample) if "batch" in labels else "",
        "cells": np.bincount(sample),
    }
    if "interaction" in own:
        table["interaction"] = own["interaction"]
    ones, batches = np.ones(len(sample), int), None
    if "batch" in labels:
        batch = labels["batch"].array
        spread = csr_array((ones, (sample, batch.codes))).toarray()
        spread[spread < _STRAY_SHARE * spread.max(axis=1, keepdims=True)] = 0
        batches = pd.DataFrame(spread, columns=batch.categories)
    covariates = {
        name: mean_by(sample, covariate_terms(column), ones) for name, column in cells.covariates.items()
    }
    return Samples(pd.DataFrame(table), batches, covariates), sample
