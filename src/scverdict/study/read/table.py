"""Users' tables."""

import os

import pandas as pd

from scverdict.errors import unknown


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Every field as text; only an empty one is missing."""
    separator = "," if ".csv" in os.fspath(path) else "\t"
    return pd.read_csv(path, sep=separator, dtype=object, keep_default_na=False, na_values=[""])


def find_column(frame: pd.DataFrame, name: str, what: str) -> str:
    """The column of this name, or else the only one that differs just in case or spaces."""
    if name in frame.columns:
        return name
    close = [column for column in frame.columns if fold(column) == fold(name)]
    if len(close) != 1:
        raise unknown(what, name, map(str, frame.columns))
    return close[0]


def fold(name: object) -> str:
    """A header without regard to case and stray spaces."""
    return " ".join(str(name).split()).casefold()
