"""Sharper rates for counts that are far from negative binomial, such as deep counts with dropouts.

Each sample's rate is the root of its cells' summed scores, taken from a table learned across genes. Unlike
the negative binomial score, such a score is unbiased only as far as the table fits the gene. So it's used
only where a trial shows a clear gain in precision, which UMI counts seldom do.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.de.mixed.rates import SampleRates, negative_binomial_rates
from scverdict.de.mixed.score_table import STEP, ScoreTable, class_edges, learn_scores
from scverdict.stats.empirical_bayes import squeeze

#: A table needs this many genes, each with this many nonzero cells in the average sample.
_LEAST_GENES, _LEAST_DETECTED = 200, 5
_LEAST_CELLS = 200
#: A gene needs this many others on each side, at this distance in log rate.
_LEAST_NEIGHBOURS, _NEIGHBOURHOOD = 5, (0.2, 0.7)
_LARGEST_COUNT = 2**22
#: The precision of a quarter of the trial's genes must rise by this factor.
_TRIAL_GENES, _LEAST_GAIN = 300, 1.12
_MOST_OPTIMISM = 1.35
#: In steps of the table: how far around the negative binomial rate a root is sought, and the reach over
#: which the score's slope is taken.
_WINDOW, _SLOPE_REACH = 32, 3
#: A variance beyond these multiples of the negative binomial one comes from a thin part of the table.
_VARIANCE_RATIOS = (0.02, 2.0)

#: The matrix's three arrays, each count's class, and each cell's sample and size in steps.
_Cells = tuple[Ints, Ints, Floats, Ints, Ints, Ints]


@dataclass(frozen=True)
class _Grid:
    """Cells and rates in whole steps: a cell's column of the table is its sample's anchor plus its size."""

    #: Genes × samples, from the negative binomial rate.
    anchor: Ints
    cell_size: Ints
    #: Samples × sizes: the number of cells.
    cells: Ints
    levels: Floats

    def over_cells(self, per_level: Floats) -> Floats:
        """Samples × anchors: the sum of `per_level` over a sample's cells."""
        return self.cells @ sliding_window_view(per_level, self.cells.shape[1]).T


def sharpened(counts: csc_array, size: Floats, sample: Ints, rates: SampleRates) -> SampleRates | None:
    """`rates` with learned scores in place of negative binomial ones, or None where those do as well."""
    genes = np.flatnonzero(np.diff(counts.indptr) >= _LEAST_DETECTED * len(rates.rate))
    served = _has_neighbours(rates.take(genes))
    n_cells = np.bincount(sample)
    if served.sum() < _LEAST_GENES or n_cells.sum() < _LEAST_CELLS or n_cells.min() < 2:
        return None
    by_abundance = genes[np.argsort(rates.rate.mean(axis=0)[genes], kind="stable")]
    trial = by_abundance[np.linspace(0, len(genes) - 1, min(_TRIAL_GENES, len(genes))).astype(int)]
    trial_counts, before = counts[:, trial], rates.take(trial)
    if trial_counts.data.max() > _LARGEST_COUNT:
        return None
    after, level = _learned_rates(trial_counts, size, sample, before), before.rough_level()
    gain = (1 / after.variance(level)).sum(axis=0) / (1 / before.variance(level)).sum(axis=0)
    if np.quantile(gain, 0.75) < _LEAST_GAIN:
        return None
    optimism = _optimism(trial_counts, size, sample)
    if optimism > _MOST_OPTIMISM or (common := counts[:, genes]).data.max() > _LARGEST_COUNT:
        return None

    learned = _learned_rates(common, size, sample, rates.take(genes)).take(np.flatnonzero(served))
    genes = genes[served]
    # The optimism falls as 1 / cells, so whole samples have half of what their halves showed.
    margin = 1 + max(optimism - 1, 0) / 2
    rate, shot, excess = rates.rate.copy(), rates.shot.copy(), rates.excess.copy()
    rate[:, genes], shot[:, genes], excess[:, genes] = (
        learned.rate,
        margin * learned.shot,
        margin * learned.excess,
    )
    return SampleRates(rate, shot, excess, rates.dispersion)


def _has_neighbours(rates: SampleRates) -> Flags:
    """Per gene, whether others lie a little below it, and a little above its highest sample.

    Only they can show how the counts change with the level. Without them, its effect would be understated.
    """
    typical, highest = np.log(rates.rate.mean(axis=0)), np.log(rates.rate.max(axis=0))
    ordered, reach = np.sort(typical), np.array(_NEIGHBOURHOOD)[:, None]
    below, above = (
        np.ptp(np.searchsorted(ordered, ends), axis=0) for ends in (typical - reach, highest + reach)
    )
    return np.minimum(below, above) >= _LEAST_NEIGHBOURS


def _optimism(counts: csc_array, size: Floats, sample: Ints) -> float:
    """How much more the two halves of each sample disagree than the learned variances allow.

    Chance moves all genes together, so it's measured against the same for negative binomial rates.
    """
    half = np.empty_like(sample)
    half[np.lexsort((size, sample))] = np.arange(len(sample)) % 2
    half += 2 * sample
    plain = negative_binomial_rates(counts, size, half, half.max() + 1)

    def disagreement(rates: SampleRates) -> float:
        first, second = rates.rate[::2], rates.rate[1::2]
        mean = (first + second) / 2 + 1e-12
        variance = rates.variance(np.log(mean).repeat(2, axis=0))
        return float(np.mean(((first - second) / mean) ** 2 / (variance[::2] + variance[1::2])))

    return disagreement(_learned_rates(counts, size, half, plain)) / max(disagreement(plain), 1e-12)


def _learned_rates(counts: csc_array, size: Floats, sample: Ints, start: SampleRates) -> SampleRates:
    level = start.rough_level()
    grid = _lay_out(level, size, sample)
    edges = class_edges(counts.data.max())
    class_of = np.searchsorted(edges, np.arange(edges[-1] + 1)).astype(np.uint16)
    cells = (counts.indptr, counts.indices, counts.data, class_of, sample.astype(np.uint32), grid.cell_size)
    table = learn_scores(_histogram(cells, grid, len(edges)), edges, grid.levels)

    zero, information = table.score[0], grid.over_cells(table.information)
    root, spread = np.empty(grid.anchor.shape), np.zeros((len(grid.anchor), 4))
    over_zero = (table.score - zero).astype(np.float32)
    as_zeros = (zero, grid.over_cells(zero), grid.over_cells(zero**2), information)
    in_parallel(_solve, len(root), *cells, grid.anchor, over_zero, *as_zeros, root, spread)

    log_rate = _log_rates(table, grid, size, sample)
    anchors = np.arange(log_rate.shape[1])
    rate = np.exp([np.interp(found, anchors, row) for found, row in zip(root.T, log_rate, strict=True)])
    # A gene's scores may vary more or less than the table's do, or respond less to its level.
    observed, expected, df, slope = spread.T
    factor = squeeze(observed / np.clip(slope, 0.3, 1) ** 2 / expected, df, level.mean(axis=0)).variance
    variance = np.gradient(log_rate, STEP, axis=1) ** 2 / information
    ratio = factor * np.take_along_axis(variance, grid.anchor.T, axis=1) / start.variance(level)
    ratio = np.clip(ratio, *_VARIANCE_RATIOS)
    return SampleRates(rate * (start.rate > 0), start.shot * ratio, start.excess * ratio, start.dispersion)


def _lay_out(level: Floats, size: Floats, sample: Ints) -> _Grid:
    anchor = np.rint(level.T / STEP).astype(np.int32, order="C")
    cell_size = np.rint(np.log(size) / STEP).astype(np.int32)
    lowest, highest = anchor.min() - _WINDOW // 2, anchor.max() + _WINDOW // 2
    levels = STEP * np.arange(lowest + cell_size.min(), highest + cell_size.max() + 1)
    cell_size -= cell_size.min()
    cells = np.zeros((len(level), cell_size.max() + 1))
    np.add.at(cells, (sample, cell_size), 1)
    return _Grid(anchor - lowest, cell_size, cells, levels)


def _histogram(cells: _Cells, grid: _Grid, n_classes: int) -> Floats:
    """Classes × levels. The zeros are what the nonzeros leave of all pairs of a gene and a cell."""
    histogram = np.zeros((n_classes, len(grid.levels)))
    _count_nonzeros(*cells, grid.anchor, histogram)
    histogram[0] = -histogram.sum(axis=0)
    n_anchors = len(grid.levels) - grid.cells.shape[1] + 1
    for anchors, sizes in zip(grid.anchor.T, grid.cells, strict=True):
        histogram[0] += np.convolve(np.bincount(anchors, minlength=n_anchors), sizes)
    return histogram


def _log_rates(table: ScoreTable, grid: _Grid, size: Floats, sample: Ints) -> Floats:
    """Samples × anchors: the log rate that the table implies, so that a doubling of counts reads as one."""
    return np.log(grid.over_cells(table.mean) / np.bincount(sample, size)[:, None])


@kernel
def _count_nonzeros(
    indptr: Ints,
    rows: Ints,
    values: Floats,
    class_of: Ints,
    sample: Ints,
    cell_size: Ints,
    anchor: Ints,
    histogram: Floats,
) -> None:
    for gene in range(len(anchor)):
        for k in range(indptr[gene], indptr[gene + 1]):
            level = anchor[gene, sample[rows[k]]] + cell_size[rows[k]]
            histogram[class_of[int(np.ceil(values[k]))], level] += 1


@kernel
def _highest_peak(over_zero: Floats, as_zeros: Floats) -> float:
    """Where the log-likelihood peaks in the window, from its slope, which is the sum of the two arrays."""
    before = over_zero[0] + as_zeros[0]
    height = best = peak = 0.0
    for shift in range(1, _WINDOW):
        score = over_zero[shift] + as_zeros[shift]
        if before > 0 and (score <= 0 or shift == _WINDOW - 1):
            part = before / (before - score) if score <= 0 else 1.0
            if height + before * part / 2 > best:
                best, peak = height + before * part / 2, shift - 1 + part
        height += (before + score) / 2
        before = score
    return peak


@kernel
def _solve(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    values: Floats,
    class_of: Ints,
    sample: Ints,
    cell_size: Ints,
    anchor: Ints,
    over_zero: Floats,
    zero: Floats,
    zero_sum: Floats,
    zero_squares: Floats,
    information: Floats,
    root: Floats,
    spread: Floats,
) -> None:
    """A sample's sums start from those of a sample of zeros, and each nonzero adds its difference.

    `spread` gets each gene's sum of squared scores at the roots, the sum that the table expects, its
    degrees of freedom, and the slope of its scores over the table's.
    """
    n_samples = anchor.shape[1]
    curves = np.empty((n_samples, _WINDOW), np.float32)
    nearest, squares, detected = np.empty(n_samples, np.int64), np.empty(n_samples), np.empty(n_samples)
    for gene in range(start, stop):
        curves[:] = 0
        for k in range(indptr[gene], indptr[gene + 1]):
            s = sample[rows[k]]
            first = anchor[gene, s] + cell_size[rows[k]] - _WINDOW // 2
            scores, curve = over_zero[class_of[int(np.ceil(values[k]))]][first:], curves[s]
            for shift in range(len(curve)):
                curve[shift] += scores[shift]
        for s in range(n_samples):
            first = anchor[gene, s] - _WINDOW // 2
            root[gene, s] = first + _highest_peak(curves[s], zero_sum[s][first:])
            nearest[s] = int(root[gene, s] + 0.5)
            squares[s], detected[s] = zero_squares[s, nearest[s]], 0
        for k in range(indptr[gene], indptr[gene + 1]):
            s = sample[rows[k]]
            level = nearest[s] + cell_size[rows[k]]
            difference = over_zero[class_of[int(np.ceil(values[k]))], level]
            squares[s] += difference * (difference + 2 * zero[level])
            detected[s] += 1
        fall = total = 0.0
        for s in range(n_samples):
            if detected[s] > 1:
                spread[gene, 0] += squares[s]
                spread[gene, 1] += information[s, nearest[s]] * (1 - 1 / detected[s])
                spread[gene, 2] += detected[s] - 1
                first = anchor[gene, s] - _WINDOW // 2
                low = max(nearest[s] - first - _SLOPE_REACH, 0)
                high = min(nearest[s] - first + _SLOPE_REACH, _WINDOW - 1)
                fall += (
                    curves[s, low] + zero_sum[s, first + low] - curves[s, high] - zero_sum[s, first + high]
                )
                total += information[s, nearest[s]] * (high - low) * STEP
        spread[gene, 3] = fall / total
