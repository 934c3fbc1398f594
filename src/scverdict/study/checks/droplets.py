"""The empty droplets of an unfiltered matrix. They hold the soup, which can differ between conditions."""

import numpy as np

from scverdict.arrays import Floats, Ints

#: Droplets are empty if they have below so many counts, at least so many times fewer than the cells have,
#: and make up at least this share of the barcodes. The more counts, the clearer the rest must be. Last is
#: the share of all counts that they may hold: a cell is the barcode at that point of the counts' sum.
_EMPTY = ((30, 15, 0.3, 0.6), (100, 15, 0.6, 0.6), (500, 20, 0.8, 0.6), (100, 7, 0.9, 0.85))
_LEAST_DROPLETS = 50


def droplet_limits(totals: Floats, sample: Ints) -> dict[int, int]:
    """For each sample with many empty droplets, a total between theirs and its cells'."""
    size = np.bincount(sample)
    suspect = np.zeros(len(size), bool)
    for most, times, share, _ in _EMPTY:
        low = np.bincount(sample, totals < min(most, totals.max() / times))
        suspect |= low >= np.maximum(share * size, _LEAST_DROPLETS)
    if not suspect.any():
        return {}
    by_sample = np.split(totals[np.lexsort((totals, sample))], np.cumsum(size)[:-1])
    return {one: limit for one in np.flatnonzero(suspect).tolist() if (limit := _limit(by_sample[one]))}


def _limit(ordered: Floats) -> int | None:
    for most, times, share, soup in _EMPTY:
        cell = ordered[np.searchsorted(np.cumsum(ordered), soup * ordered.sum())]
        empty = np.searchsorted(ordered, min(most, cell / times))
        if empty >= max(share * len(ordered), _LEAST_DROPLETS):
            return int(float(f"{max(cell / 10, np.sqrt(cell * ordered[empty - 1])):.1g}"))
    return None
