"""The rows of an Excel workbook, as it shows them."""

import datetime
import warnings
from typing import IO, Any

from scverdict.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")


def workbook_rows(file: IO[bytes]) -> list[list[str]]:
    """The first visible sheet that holds more than notes, with the values that its formulas last gave."""
    from openpyxl import load_workbook

    # openpyxl warns of styles and extensions that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        sheets = load_workbook(file, data_only=True).worksheets
    for sheet in sheets:
        if sheet.sheet_state == "visible" and _is_table(rows := _sheet_rows(sheet)):
            return rows
    raise InputError("None of its sheets holds a table.")


def _sheet_rows(sheet: Any) -> list[list[str]]:
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
    # A label that is merged down over several rows belongs to each, but is stored only in the first.
    for merged in sheet.merged_cells.ranges:
        column = merged.min_col - 1
        for row in rows[merged.min_row : merged.max_row]:
            row[column] = rows[merged.min_row - 1][column]
    return rows


def _is_table(rows: list[list[str]]) -> bool:
    """Several columns, or one of names rather than sentences."""
    filled = [list(filter(None, row)) for row in rows if any(row)]
    return any(len(row) > 1 for row in filled) or sum(" " not in row[0] for row in filled) > len(filled) / 2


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
