"""What a design needs to know of the samples, and arithmetic on their codes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints


@dataclass(frozen=True)
class Labels:
    """One row per sample: the cells of one type in one library, or in one piece of a library."""

    #: cell_type, sample, donor, batch, cells. The donor is the batch where no donor was given, and empty
    #: where neither was.
    table: pd.DataFrame
    #: The formula's columns: categories for labels, and floats.
    variables: pd.DataFrame
    #: A code that the pieces of a library share.
    library: Ints
    #: Samples × `Plan.batch_names`: the number of cells.
    batches: csr_array | None = None

    def take(self, rows: Ints) -> "Labels":
        table, variables = (one.take(rows) for one in (self.table, self.variables))
        table.index = variables.index = pd.RangeIndex(len(table))
        return Labels(
            table, variables, self.library[rows], None if self.batches is None else self.batches[rows]
        )


def alike(*columns: np.ndarray) -> Ints:
    """A code for each combination of values, from 0 in order of appearance."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        # A missing value is -1 in both.
        own = column.codes if isinstance(column, pd.Categorical) else pd.factorize(np.asarray(column))[0]
        codes = pd.factorize(codes * (int(own.max(initial=0)) + 2) + own)[0]
    return codes


def firsts(codes: Ints) -> Ints:
    """The first row of each code."""
    return np.unique(codes, return_index=True)[1]


def is_within(codes: Ints, values: np.ndarray) -> bool:
    """Whether rows of one code all have the same values. No code may be unused."""
    return bool((values == values[firsts(codes)][codes]).all())


def indicators(codes: Ints, weights: Floats | None = None) -> csr_array:
    """Rows × codes. A row of code -1 is empty."""
    rows = np.flatnonzero(codes >= 0)
    values = np.ones(len(rows)) if weights is None else weights[rows].astype(float)
    starts = np.append(0, np.cumsum(codes >= 0))
    return csr_array((values, codes[rows], starts), shape=(len(codes), int(codes.max()) + 1))


def mean_by(group: Ints, values: Floats, weights: Floats) -> Floats:
    """Groups × columns of weighted means; exact for a column that is constant within each group."""
    first, members = values[firsts(group)], indicators(group, weights).T
    return np.asarray(first + members @ (values - first[group]) / members.sum(axis=1)[:, None])
