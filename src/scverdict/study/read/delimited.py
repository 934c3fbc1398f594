"""The rows of a CSV or TSV file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from scverdict.errors import InputError


def find_delimiter(lines: list[str], usual: str, *, unusual: bool) -> str:
    """The one that splits the most lines alike. With `unusual`, it can also be a bar or a space.

    `csv.Sniffer` gives up on a table that has a title, a note or a blank line.
    """

    def agreeing(delimiter: str) -> int:
        widths = [_width(line, delimiter) for line in lines if line.strip()]
        width, count = max(Counter(widths).items(), key=lambda pair: pair[::-1], default=(1, 0))
        # Bars and spaces also stand inside names, so every line must agree, but for R's shorter header.
        short_header = delimiter == " " and widths[:1] == [width - 1]
        if width == 1 or (delimiter in "| " and count < max(len(widths) - short_header, 2)):
            return 0
        return count

    # On a tie, the commas are decimal ones.
    if agreeing(best := max("\t;,|" if unusual else "\t;,", key=agreeing)):
        return best
    return " " if unusual and usual != "," and agreeing(" ") else usual


def _width(line: str, delimiter: str) -> int:
    return len(re.sub(r'"[^"]*"', "q", line).split(None if delimiter == " " else delimiter))


def _whole_lines(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """A short row is filled with empty fields, so one that was cut would otherwise pass."""
    for before, line in pairwise(chain([""], lines)):
        is_open = not line.endswith(("\n", "\r")) and line.strip() and line.count('"') % 2 == 0
        if is_open and _width(line, delimiter) < _width(before, delimiter):
            raise InputError("It ends in the middle of a line: the file is truncated.")
        yield line


def delimited_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its first line."""
    reader = csv.reader(
        _whole_lines(lines, delimiter), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    start = 1
    try:
        for fields in reader:
            yield start, fields
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {start:,} has a stray quotation mark, or the file is truncated there ({error}). "
            "Quotation marks must enclose a whole field."
        ) from None
