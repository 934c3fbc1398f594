"""Local polynomial regression on one variable, with the defaults of Loader's locfit.

Tricube weights reach to the nearest `span` of the points. The regression is computed only at the vertices of
a tree, whose intervals are halved until none is longer than 0.8 of the bandwidth at either end. Between
vertices it is interpolated, so agreeing with edgeR and DESeq2 takes the same vertices.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval, polyvander

from scverdict.arrays import Floats

_LONGEST_INTERVAL = 0.8


def _bandwidth(x: Floats, centre: float, span: float) -> float:
    neighbours = max(int(len(x) * span + 1e-12), 1)
    return float(np.partition(np.abs(x - centre), neighbours - 1)[neighbours - 1])


def _tricube(x: Floats, centre: float, bandwidth: float) -> Floats:
    distance = np.abs(x - centre)
    if not (distance < bandwidth).any():
        # Ties can leave no point strictly inside the window.
        return (distance == distance.min()).astype(float)
    scaled = np.minimum(distance / bandwidth, 1)
    inner = 1 - scaled * scaled * scaled
    return inner * inner * inner


def _vertices(x: Floats, span: float) -> tuple[Floats, Floats]:
    """The vertices in order, and vertices × points: the weights."""
    low, high = float(x.min()), float(x.max())
    bandwidth = {end: _bandwidth(x, end, span) for end in (low, high)}
    intervals = [(low, high)]
    while intervals:
        left, right = intervals.pop()
        # The second bound ends the halving at a heap of ties, where the bandwidth shrinks to nothing.
        longest = max(_LONGEST_INTERVAL * min(bandwidth[left], bandwidth[right]), (high - low) * 1e-4)
        if right - left > longest:
            middle = (left + right) / 2
            bandwidth[middle] = _bandwidth(x, middle, span)
            intervals += [(left, middle), (middle, right)]
    vertices = sorted(bandwidth)
    return np.array(vertices), np.array([_tricube(x, vertex, bandwidth[vertex]) for vertex in vertices])


def _polynomial(x: Floats, y: Floats, weights: Floats) -> Floats:
    root = np.sqrt(weights)
    return np.linalg.lstsq(polyvander(x, 2) * root[:, None], y * root)[0]


def local_means(x: Floats, curves: Floats, span: float) -> Floats:
    """Curves × points: each row of `curves` smoothed by local constants, joined by straight lines."""
    vertices, weights = _vertices(x, span)
    heights = curves @ weights.T / weights.sum(axis=1)
    return heights @ np.array([np.interp(x, vertices, corner) for corner in np.eye(len(vertices))])


def local_quadratic(x: Floats, y: Floats, weights: Floats, span: float) -> Callable[[Floats], Floats]:
    """Local parabolas, joined by cubics. Beyond the data the curve bends like the overall parabola."""
    vertices, nearness = _vertices(x, span)
    overall = _polynomial(x, y, weights)
    rest = y - polyval(x, overall)
    local = [
        _polynomial(x - vertex, rest, weights * near) for vertex, near in zip(vertices, nearness, strict=True)
    ]
    height, slope, _ = np.transpose(local)

    def curve(points: Floats) -> Floats:
        if len(vertices) == 1:
            return np.full(len(points), np.average(y, weights=weights))
        left = np.clip(np.searchsorted(vertices, points) - 1, 0, len(vertices) - 2)
        width = vertices[left + 1] - vertices[left]
        rise, start, end = height[left + 1] - height[left], slope[left] * width, slope[left + 1] * width
        cubic = np.array([height[left], start, 3 * rise - 2 * start - end, start + end - 2 * rise])
        share = (points - vertices[left]) / width
        inside = np.clip(share, 0, 1)
        beyond = (share - inside) * polyval(inside, polyder(cubic), tensor=False)
        return polyval(points, overall) + polyval(inside, cubic, tensor=False) + beyond

    return curve
