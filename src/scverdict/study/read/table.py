"""Users' tables of annotations: CSV, TSV or .xlsx."""

import os
import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from scverdict.errors import InputError, unknown
from scverdict.study.read.files import local_path
from scverdict.study.read.names import TOTAL, as_seen, fold, is_number
from scverdict.study.read.rows import Rows, open_rows

_DECIMAL_COMMA = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?|NA|NaN|-?Inf|")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Every field as text, without stray spaces. Only an empty one is missing; NA and 01 stay as they are.

    Decimal commas become points. A column without a header is named by its place: 'column 1'. The index is
    each row's line in the file.
    """
    with open_rows(local_path(path)) as rows:
        body = dict(rows.body)
        if body and _is_total(body[max(body)]):
            del body[max(body)]
        table = text_frame(rows.header, list(body.values()), rows).set_axis(list(body))
        if table.empty:
            raise InputError("It has a header but no rows.")
        return table


def _is_total(fields: list[str]) -> bool:
    words = [field.strip() for field in fields if field.strip() and not is_number(field.strip())]
    return len(words) == 1 and bool(TOTAL.fullmatch(words[0]))


def text_frame(header: list[str], body: list[list[str]], source: Rows) -> pd.DataFrame:
    columns: dict[str, np.ndarray] = {}
    fields = np.array(body, dtype=object).reshape(len(body), len(header))
    for place, name in enumerate(header):
        codes, distinct = pd.factorize(fields[:, place])
        labels = [label.strip() for label in distinct]
        # A file is found only by the very bytes of its name.
        if fold(name) != "path" and not all(map(str.isascii, labels)):
            labels = _one_spelling(labels)
        labels = _decimal_points(labels, source.delimiter)
        if not name and not any(labels):
            continue
        name = name or f"column {place + 1}"
        values = np.array([label or None for label in labels], dtype=object)[codes]
        if not np.array_equal(columns.setdefault(name, values), values):
            raise InputError(f"Two different columns are named {name!r}. Rename one.")
    return pd.DataFrame(columns, dtype=object)


def _one_spelling(labels: list[str]) -> list[str]:
    """Labels that look the same must not split a group in two."""
    plain = [as_seen(label).replace("\N{MINUS SIGN}", "-") for label in labels]
    if all(is_number(label) or label in ("", "NA") for label in plain):
        return plain
    spelling = {label: label for label in labels if label.isascii()}
    return [spelling.setdefault(as_seen(label), normalize("NFC", label)) for label in labels]


def _decimal_points(labels: list[str], delimiter: str) -> list[str]:
    if delimiter == "," or not all(map(_DECIMAL_COMMA.fullmatch, labels)):
        return labels
    # Only semicolons prove that 1,234 is not a thousand and more.
    if delimiter != ";" and all(_THOUSANDS.fullmatch(label) for label in labels if "," in label):
        return labels
    return [label.replace(",", ".") for label in labels]


def index_by_names(labels: pd.DataFrame) -> pd.DataFrame:
    """Indexed by the first column, unless that only numbers the rows."""
    if labels.empty or labels.iloc[:, 0].isna().mean() > 0.5:
        raise InputError("The first column must name the cells or the genes, and it is empty.")
    names = labels.iloc[:, 0].fillna("")
    if names.str.isdigit().all():
        numbered = (np.diff(names.astype(float)) == 1).all()
        if numbered and labels.shape[1] > 1 and labels.iloc[:, 1].nunique() > len(labels) / 2:
            return index_by_names(labels.iloc[:, 1:])
        if names.nunique() < 0.9 * len(names):
            raise InputError("The first column holds counts. It must name the cells or the genes.")
    return labels.iloc[:, 1:].set_index(pd.Index(names))


def find_column(frame: pd.DataFrame, name: str, what: str) -> str:
    """The column of this name, or else the only one that differs just in case or spaces."""
    if name in frame.columns:
        return name
    close = [column for column in frame.columns if fold(column) == fold(name)]
    if len(close) != 1:
        raise unknown(what, name, map(str, frame.columns))
    return close[0]
