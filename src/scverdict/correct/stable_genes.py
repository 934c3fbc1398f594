"""scMerge's index of stable expression (Lin et al. 2019, GigaScience 8:giz106)."""

import numpy as np
from scipy.sparse import csc_array
from scipy.special import digamma, expit, gammaln
from scipy.stats import rankdata

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.errors import Skip

#: Genes are rated if they are zero in at most this share of cells; the next is used if too few are.
_ZERO_RATES = (0.8, 0.9)
_ENOUGH_GENES = 100
_LEAST_VALUES = 5
_BINS = 64
_TOLERANCE = 1e-5
_MOST_STEPS = 1000
_LARGEST_SHAPE = 150
_TINY = 1e-11
#: The original inverts the digamma function from a table with these gaps. They drive a shape above 8.5 on to
#: the largest, which decides the optimum that about one gene in ten reaches.
_SHAPES = np.append(np.geomspace(1e-3, 8.517, 4000), [23.03, 318.3])
_DIGAMMAS = digamma(_SHAPES)


def stability_index(values: csc_array) -> tuple[Ints, Floats]:
    """The genes that could be rated, and their indices from 0 to 1.

    A gene's positive values are a mixture of a gamma and a normal distribution. It is stable if the normal
    part is large and narrow, and if it has few zeros for its level.
    """
    detected = np.diff(values.indptr)
    zero_rate = 1 - detected / values.shape[0]
    for limit in _ZERO_RATES:
        rated = np.flatnonzero((zero_rate <= limit + _TINY) & (detected >= _LEAST_VALUES))
        if len(rated) >= _ENOUGH_GENES:
            break
    else:
        raise Skip(
            f"scMerge chooses its controls among at least {_ENOUGH_GENES} genes that are detected in "
            f"{1 - limit:.0%} of cells, and there are {len(rated)}."
        )
    sums = np.zeros((len(rated), 4, _BINS))
    in_parallel(_bin, len(rated), rated, values.indptr, values.data, sums)
    share, mean, variance = _mixtures(sums)
    ranks = _rank(share) + 2 - _rank(variance) - _rank(zero_rate[rated] * (mean - mean.min()))
    return rated, ranks / 3


def _rank(x: Floats) -> Floats:
    """Mid-ranks / (n + 1). Values that differ only by rounding tie."""
    return rankdata(x.astype(np.float32)) / (len(x) + 1)


@kernel
def _bin(start: int, stop: int, genes: Ints, indptr: Ints, values: Floats, sums: Floats) -> None:
    """Σ 1, x, x² and ln x in bins of equal width in √x."""
    for g in range(start, stop):
        first, last = indptr[genes[g]], indptr[genes[g] + 1]
        low, high = np.inf, 0.0
        for k in range(first, last):
            low, high = min(low, values[k]), max(high, values[k])
        low, high = np.sqrt(low), np.sqrt(high)
        for k in range(first, last):
            x = values[k]
            place = int((np.sqrt(x) - low) / (high - low + _TINY) * (_BINS - 0.5))
            sums[g, 0, place] += 1
            sums[g, 1, place] += x
            sums[g, 2, place] += x * x
            sums[g, 3, place] += np.log(x)


def _mixtures(sums: Floats) -> Floats:
    """The normal part's share, mean and variance, by EM in which a bin's values belong together.

    Every value starts with even odds, which is the mean of the original's random start.
    """
    fitted = np.zeros((3, len(sums)))
    active = np.arange(len(sums))
    averages, total = sums / np.maximum(sums[:, :1], 1), sums.sum(axis=2)
    normal, shape = total / 2, np.ones(len(sums))
    for _ in range(_MOST_STEPS):
        (n, x, xx, _), (gamma_n, gamma_x, _, gamma_log) = normal.T, (total - normal).T
        n, gamma_n, gamma_x = np.maximum([n, gamma_n, gamma_x], _TINY)
        mean = x / n
        variance = np.maximum(xx / n - mean**2, _TINY)
        rate = shape * gamma_n / gamma_x
        shape = np.minimum(np.interp(np.log(rate) + gamma_log / gamma_n, _DIGAMMAS, _SHAPES), _LARGEST_SHAPE)

        latest = np.array([n / (n + gamma_n), mean, variance])
        moving = (np.abs(latest - fitted[:, active]) > _TOLERANCE * latest).any(axis=0)
        fitted[:, active] = latest
        constant = np.log(n / gamma_n) - np.log(2 * np.pi * variance) / 2 - mean**2 / (2 * variance)
        constant += gammaln(shape) - shape * np.log(rate)
        # The log odds of the normal part are linear in 1, x, x² and ln x.
        slopes = np.column_stack([constant, mean / variance + rate, -0.5 / variance, 1 - shape])
        normal = np.einsum("gsb,gb->gs", sums, expit(np.einsum("gs,gsb->gb", slopes, averages)))
        if not moving.any():
            break
        if not moving.all():
            state = (active, sums, averages, total, normal, shape)
            active, sums, averages, total, normal, shape = (array[moving] for array in state)
    return fitted
