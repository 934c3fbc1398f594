"""The annotations of an AnnData on disk: anndata reads them, and other writers' forms are then completed."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from scverdict.study.read.labels import as_text


def read_frame(root: Any, key: str, size: int) -> pd.DataFrame:
    """`root` is an h5py or a Zarr group. Where it has no such table, the `size` rows are numbered."""
    from anndata import OldFormatWarning
    from anndata.io import read_elem

    with warnings.catch_warnings(action="ignore", category=OldFormatWarning):
        table = read_elem(root[key]) if key in root else {}
    if isinstance(table, np.ndarray):
        # Before anndata 0.7: a record array with the names first.
        names, *columns = list(table.dtype.names or ())
        table = pd.DataFrame(
            {name: table[name] for name in columns if table[name].ndim == 1}, as_text(table[names])
        )
        levels = "uns/{}_categories"
    else:
        levels = f"{key}/__categories/{{}}"
    if isinstance(table, dict):
        table = _from_columns(table, root[key].attrs.get("_index") if table else None, size)
    for name in table.columns[[dtype.kind in "iuf" for dtype in table.dtypes]]:
        if levels.format(name) in root:
            table[name] = _factor(table[name].to_numpy(), np.ravel(root[levels.format(name)][...]))
    return table


def _from_columns(group: dict[str, Any], index: Any, size: int) -> pd.DataFrame:
    """A group that is not marked as a data frame, as SeuratDisk leaves raw/var."""
    keys = (*as_text(np.ravel(index)), "_index", "index", "obs_names", "var_names", "row_names", "col_names")
    names = next((group.pop(key) for key in keys if key in group), np.arange(size))
    columns = {}
    for name, column in group.items():
        if isinstance(column, dict) and column.keys() == {"levels", "values"}:
            columns[name] = _factor(column["values"] - 1, column["levels"])
        elif np.shape(column) == np.shape(names):
            columns[name] = column
    return pd.DataFrame(columns, as_text(names))


def _factor(codes: np.ndarray, levels: np.ndarray) -> pd.Categorical:
    """A code without a level, such as R's NA, is missing. Codes start at 0, or visibly at 1."""
    known = np.where((codes >= 0) & (codes <= len(levels)), codes, -1).astype(int)
    if known.max(initial=0) == len(levels) and 0 not in known:
        known = np.maximum(known - 1, -1)
    labels = as_text(levels)
    return pd.Categorical(np.array([*labels, None])[known], labels.unique())
