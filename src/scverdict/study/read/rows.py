"""Finding the header and the body of a table, as people and spreadsheets save them."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from scverdict.errors import InputError
from scverdict.study.read.delimited import delimited_rows, find_delimiter
from scverdict.study.read.files import extension, open_bytes, reading
from scverdict.study.read.names import NAME_HEADER, is_number
from scverdict.study.read.workbook import WORKBOOKS, workbook_rows

_ROWS_EXAMINED = 50
#: In a table this narrow, a title with a few commas has nearly as many fields as the header.
_NARROW = 4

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
def open_rows(path: Path, *, unusual: bool = True) -> Iterator[Rows]:
    """With `unusual`, bars and spaces too can separate fields, as spaces do in the default output of R."""
    with reading(path), open_bytes(path) as file:
        if extension(path) in (".xls", ".ods", ".numbers"):
            raise InputError("This kind of workbook is not read. Save it as .xlsx or CSV.")
        if extension(path) in WORKBOOKS:
            yield _arrange(enumerate(workbook_rows(file), 1), "")
            return
        with io.TextIOWrapper(file, encoding="utf-8-sig", newline="") as text:
            first = list(islice(text, _ROWS_EXAMINED))
            delimiter = find_delimiter(first, "," if extension(path) == ".csv" else "\t", unusual=unusual)
            yield _arrange(delimited_rows(chain(first, text), delimiter), delimiter)


def _used(fields: list[str]) -> int:
    """The number of fields, not counting empty ones at the end."""
    return next((len(fields) - back for back, field in enumerate(reversed(fields)) if field.strip()), 0)


def _arrange(rows: Iterator[Row], delimiter: str) -> Rows:
    filled = (row for row in rows if any(map(str.strip, row[1])) and not row[1][0].startswith("```"))
    first = list(islice(filled, _ROWS_EXAMINED))
    if not first:
        raise InputError("The file is empty.")
    widths = Counter(_used(fields) for _, fields in first)
    width = max(widths, key=lambda used: (widths[used], used))
    while len(first) > 1 and (_is_title(first[0], first[1], width) or _heads_a_header(first)):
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


def _heads_a_header(rows: list[Row]) -> bool:
    """Whether the second row is the header: it has the usual names, and a word over a column of numbers."""
    above, header, *body = ([field.strip() for field in fields] for _, fields in rows)
    if not (body and _has_names(header)) or (_has_names(above) and above[0] != header[0]) or above == header:
        return False
    return any(
        name and not is_number(name) and all(map(is_number, values))
        for name, *values in zip(header, *body, strict=False)
    )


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
