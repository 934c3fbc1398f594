"""DESeq2's search for a dispersion, run on an interpolant of the likelihood.

The search is gradient ascent in the log dispersion with backtracking. It does not always end at the maximum:
a long step can land on the plateau near zero, and a slow climb is replaced by a coarse scan. Those endings
move the trend and the prior, so an exact maximiser would give other p-values than DESeq2 does.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyvander

from scverdict.arrays import Floats
from scverdict.core.kernel import in_parallel, kernel

LEAST_DISPERSION = 1e-8

_LOWEST = math.log(LEAST_DISPERSION)
_GRID_STEP = 0.7
#: The interpolant is the polynomial through this many of the nearest grid points.
_NEAREST = 10
_MAX_STEPS = 100
_SCAN_POINTS = 20
_ROUNDING = 1e-14


@cache
def _polynomial_weights() -> Floats:
    """A window's intervals × its points × powers: from the values to each interval's polynomial."""
    points = np.arange(_NEAREST)
    return np.array([np.linalg.inv(polyvander(points - left, _NEAREST - 1)).T for left in points[:-1]])


@kernel
def _posterior(
    x: float, values: Floats, weights: Floats, centre: float, precision: float
) -> tuple[float, float]:
    """Height and slope at log dispersion x. The likelihood is flat below the grid and straight above it."""
    position = max((x - _LOWEST) / _GRID_STEP, 0.0)
    inside = min(position, len(values) - 1.0)
    interval = min(int(inside), len(values) - 2)
    first = min(max(interval - _NEAREST // 2 + 1, 0), len(values) - _NEAREST)
    height = slope = 0.0
    for power in range(_NEAREST - 1, -1, -1):
        term = 0.0
        for point in range(_NEAREST):
            term += weights[interval - first, point, power] * (values[first + point] - values[interval])
        slope = slope * (inside - interval) + height
        height = height * (inside - interval) + term
    height += values[interval] + slope * (position - inside)
    return height - precision * (x - centre) ** 2 / 2, slope / _GRID_STEP - precision * (x - centre)


@kernel
def _search(
    start: int,
    stop: int,
    profiles: Floats,
    weights: Floats,
    highest: float,
    centres: Floats,
    precision: float,
    places: Floats,
) -> None:
    for gene in range(start, stop):
        values, centre, x = profiles[gene], centres[gene], places[gene]
        height, slope = _posterior(x, values, weights, centre, precision)
        first_height, stride, tried, accepted = height, 1.0, 0, 0
        while tried < _MAX_STEPS:
            tried += 1
            proposal = x + stride * slope
            if not -30.0 <= proposal <= 10.0:
                proposal = min(max(proposal, -30.0), 10.0)
                stride = (proposal - x) / slope
            new_height, new_slope = _posterior(proposal, values, weights, centre, precision)
            gain = new_height - height
            # At the top, the gain that is asked for is less than the height can show. Without the allowance,
            # rounding would decide whether such a gene stops there or is handed to the coarse scan.
            if gain < 1e-4 * stride * slope**2 - _ROUNDING * abs(height):
                stride /= 2
                continue
            x = proposal
            if gain < 1e-6 or x < _LOWEST - math.log(10):
                break
            height, slope, accepted = new_height, new_slope, accepted + 1
            stride = min(1.1 * stride, 1.0) / (1 if accepted % 5 else 2)

        unsettled = tried == _MAX_STEPS
        if precision == 0:
            if height - first_height < abs(first_height) * 1e-6:
                x = places[gene]
            unsettled = (unsettled or tried == 1) and x > _LOWEST + math.log(10)
        if unsettled:
            low, spacing = _LOWEST, (highest - _LOWEST) / (_SCAN_POINTS - 1)
            for _ in range(2):
                best = -np.inf
                for point in range(_SCAN_POINTS):
                    height = _posterior(low + point * spacing, values, weights, centre, precision)[0]
                    if height > best:
                        best, x = height, low + point * spacing
                low, spacing = x - spacing, 2 * spacing / (_SCAN_POINTS - 1)
        places[gene] = min(max(x, _LOWEST), highest)


def dispersion_grid(most: float) -> Floats:
    return np.exp(np.arange(_LOWEST, math.log(most) + 2 * _GRID_STEP, _GRID_STEP))


@dataclass(frozen=True)
class Profile:
    values: Floats  #: genes × `dispersion_grid(most)`: the adjusted log-likelihood
    most: float  #: the largest dispersion allowed

    def search(self, start: Floats, centre: Floats | None = None, variance: float = np.inf) -> Floats:
        """Each gene's dispersion, with a normal prior on its logarithm if one is given."""
        places = np.log(start)
        prior = (np.zeros(len(places)) if centre is None else centre, 1 / variance)
        in_parallel(
            _search, len(places), self.values, _polynomial_weights(), math.log(self.most), *prior, places
        )
        return np.exp(places)
