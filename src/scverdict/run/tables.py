"""Writing tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

#: What a spreadsheet would run as a formula. A lone sign or a plain number is safe.
_FORMULA = re.compile(r"(?![-+]?[\d.]*\Z)\s*[-+=@]")
_LAYOUT = {"sep": "\t", "index": False, "lineterminator": "\n"}


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_given(text: str) -> str:
    """A label of a written table, without any apostrophe that was put in front."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Tab-separated, gzipped if the name ends in .gz, and the same bytes for the same table.

    A missing value is an empty field. Text that a spreadsheet would run gets a leading apostrophe.
    """
    compression = {"method": "gzip", "compresslevel": 1, "mtime": 0} if path.suffix == ".gz" else None
    _formatted(table).to_csv(path, compression=compression, **_LAYOUT)


def table_text(table: pd.DataFrame) -> str:
    """What `write_table` writes."""
    return str(_formatted(table).to_csv(**_LAYOUT))


def _formatted(table: pd.DataFrame) -> pd.DataFrame:
    written = {}
    for position, (_, column) in enumerate(table.items()):
        if pd.api.types.is_float_dtype(column):
            values = column.to_numpy(float, na_value=np.nan).tolist()
            written[position] = [f"{value:.10g}" if value == value else "" for value in values]
        else:
            codes, distinct = pd.factorize(column)
            written[position] = np.array([*map(_as_text, distinct), ""], object)[codes]
    return pd.DataFrame(written).set_axis([_as_text(name) for name in table.columns], axis=1)
