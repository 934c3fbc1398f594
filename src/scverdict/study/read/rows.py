"""The rows of a delimited text file or a workbook, as people and spreadsheets save them."""

import csv
import datetime
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from scverdict.errors import InputError
from scverdict.study.read.files import extension, open_bytes, reading
from scverdict.study.read.names import NAME_HEADER

WORKBOOKS = (".xlsx", ".xlsm")
_ROWS_EXAMINED = 50
#: In a table this narrow, a title with a few commas has nearly as many fields as the header.
_NARROW = 4
_NOT_UTF8 = (
    "It is not UTF-8 text: it is in UTF-16 or a Windows encoding, or is not text at all. "
    "In a spreadsheet, save it as 'CSV UTF-8'."
)

#: The number that an editor shows beside a row, and its fields.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Rows:
    """A table without its title and its empty rows. Every row is as long as the header."""

    #: Stripped of spaces. A column without a name has an empty one.
    header: list[str]
    #: The first rows of `body`, to look at before it is read.
    head: list[list[str]]
    body: Iterator[Row]
    #: Empty for a workbook.
    delimiter: str


@contextmanager
def open_rows(path: Path, *, spaces: bool = True) -> Iterator[Rows]:
    """With `spaces`, they too can separate fields, as in the default output of R."""
    with reading(path):
        if extension(path) in (".xls", ".ods", ".numbers"):
            raise InputError("This kind of workbook is not read. Save it as .xlsx or CSV.")
        if extension(path) in WORKBOOKS:
            with open_bytes(path) as file:
                yield _arrange(_workbook_rows(file), "")
            return
        with io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig", newline="") as text:
            lines = _lines(text)
            first = list(islice(lines, _ROWS_EXAMINED))
            delimiter = _delimiter(first, "," if extension(path) == ".csv" else "\t", spaces=spaces)
            yield _arrange(_text_rows(chain(first, lines), delimiter), delimiter)


def _lines(text: Iterable[str]) -> Iterator[str]:
    try:
        for line in text:
            if "\0" in line:
                raise InputError(_NOT_UTF8)
            yield line
    except UnicodeDecodeError:
        raise InputError(_NOT_UTF8) from None


def _delimiter(lines: list[str], usual: str, *, spaces: bool) -> str:
    """The one that splits the most lines into the same number of fields."""
    lines = [line for line in lines if line.strip()]
    unquoted = [re.sub(r'"[^"]*"', "q", line) for line in lines]

    def agreement(delimiter: str) -> float:
        fields = [len(line.split(delimiter if delimiter != " " else None)) for line in unquoted]
        width, agreeing = max(Counter(fields).items(), key=lambda pair: pair[::-1], default=(1, 0))
        # R leaves the row names' field out of the header.
        return 0 if width == 1 else agreeing + 0.5 * (fields[0] == width - 1)

    # On a tie, the commas are decimal ones.
    best = max("\t;,|", key=agreement)
    if best == "|" and agreement(best) < len(lines):
        best = max("\t;,", key=agreement)  # names such as ID|symbol
    if agreement(best):
        return best
    return " " if spaces and usual != "," and agreement(" ") > max(len(lines) - 1, 1) else usual


def _text_rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            yield (last_line := line)

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True)
    fields: list[str] = []
    start, widths = 1, (0, 0)
    for fields in reader:
        yield start, fields
        start, widths, ran_on = reader.line_num + 1, (widths[1], len(fields)), reader.line_num > start
        if ran_on and '"' not in last_line:
            raise InputError("A quotation mark is opened and never closed. Remove it, or add the other.")
    if widths[1] < widths[0] and fields and not last_line.endswith(("\n", "\r")) and last_line.strip("\x1a "):
        raise InputError(f"It ends in the middle of line {reader.line_num:,}: the file is truncated.")


def _workbook_rows(file: Any) -> Iterator[Row]:
    """The first visible sheet that holds more than notes, with the values that its formulas last gave."""
    from openpyxl import load_workbook

    # openpyxl warns of styles and extensions that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
            filled = [list(filter(None, row)) for row in rows if any(row)]
            if (
                any(len(row) > 1 for row in filled)
                or sum(" " not in row[0] for row in filled) > len(filled) / 2
            ):
                width = max(map(len, rows))
                return enumerate((row + [""] * (width - len(row)) for row in rows), 1)
    raise InputError("None of its sheets holds a table.")


def _shown(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case datetime.datetime() as value:
            return str(value).removesuffix(" 00:00:00")
        case int(value) | float(value) if value % 1 == 0:
            # The format 00 shows donor 1 as 01.
            return str(int(value)).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))
    return str(cell.value)


def _used(fields: list[str]) -> int:
    """The number of fields, not counting empty ones at the end."""
    return next((len(fields) - back for back, field in enumerate(reversed(fields)) if field.strip()), 0)


def _arrange(rows: Iterator[Row], delimiter: str) -> Rows:
    filled = (row for row in rows if any(map(str.strip, row[1])) and row[1] != ["\x1a"])
    first = list(islice(filled, _ROWS_EXAMINED))
    if not first:
        raise InputError("The file is empty.")
    widths = Counter(_used(fields) for _, fields in first)
    width = max(widths, key=lambda used: (widths[used], used))
    while len(first) > 1 and _is_title(first[0], first[1], width):
        del first[0]
    (_, header), *rest = first
    header = [name.strip() for name in header]
    if rest and all(len(fields) == len(header) + 1 for _, fields in rest) and width > len(header):
        header.insert(0, "")  # R leaves the row names' field out of the header
    head = list(_fitted(rest, header))
    return Rows(header, [fields for _, fields in head], chain(head, _fitted(filled, header)), delimiter)


def _is_title(row: Row, following: Row, width: int) -> bool:
    """Whether a row stands above the header of a table whose rows mostly have `width` fields."""
    (number, fields), (next_number, next_fields) = row, following
    used, first = _used(fields), fields[0].strip()
    if first.startswith(("# ", "sep=")) or used < width - 1:
        return True
    # Headings over groups of columns leave gaps.
    if "" in fields[1:] and all(next_fields[1:width]) and _has_names(next_fields) and not _has_names(fields):
        return True
    header_follows = bool(NAME_HEADER.fullmatch(next_fields[0].strip()))
    header_follows |= width <= _NARROW and next_number > number + 1
    if width == 1:
        return " " in first and header_follows and not NAME_HEADER.fullmatch(first)
    # One field short is also how R writes a header.
    return used < width and (header_follows or (used == 1 and (len(fields) > 1 or " " in first)))


def _has_names(fields: list[str]) -> bool:
    return any(NAME_HEADER.fullmatch(field.strip()) for field in fields if field.strip())


def _fitted(rows: Iterable[Row], header: list[str]) -> Iterator[Row]:
    width = len(header)
    repeats = width > 1 and bool(NAME_HEADER.fullmatch(header[0]))
    for number, fields in rows:
        if len(fields) != width:
            if _used(fields) > width:
                raise InputError(
                    f"Line {number:,} has {_used(fields):,} fields, but the header has {width:,}. "
                    "Put quotation marks around any value that contains the separator."
                )
            fields = fields[:width] + [""] * (width - len(fields))
        # Files that were joined end to end repeat their header.
        if fields != header or not repeats:
            yield number, fields
