"""Telling counts from values that were normalised, logged or scaled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.blocks import in_blocks
from scverdict.core.kernel import kernel
from scverdict.study.read.limits import MAX_COUNT
from scverdict.study.read.spool import PIECE, CellCounts, Spool

_CELLS_EXAMINED = 200
#: Logarithms of normalised counts stay below this, in any usual base.
LARGEST_LOG = 21


@dataclass(frozen=True)
class Fault:
    """Why a matrix does not hold raw counts."""

    reason: str
    #: Fractional, with no sign of normalisation: `--estimated-counts` accepts it.
    could_be_estimates: bool = False


@kernel
def _all_whole(values: Floats) -> bool:
    """Without a branch, so that it runs at the speed of memory."""
    whole = True
    for position in range(len(values)):
        value = values[position]
        whole &= (value >= 0) & (value < MAX_COUNT) & (value == np.floor(value))
    return whole


@kernel
def _all_in_range(values: Any) -> bool:
    in_range = True
    for position in range(len(values)):
        in_range &= (values[position] >= 0) & (values[position] < MAX_COUNT)
    return in_range


def telling_values(matrix: CellCounts) -> Floats:
    """Enough of its values to show their range and their first fraction."""
    return matrix.extremes if isinstance(matrix, Spool) else matrix.data


def find_fault(matrix: CellCounts) -> Fault | None:
    """Check every value: in one pass where they are counts."""
    values = telling_values(matrix)
    if values.dtype.kind == "b":
        return Fault("values are true or false")
    check = _all_whole if values.dtype.kind == "f" else _all_in_range
    if all(in_blocks(lambda part: check(values[part]), len(values), PIECE)):
        return None
    least, most = float(values.min()), float(values.max())
    if not np.isfinite(least + most):
        return Fault("missing (NaN) or infinite values found")
    if least < 0:
        return Fault(f"negative values found, such as {least:.3g}, as in scaled or corrected data")
    if most >= MAX_COUNT:
        return Fault(f"values as large as {most:.3g} found, beyond any count")
    if transformation := _transformation(matrix):
        return Fault(f"values {transformation}")
    fraction = values[(np.floor(values) != values).argmax()]
    return Fault(f"fractional values found, such as {fraction!s}", could_be_estimates=True)


def _transformation(matrix: CellCounts) -> str | None:
    """Recognise normalisation by its traces, which estimated counts lack.

    Undoing it gives every cell the same total or, even after genes were removed, values that are whole
    multiples of one unit per cell.
    """
    rows = np.unique(np.linspace(0, matrix.shape[0] - 1, _CELLS_EXAMINED).astype(int))
    examined = matrix[rows]
    cells = np.split(examined.data.astype(np.float64), examined.indptr[1:-1])
    cells = [cell[cell > 0] for cell in cells]
    # A cell with one distinct value, or only whole ones, fits any explanation.
    cells = [cell for cell in cells if len(cell) and np.ptp(cell) > 0 and (cell % 1).any()]
    if len(cells) < 2:
        return None
    if max(cell.max() for cell in cells) < LARGEST_LOG:
        for base in (np.e, 2, 10):
            unlogged = [np.expm1(cell * np.log(base)) for cell in cells]
            if _same_totals(unlogged) or _whole_multiples(unlogged):
                return "look log-normalised"
    if _same_totals(cells):
        return f"look normalised: every cell adds up to {cells[0].sum():,.0f}"
    # One unit in all cells is a plain rescaling; size factors differ from cell to cell.
    if _whole_multiples(cells) and len({round(cell.min(), 6) for cell in cells}) > max(len(cells) / 2, 10):
        return "look normalised: each cell's are counts divided by a size factor"
    return None


def _same_totals(cells: list[Floats]) -> bool:
    totals = np.array([cell.sum() for cell in cells])
    cells_differ = any(not np.array_equal(np.sort(cell), np.sort(cells[0])) for cell in cells)
    return cells_differ and bool(np.ptp(totals) < 2e-3 * totals.mean())


def _whole_multiples(cells: list[Floats]) -> bool:
    def fits(cell: Floats) -> bool:
        # Only the low multiples, as rounding in a text file blurs the high ones.
        lowest = np.unique(cell)[:6]
        # A deeply sequenced cell may have no count of 1.
        multiples = np.array([lowest / lowest[0], lowest / np.diff(lowest).min(initial=np.inf)])
        whole = np.rint(multiples)
        distinct = (np.diff(whole, prepend=0) > 0).all(axis=1)
        return bool((distinct & (np.abs(multiples - whole) < 0.02).all(axis=1)).any())

    return sum(map(fits, cells)) > 0.7 * len(cells)
