"""Reading a metadata column as labels or as numbers, by its values and not by how a format stored them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from natsort import natsorted

from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError, listing

#: Text that people put among numbers: a gap, a spreadsheet's error, a decimal comma or a bound.
_AMONG_NUMBERS = (
    r"(?i)n/?a|nan|none|null|unknown|missing|-?inf|[-?.]|#.+|[<>≤≥]=? ?[\d.]+|[\d.]+\+|-?[\d.]+,\d+"
)


def _text(value: object) -> str:
    # Whole numbers become floats in any column that has a gap, but donor 7.0 is still donor 7.
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def _distinct(column: pd.Series) -> tuple[Ints, list[object]]:
    codes, values = pd.factorize(column)
    array = np.asarray(values)
    # Kept as NumPy's own scalars, a float32 of 0.1 prints as 0.1.
    return codes, list(array if array.dtype.kind == "f" else values)


def as_labels(column: pd.Series) -> pd.Categorical:
    """Text in natural order (2 before 10), without unused levels. Only blanks and NaN are missing."""
    codes, values = _distinct(column)
    texts = [_text(value) for value in values]
    levels = natsorted(sorted({text for text in texts if text.strip()}))
    position = {level: index for index, level in enumerate(levels)}
    recode = np.array([*(position.get(text, -1) for text in texts), -1])
    return pd.Categorical.from_codes(recode[codes], pd.Index(levels, dtype=object))


def as_numbers(column: pd.Series) -> Floats | None:
    """The column's numbers with NaN for blanks, or None if it holds labels."""
    codes, values = _distinct(column)
    texts = pd.Series([str(value).strip() for value in values], dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    is_number = np.isfinite(numbers)
    words = texts[~is_number & (texts != "")]
    if words.empty and is_number.any():
        return np.append(numbers, np.nan)[codes]
    odd_numbers = words.str.fullmatch(_AMONG_NUMBERS).all() and texts.str.contains(r"\d").any()
    if len(texts) > 3 and (odd_numbers or is_number.mean() > 0.75):
        raise InputError(
            f"Column {column.name!r} holds numbers and also {listing(words)}, so it could be numbers with "
            "gaps or labels. Write plain numbers, leaving gaps empty, or give the labels a letter."
        )
    return None


def in_stored_order(labels: pd.Categorical, column: pd.Series) -> pd.Categorical:
    """In the order of the column's own categories, where it has any."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return labels
    stored = as_labels(pd.Series(column.cat.categories)).dropna().unique()
    return labels.reorder_categories([level for level in stored if level in labels.categories])


def find_level(level: str, column: pd.Series, levels: pd.Index) -> str:
    """The level as `as_labels` writes it: "1.0" finds 1 only in a column that is stored as numbers."""
    stored = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if level not in levels and pd.api.types.is_numeric_dtype(stored):
        number = pd.to_numeric(level, errors="coerce")
        return _text(number) if _text(number) in levels else level
    return level


def codes_of(labels: pd.Series, by_name: bool) -> Ints:
    """Codes from 0, in the natural order of the names or else in order of appearance."""
    return np.asarray(as_labels(labels).codes if by_name and labels.any() else pd.factorize(labels)[0], int)


def combined_codes(table: pd.DataFrame | Mapping[str, pd.Series], keys: Sequence[str]) -> Ints:
    """A code from 0 for each combination of values in these columns, in their sorted order."""
    codes = np.zeros(len(table[keys[0]]) if keys else len(table), np.int64)
    for key in keys:
        own, levels = pd.factorize(table[key], sort=True)
        codes = pd.factorize(codes * len(levels) + own, sort=True)[0]
    return codes
