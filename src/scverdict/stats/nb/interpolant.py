"""Each gene's log-likelihood between the points of an evenly spaced grid.

Positions count grid steps from the first point. An interpolant is an array of intervals × powers × grid
points, which turns the values on the grid into one polynomial per interval.
"""

from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval, polyvander

from scverdict.arrays import Floats, Ints

_BISECTIONS = 12


@cache
def cubic_spline(n_points: int) -> Floats:
    """The spline whose third derivative at each end is that of the cubic through the last four points."""
    same = np.eye(n_points)
    first, second, third = (np.diff(same, order, axis=0) for order in (1, 2, 3))
    left = np.vstack([first[0], second + 6 * same[1:-1], first[-1]])
    curvature = np.linalg.solve(left, np.vstack([third[0], 6 * second, third[-1]]))
    here, there = curvature[:-1], curvature[1:]
    return np.stack([same[:-1], first - (2 * here + there) / 6, here / 2, (there - here) / 6], axis=1)


@cache
def local_polynomial(n_points: int, degree: int = 9) -> Floats:
    """On each interval, the polynomial through the nearest points."""
    pieces = np.zeros((n_points - 1, degree + 1, n_points))
    for interval in range(n_points - 1):
        nearest = np.clip(interval - degree // 2, 0, n_points - degree - 1) + np.arange(degree + 1)
        pieces[interval][:, nearest] = np.linalg.inv(polyvander(nearest - interval, degree))
    return pieces


def _polynomials(interpolant: Floats, values: Floats, interval: Ints) -> Floats:
    """Powers × genes: each gene's polynomial on its own interval."""
    powers = np.empty((interpolant.shape[1], len(interval)))
    for shared in np.flatnonzero(np.bincount(interval)):
        genes = np.flatnonzero(interval == shared)
        powers[:, genes] = interpolant[shared] @ values[:, genes]
    return powers


def value_at(interpolant: Floats, values: Floats, position: Floats) -> Floats:
    """`values` is grid points × genes."""
    interval = np.clip(position.astype(int), 0, len(interpolant) - 1)
    return polyval(position - interval, _polynomials(interpolant, values, interval), tensor=False)


def peak(interpolant: Floats, values: Floats) -> Floats:
    """The position of the maximum that is next to each gene's highest grid point."""
    last = len(interpolant) - 1
    best = values.argmax(axis=0)
    values = values - values.max(axis=0)
    rises = _polynomials(interpolant[:, 1:2], values, np.minimum(best, last))[0] > 0
    interval = np.clip(best - (~rises), 0, last)
    slope = polyder(_polynomials(interpolant, values, interval))
    low, width = np.zeros(len(best)), 1.0
    for _ in range(_BISECTIONS):
        width /= 2
        low += width * (polyval(low + width, slope, tensor=False) > 0)
    before, after = polyval(low, slope, tensor=False), polyval(low + width, slope, tensor=False)
    crosses = (before > 0) & (after <= 0)
    share = np.divide(before, before - after, out=(before > 0).astype(float), where=crosses)
    return interval + low + width * share
