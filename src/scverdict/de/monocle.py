"""monocle 2's likelihood-ratio test of two groups (Qiu et al. 2017).

Counts are divided by the cell's size factor and rounded, and are negative binomial with a dispersion that is
read from a trend. With no offset left, the fitted means are plain averages. Li et al. skip both the size
factors and the trend, which leaves a Poisson test.
"""

from functools import partial

import numpy as np
from scipy.sparse import csc_array
from scipy.special import xlogy

from scverdict.arrays import Floats, Ints
from scverdict.core.observations import Observations
from scverdict.core.sums import sum_by_group
from scverdict.de.estimates import Estimates
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.nb.regression import POISSON
from scverdict.stats.nb.trend import Trend, fit_trend
from scverdict.stats.tails import log10_chi2_p

_fit_trend = partial(fit_trend, start=np.array([1e-6, 1.0]), ratios=(1e-6, 1e4), least_a=1e-6)


def _cooks_distance(trend: Trend, mean: Floats, dispersion: Floats) -> Floats:
    fitted = trend(mean)
    hat = np.square(np.linalg.qr(np.column_stack([1 / fitted, 1 / (fitted * mean)]))[0]).sum(axis=1)
    squares = (dispersion / fitted - 1) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return squares * hat / (1 - hat) ** 2 / (2 * squares.sum() / (len(mean) - 2))


def _trend_without_outliers(mean: Floats, dispersion: Floats) -> Trend | None:
    first = _fit_trend(mean, dispersion)
    if first is None:
        return None
    cutoff = 4 / len(mean)
    mean, dispersion = mean[first.used], dispersion[first.used]
    ordinary = _cooks_distance(first, mean, dispersion) <= cutoff
    return _fit_trend(mean[ordinary], dispersion[ordinary])


def _dispersions(counts: csc_array, size_factor: Floats) -> tuple[Floats, tuple[str, ...]]:
    """From a trend through moment estimates that ignore the groups, read at each gene's mean raw count."""
    n_cells, n_genes = counts.shape
    detected = np.diff(counts.indptr) > 1
    mean = (1 / size_factor @ counts)[detected] / n_cells
    variance = (size_factor**-2.0 @ counts.power(2))[detected] / n_cells - mean**2
    moment = (variance - np.mean(1 / size_factor) * mean) / mean**2
    if trend := _trend_without_outliers(mean, moment):
        total = np.ones(n_cells) @ counts
        return trend(np.where(total > 0, total, 1) / n_cells), ()
    if not detected.any():
        raise Skip("no gene is detected in two cells, which monocle needs to estimate a dispersion")
    note = "monocle's curve a + b / mean does not fit the dispersions, so all genes get their mean."
    return np.full(n_genes, np.maximum(moment, POISSON).mean()), (note,)


def _log_likelihood(total: Floats, cells: Ints, dispersion: Floats) -> Floats:
    """Of cells that share one mean, up to a constant."""
    mean = total / cells
    return xlogy(total, mean) - (total + cells / dispersion) * np.log1p(dispersion * mean)


def test(observations: Observations, recipe: Recipe) -> Estimates:
    assert observations.group is not None
    counts = observations.counts
    empty = np.diff(counts.indptr) == 0
    dispersion: Floats = np.full(len(empty), POISSON)
    notes: tuple[str, ...] = ()
    if recipe.monocle_normalises:
        size_factor = observations.library_size / np.exp(np.log(observations.library_size).mean())
        dispersion, notes = _dispersions(counts, size_factor)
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
        notes=notes,
    )
