"""The maximum of each gene's log-likelihood, from its values on an evenly spaced grid."""

from functools import cache

import numpy as np

from scverdict.arrays import Floats


@cache
def _to_curvature(n_points: int) -> Floats:
    """From values to the second derivatives of the cubic spline of Forsythe, Malcolm and Moler.

    At each end its third derivative is that of the cubic through the last four points.
    """
    same = np.eye(n_points)
    first, second, third = (np.diff(same, order, axis=0) for order in (1, 2, 3))
    left = np.vstack([first[0], second + 6 * same[1:-1], first[-1]])
    return np.linalg.solve(left, np.vstack([third[0], 6 * second, third[-1]]))


def spline_peak(values: Floats) -> Floats:
    """Where the spline peaks beside the highest of `values` (grid points × genes), in grid steps."""
    curvature = _to_curvature(len(values)) @ values
    genes, best = np.arange(values.shape[1]), values.argmax(axis=0)
    position, height = best.astype(float), values[best, genes]
    for side in (best - 1, best):
        left = np.clip(side, 0, len(values) - 2)
        start, here, there = values[left, genes], curvature[left, genes], curvature[left + 1, genes]
        slope = values[left + 1, genes] - start - (2 * here + there) / 6
        with np.errstate(divide="ignore", invalid="ignore"):
            x = 2 * slope / (np.sqrt(here**2 - 2 * (there - here) * slope) - here)
            top = start + x * (slope + x * (here / 2 + x * (there - here) / 6))
        better = (x > 0) & (x < 1) & (top > height)
        position, height = np.where(better, left + x, position), np.where(better, top, height)
    return position
