"""Numbers that stand for "missing", such as an age of 999. One such sample decides the whole slope."""

import re

import numpy as np

from scverdict.arrays import Floats, Ints

_CODE = re.compile(r"-?(9{2,}[78]?|8{3,}|7{3,})(\.9+)?|-[1789]|-2147483648")
_MOST_CODES = 3
#: Any number is absurd if it lies this many times the others' range away from them.
_FAR = 8


def missing_codes(numbers: Floats, donor: Ints | None) -> list[float]:
    """The values that lie absurdly far from all others. Doses and other skewed scales have none."""
    values = np.unique(numbers)
    ends = {*values[:_MOST_CODES].tolist(), *values[-_MOST_CODES:].tolist()}
    codes = [value for value in ends if _CODE.fullmatch(f"{value:.15g}")]
    if len(rest := np.setdiff1d(values, codes)) < 2:
        return []
    found = [code for code in codes if _is_apart(code, rest)]
    if len(rest) > 4 and donor is not None:
        for value, others in ((rest[0], rest[1:]), (rest[-1], rest[:-1])):
            # Others that span several orders of magnitude leave room for one more.
            is_narrow = np.abs(others).max() < 4 * np.median(np.abs(others))
            # A dose or a day that several donors share is part of the design.
            if (
                is_narrow
                and _gap(value, others) > _FAR * np.ptp(others)
                and np.ptp(donor[numbers == value]) == 0
            ):
                found.append(float(value))
    return sorted(found)


def _is_apart(code: float, rest: Floats) -> bool:
    if -10 < code < 0:
        # Day -1 may come before days 1, 3 and 7, but is no age beside 20, 35 and 60.
        return bool(rest[0] >= 15 or (code < -1 and _gap(code, rest) > 2 * np.ptp(rest) and rest[0] >= 0))
    return bool(
        code < 0 <= rest[0] or (_gap(code, rest) > 1.5 * np.ptp(rest) and abs(code) > 2 * np.abs(rest).max())
    )


def _gap(value: float, ordered: Floats) -> float:
    return float(max(ordered[0] - value, value - ordered[-1]))
