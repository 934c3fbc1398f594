"""monocle 2's likelihood-ratio test of two groups (Qiu et al. 2017).

Counts are divided by the cell's size factor and rounded, and are negative binomial with a dispersion that is
read from a trend. With no offset left, the fitted means are plain averages. Li et al. skip both the size
factors and the trend, which leaves a Poisson test.
"""

import numpy as np
from scipy.sparse import csc_array
from scipy.special import xlogy

from scverdict.arrays import Floats
from scverdict.de.estimates import Estimates
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.nb.regression import POISSON
from scverdict.stats.nb.trend import Trend, fit_trend
from scverdict.stats.sums import sum_by_group
from scverdict.stats.tails import log10_chi2_p
from scverdict.study.observations import Observations


def _fit_trend(mean: Floats, dispersion: Floats) -> Trend:
    trend = fit_trend(mean, dispersion, start=np.array([1e-6, 1.0]), ratios=(1e-6, 1e4), least_a=1e-6)
    if trend is None:
        raise Skip("monocle's curve a + b / mean does not fit the dispersions")
    return trend


def _cooks_distance(trend: Trend, mean: Floats, dispersion: Floats) -> Floats:
    fitted = trend(mean)
    hat = np.square(np.linalg.qr(np.column_stack([1 / fitted, 1 / (fitted * mean)]))[0]).sum(axis=1)
    squares = (dispersion / fitted - 1) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return squares * hat / (1 - hat) ** 2 / (2 * squares.sum() / (len(mean) - 2))


def _dispersion_trend(counts: csc_array, size_factor: Floats) -> Trend:
    """Through moment estimates that ignore the groups, refitted without the most influential genes."""
    n_cells = counts.shape[0]
    detected = np.diff(counts.indptr) > 1
    mean = (1 / size_factor @ counts)[detected] / n_cells
    variance = (size_factor**-2.0 @ counts.power(2))[detected] / n_cells - mean**2
    dispersion = (variance - np.mean(1 / size_factor) * mean) / mean**2
    first = _fit_trend(mean, dispersion)
    cutoff = 4 / len(mean)
    mean, dispersion = mean[first.used], dispersion[first.used]
    ordinary = _cooks_distance(first, mean, dispersion) <= cutoff
    return _fit_trend(mean[ordinary], dispersion[ordinary])


def _log_likelihood(total: Floats, cells: Floats, dispersion: Floats) -> Floats:
    """Of cells that share one mean, up to a constant."""
    mean = total / cells
    return xlogy(total, mean) - (total + cells / dispersion) * np.log1p(dispersion * mean)


def test(observations: Observations, recipe: Recipe) -> Estimates:
    assert observations.group is not None
    counts = observations.counts
    n_cells, n_genes = counts.shape
    empty = np.diff(counts.indptr) == 0
    dispersion = np.full(n_genes, POISSON)
    if recipe.monocle_normalises:
        size_factor = observations.library_size / np.exp(np.log(observations.library_size).mean())
        dispersion[~empty] = _dispersion_trend(counts, size_factor)(
            np.ones(n_cells) @ counts[:, ~empty] / n_cells
        )
        rounded = np.round(counts.data / size_factor[counts.indices])
        counts = csc_array((rounded, counts.indices, counts.indptr), shape=counts.shape)
    totals, cells = sum_by_group(counts, observations.group, 2), np.bincount(observations.group)[:, None]
    apart = _log_likelihood(totals, cells, dispersion).sum(axis=0)
    ratio = 2 * (apart - _log_likelihood(totals.sum(axis=0), cells.sum(), dispersion))
    # A group of zeros would make the fold change infinite, so there both means get half a count per group.
    means = totals / cells + (totals.min(axis=0) == 0) * 0.5 / cells.mean()
    error = np.sqrt(((1 / means + dispersion) / cells).sum(axis=0))
    return Estimates(
        effect=np.where(empty, np.nan, np.log2(means[1] / means[0])),
        effect_scale="log2fc",
        log10_pvalue=np.where(empty, np.nan, log10_chi2_p(ratio, 1)),
        standard_error=np.where(empty, np.nan, error / np.log(2)),
        status="no counts",
    )
