"""Making labels read the same from every format."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_float_dtype

#: How R stores a whole number that is missing. Converters copy it as it is.
R_MISSING = -(2**31)


def as_text(values: Any) -> pd.Index:
    """Names as text, whether a file holds them as bytes or as numbers. A missing one is empty."""
    objects = np.asarray(values, dtype=object)
    if infer_dtype(objects, skipna=False) == "string":
        return pd.Index(objects, dtype=object)
    codes, distinct = pd.factorize(objects)
    return pd.Index(np.array([*map(_label, distinct), ""], dtype=object)[codes], dtype=object)


def _label(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")  # so that different labels stay different
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def tidy_labels(cells: pd.DataFrame) -> pd.DataFrame:
    """Decode bytes, and make donor 1015.0 donor 1015: R and loom store whole numbers as floats."""
    tidy = cells.copy(deep=False)
    tidy.index = as_text(cells.index)
    tidy.columns = as_text(cells.columns)
    for position, (_, column) in enumerate(cells.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            if _whole_floats(column.cat.categories):
                tidy.isetitem(position, column.cat.rename_categories(int))
        elif column.dtype.kind in "if" and (column == R_MISSING).any():
            tidy.isetitem(position, tidy_labels(column.mask(column == R_MISSING).to_frame()).iloc[:, 0].array)
        elif _whole_floats(column):
            tidy.isetitem(position, column.astype("Int64" if column.hasnans else np.int64))
        elif len(column) and isinstance(column.iloc[0], bytes):
            text = as_text(column)
            tidy.isetitem(position, text.where(text != "", None).to_numpy())
    return tidy


def _whole_floats(values: pd.Series | pd.Index) -> bool:
    if not is_float_dtype(values.dtype):
        return False
    numbers = values.to_numpy(np.float64, na_value=np.nan)
    return bool((np.isnan(numbers) | ((np.rint(numbers) == numbers) & (np.abs(numbers) < 2**53))).all())
