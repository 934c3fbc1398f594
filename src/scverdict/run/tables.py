"""Writing tables."""

import re
from collections.abc import Iterable
from contextlib import nullcontext
from gzip import GzipFile
from pathlib import Path

import numpy as np
import pandas as pd

#: What a spreadsheet would run as a formula. A lone sign or a plain number is safe.
_FORMULA = re.compile(r"(?![-+]?[\d.]*\Z)\s*[-+=@]")
_MAY_NEED_CARE = re.compile(r'[\t\r\n"]|\0[\s+=@-]')
_NEEDS_QUOTES = re.compile(r'[\t\r\n"]')


def as_given(text: str) -> str:
    """A label of a written table, without any apostrophe that was put in front."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def table_text(table: pd.DataFrame) -> str:
    """What `write_table` writes."""
    return _header(table) + _rows(table)


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: Path) -> None:
    """Tab-separated, gzipped if the name ends in .gz, and the same bytes for the same table.

    A missing value is an empty field. Text that a spreadsheet would run gets a leading apostrophe. A table
    that comes in blocks is written as they come.
    """
    with path.open("wb") as plain:
        zipped = path.suffix == ".gz"
        with GzipFile("", "wb", 1, plain, mtime=0) if zipped else nullcontext(plain) as file:
            for number, block in enumerate([table] if isinstance(table, pd.DataFrame) else table):
                file.write((_rows(block) if number else table_text(block)).encode())


def _header(table: pd.DataFrame) -> str:
    return "\t".join(map(_field, table.columns)) + "\n"


def _rows(table: pd.DataFrame) -> str:
    return "\n".join(
        [*map("\t".join, zip(*(_fields(column) for _, column in table.items()), strict=True)), ""]
    )


def _fields(column: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        fields, known = np.full(len(values), "", object), ~np.isnan(values)
        fields[known] = list(map("%.10g".__mod__, values[known].tolist()))
        return list(fields.tolist())
    if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) == "string":
        texts = column.tolist()
        if not _MAY_NEED_CARE.search("\0".join(["", *set(texts)])):
            return list(texts)
    codes, distinct = pd.factorize(column)
    return list(np.array([*map(_field, distinct.tolist()), ""], object)[codes].tolist())


def _field(value: object) -> str:
    text = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else str(value)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text
