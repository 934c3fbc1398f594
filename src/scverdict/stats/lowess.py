"""Robust locally weighted regression (Cleveland 1979), with the conventions of R's `lowess`."""

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel

#: The curve is fitted at points about this share of the range apart, and is straight between them.
_SPACING = 0.01


def lowess(
    x: Floats, y: Floats, span: float, robustness_steps: int = 3, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The curve's knots and its heights there. `np.interp(points, *curve)` evaluates it.

    `weights` act as frequencies: in the fits, in the span and in the median residual.
    """
    order = np.argsort(x)
    x, y = x[order].astype(float), y[order].astype(float)
    prior = np.ones(len(x)) if weights is None else weights[order]
    knots = _knots(x)
    radius = _radius(x, x[knots], span) if weights is None else _weighted_radius(x, x[knots], span, prior)
    reach = 0.999 * radius
    windows = np.searchsorted(x, x[knots] - reach), np.searchsorted(x, x[knots] + reach, side="right")
    heights, robustness = np.empty(len(knots)), np.ones(len(x))
    for step in range(robustness_steps + 1):
        _local_lines(x, y, prior * robustness, knots, *windows, radius, heights)
        if step == robustness_steps:
            break
        distance = np.abs(y - np.interp(x, x[knots], heights))
        if weights is None:
            limit = 6 * np.median(distance)
        else:
            limit = 6 * np.quantile(distance, 0.5, weights=prior, method="inverted_cdf")
        if limit <= 1e-7 * distance.mean():
            break
        distance /= limit
        robustness = np.where(distance <= 0.001, 1, (1 - distance**2) ** 2 * (distance <= 0.999))
    return x[knots], heights


def span_for(n_points: float, few: float, least: float) -> float:
    """limma's rule: all of a `few` points, and a share that falls towards `least` with their cube root."""
    return float(min(least + (1 - least) * (few / n_points) ** (1 / 3), 1))


def _radius(x: Floats, centres: Floats, span: float) -> Floats:
    """The nearest neighbours of a centre start where sliding the window on would stop shrinking it."""
    neighbours = min(max(int(span * len(x) + 1e-7), 2), len(x))
    first = np.searchsorted(x[: len(x) - neighbours] + x[neighbours:], 2 * centres)
    return np.maximum(centres - x[first], x[first + neighbours - 1] - centres)


def _weighted_radius(x: Floats, centres: Floats, span: float, weights: Floats) -> Floats:
    distances = np.abs(x - centres[:, None])
    return np.quantile(distances, span, axis=1, weights=weights, method="inverted_cdf")


def _knots(x: Floats) -> Ints:
    """Positions in sorted `x`: each is the last within one spacing of the one before, or else the next."""
    farthest = np.searchsorted(x, x + _SPACING * (x[-1] - x[0]), side="right") - 1
    knots = [0]
    while x[knots[-1]] < x[-1]:
        last = farthest[knots[-1]]
        knots.append(last + (x[last] == x[knots[-1]]))
    return np.array(knots)


@kernel(fastmath={"reassoc", "contract"})
def _local_lines(
    x: Floats,
    y: Floats,
    weights: Floats,
    knots: Ints,
    lows: Ints,
    highs: Ints,
    radius: Floats,
    out: Floats,
) -> None:
    least_variance = (0.001 * (x[-1] - x[0])) ** 2
    for k in range(len(knots)):
        centre = x[knots[k]]
        shrink = 1 / radius[k] if radius[k] > 0 else 0.0
        total = sum_x = sum_y = sum_xx = sum_xy = 0.0
        for i in range(np.uint64(lows[k]), np.uint64(highs[k])):
            offset = x[i] - centre
            distance = abs(offset) * shrink
            nearness = 1 - distance * distance * distance if distance > 0.001 else 1.0
            weight = nearness * nearness * nearness * weights[i]
            total += weight
            sum_x += weight * offset
            sum_y += weight * y[i]
            sum_xx += weight * offset * offset
            sum_xy += weight * offset * y[i]
        mean_x, mean_y = sum_x / total, sum_y / total
        variance = sum_xx / total - mean_x * mean_x
        out[k] = mean_y if total > 0 else y[knots[k]]
        if variance > least_variance:
            out[k] -= mean_x * (sum_xy / total - mean_x * mean_y) / variance
