"""The smoothers with which SCTransform shares information between genes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.hermite_e import hermeval
from scipy.optimize import brentq

from scverdict.arrays import Flags, Floats

_BINS = 1000
_GRID = 400
#: R's `ksmooth` puts the quartiles of its normal kernel at a quarter of the bandwidth.
_SD_PER_BANDWIDTH = 0.3706506
_SD_PER_MAD = 1.4826
_OUTLYING = 10


def sheather_jones(x: Floats) -> float:
    """The solve-the-equation bandwidth (Sheather and Jones 1991); `x` must not be constant."""
    n, width = len(x), 1.01 * np.ptp(x) / _BINS
    bins = np.trunc(x / width).astype(int)
    histogram = np.bincount(bins - bins.min())
    pairs = np.correlate(histogram, histogram, "full")
    gaps = width * (np.arange(len(pairs)) - len(histogram) + 1)

    def roughness(order: int, pilot: float) -> float:
        """∫ (the density's derivative of this order)²."""
        z = gaps / pilot
        curve = hermeval(z, np.eye(2 * order + 1)[-1]) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
        return (-1) ** order * float(pairs @ curve) / (n * (n - 1) * pilot ** (2 * order + 1))

    quartile_range = np.ptp(np.quantile(x, [0.25, 0.75]))
    scale = min(x.std(ddof=1), quartile_range / 1.349 or np.inf)
    ratio = roughness(2, 1.24 * scale * n ** (-1 / 7)) / roughness(3, 1.23 * scale * n ** (-1 / 9))

    def excess(bandwidth: float) -> float:
        pilot = 1.357 * ratio ** (1 / 7) * bandwidth ** (5 / 7)
        return (2 * np.sqrt(np.pi) * n * roughness(2, pilot)) ** -0.2 - bandwidth

    high = 1.144 * scale * n**-0.2
    low = high / 10
    while excess(high) > 0:
        high *= 1.2
    while excess(low) < 0:
        low /= 1.2
    return float(brentq(excess, low, high))


def kernel_smooth(x: Floats, y: Floats, points: Floats, bandwidth: float) -> Floats:
    """Means of each row of `y` under a normal kernel, found on a grid and interpolated at `points`."""
    grid = np.linspace(points.min(), points.max(), _GRID)
    squared = ((x[:, None] - grid) / (_SD_PER_BANDWIDTH * bandwidth)) ** 2
    weights = np.exp((squared.min(axis=0) - squared) / 2)
    return np.array([np.interp(points, grid, curve) for curve in y @ weights / weights.sum(axis=0)])


def outlying(x: Floats, y: Floats) -> Flags:
    """Whether any row of `y` is over ten robust SDs from the median of its bin, in two staggered binnings."""
    place = (x - x.min()) / (np.ptp(x) * sheather_jones(x) / 2)
    far = np.ones(y.shape, bool)
    for bins in (np.floor(place), np.floor(place + 0.5)):
        for label in np.unique(bins):
            members = y[:, bins == label]
            distance = np.abs(members - np.median(members, axis=1, keepdims=True))
            spread = _SD_PER_MAD * np.median(distance, axis=1, keepdims=True)
            far[:, bins == label] &= distance > _OUTLYING * spread + 1e-12
    return np.logical_or.reduce(far)


def running_median(x: Floats, y: Floats, width: int) -> Floats:
    """The median of `y` over the `width` points nearest in rank of `x`, with weights of a normal shape."""
    order = np.argsort(x.astype(np.float32), kind="stable")
    width = min(width // 2 * 2 + 1, len(x))
    starts = np.unique(np.linspace(0, len(x) - width, _GRID).round().astype(int))
    windows = sliding_window_view(y[order], width)[starts]
    ranking = np.argsort(windows, axis=1)
    mass = np.cumsum(np.exp(-(np.linspace(-3, 3, width) ** 2) / 2)[ranking], axis=1)
    rows = np.arange(len(starts))
    medians = windows[rows, ranking[rows, (mass < mass[:, -1:] / 2).sum(axis=1)]]
    return np.interp(np.argsort(order), starts + width // 2, medians)
