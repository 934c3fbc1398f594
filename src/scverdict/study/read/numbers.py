"""Counts written as text."""

import re
from collections.abc import Iterable

import numpy as np

from scverdict.arrays import Floats
from scverdict.errors import InputError
from scverdict.study.read.rows import Rows

_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*")


class NumberReader:
    """Converts a table's fields, and refuses to guess whether 1,234 is about one or over a thousand."""

    def __init__(self, rows: Rows) -> None:
        self._header = rows.header
        self._decimal_commas = rows.delimiter != ","
        self._ambiguous: tuple[int, str] | None = None
        self._has_decimals = False

    def convert(self, fields: list[str], line: int, places: Iterable[int]) -> Floats:
        """`places` are the fields' columns."""
        plain = "".join(fields).isdigit()
        if not plain:
            self._note_separators(fields, line)
        try:
            return np.array(fields if plain else list(map(self._pointed, fields)), dtype=np.float64)
        except ValueError:
            for field, place in zip(fields, places, strict=True):
                self.convert_one(field, line, place)
            raise

    def convert_one(self, field: str, line: int, place: int) -> float:
        if not field.isdigit():
            self._note_separators([field], line)
        try:
            return float(self._pointed(field))
        except ValueError:
            found = f"holds {field.strip()[:40]!r}" if field.strip() else "is empty"
            raise InputError(
                f"Line {line:,}, column {self._header[place]!r} {found}. Every count must be a plain number, "
                "without thousands separators, and 0 where nothing was counted."
            ) from None

    def finish(self) -> None:
        if self._ambiguous and not self._has_decimals:
            line, field = self._ambiguous
            raise InputError(
                f"Line {line:,} holds {field.strip()!r}, which could have a thousands separator or decimals. "
                "Save the counts as plain numbers."
            )

    def _pointed(self, field: str) -> str:
        return field.replace(",", ".") if self._decimal_commas else field

    def _note_separators(self, fields: list[str], line: int) -> None:
        if self._has_decimals:
            return
        for field in fields:
            if _THOUSANDS.fullmatch(field):
                self._ambiguous = self._ambiguous or (line, field)
            elif "." in field or "," in field:
                self._has_decimals = True
