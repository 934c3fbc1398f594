"""Linnorm's stable genes: those whose spread and skewness are ordinary for their level.

Every moment is taken over the cells that detect the gene.
"""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.errors import Skip
from scverdict.stats.lowess import lowess
from scverdict.stats.tails import LN10, log10_chi2_p, log10_t_p

LEAST_GENES = 500
_LEAST_STABLE = 100
_SPAN = 0.3
#: The p-value of one standard deviation.
_ORDINARY = 0.3173


def log_moments(genes: csc_array, logs: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean of each gene's `logs`, and their summed squares and cubes about it."""
    starts, detected = genes.indptr[:-1], np.diff(genes.indptr)
    mean = np.add.reduceat(logs, starts) / detected
    centred = logs - np.repeat(mean, detected)
    squares = centred * centred
    return mean, np.add.reduceat(squares, starts), np.add.reduceat(squares * centred, starts)


def line(x: Floats, y: Floats) -> tuple[float, Floats]:
    """The least-squares slope and fitted values."""
    centred = x - x.mean()
    slope = float(centred @ y / (centred @ centred or 1))
    return slope, y.mean() + slope * centred


def stable_genes(shares: csc_array, depth: float) -> csc_array:
    """Their columns of `shares`, by rising mean. `depth` turns the lowest shares into about 1."""
    n_cells = shares.shape[0]
    candidates = shares[:, _well_detected(np.diff(shares.indptr), n_cells)]
    mean, squares, cubes = log_moments(candidates, np.log(candidates.data))
    varied = np.flatnonzero((np.diff(candidates.indptr) > 2) & (squares > 1e-20))
    if len(varied) < _LEAST_STABLE:
        raise Skip("too few genes vary between cells for Linnorm to normalise by")
    order = varied[np.argsort(mean[varied], kind="stable")]
    order = order[int(len(order) * _low_cut(candidates, depth)) : len(order) - len(order) // 100]
    # The original scales both by all cells here, not by those that detect the gene.
    sd, skewness = (
        np.sqrt(squares[order] / (n_cells - 1)),
        n_cells**0.5 * cubes[order] / squares[order] ** 1.5,
    )
    log10_p = _ordinariness(mean[order], sd, skewness)
    n_stable = max(np.count_nonzero(log10_p > np.log10(_ORDINARY)), _LEAST_STABLE)
    return candidates[:, order[np.sort(np.argsort(-log10_p, kind="stable")[:n_stable])]]


def _well_detected(detected: Ints, n_cells: int) -> Ints:
    """Genes in over 75% of cells, or over the highest whole percentage that leaves enough of them."""
    for percent in (75, *range(73, -1, -1)):
        genes = np.flatnonzero(detected > max(n_cells * percent / 100, 2 * (n_cells < 4)))
        if len(genes) >= LEAST_GENES:
            return genes
    raise Skip(f"Linnorm needs at least {LEAST_GENES} detected genes")


def _low_cut(candidates: csc_array, depth: float) -> float:
    """The share of genes, at most 0.75, above which SD falls with the mean for three steps of 1% running."""
    detected = np.diff(candidates.indptr)
    mean, squares = np.zeros((2, len(detected)))
    _running_moments(candidates.indptr, candidates.indices, np.log1p(depth * candidates.data), mean, squares)
    order = np.flatnonzero(detected > 1)[np.argsort(mean[detected > 1], kind="stable")]
    mean, sd = mean[order], np.sqrt(squares[order] / (detected[order] - 1))
    falling = 0
    for percent in range(1, 78):
        first = len(order) * percent // 100
        third = slice(first, first + (len(order) - first) // 3 + 1)
        falling = falling + 1 if line(mean[third], sd[third])[0] < 0 else 0
        if falling == 3:
            return (percent - 2) / 100
    return 0.75


@kernel
def _running_moments(indptr: Ints, rows: Ints, logs: Floats, mean: Floats, squares: Floats) -> None:
    """Welford's updates, with each step sized by the cell's place among all cells, as in the original.

    That pulls the mean of a gene with many zeros down and its SD up, and the low cut turns on it.
    """
    for gene in range(len(mean)):
        for k in range(indptr[gene], indptr[gene + 1]):
            gap = logs[k] - mean[gene]
            mean[gene] += gap / (rows[k] + 1)
            squares[gene] += gap * gap * rows[k] / (rows[k] + 1)


def _ordinariness(mean: Floats, sd: Floats, skewness: Floats) -> Floats:
    """log10 p for SD and skewness, joined by the empirical Brown's method (Poole et al. 2016)."""
    trend = np.interp(mean, *lowess(mean, sd, _SPAN, weights=np.clip(sd**-2, 1e-5, 1e5)))
    kept = trend > 0
    mean, sd, skewness = mean[kept], sd[kept], skewness[kept]
    ratio = np.log(sd / trend[kept])
    ratio /= line(mean, np.abs(ratio - line(mean, ratio)[1]))[1]
    residual = skewness - np.interp(mean, *lowess(mean, skewness, _SPAN))
    fisher = -2 * LN10 * (_outlier_p(ratio) + _outlier_p(residual))
    scores = [-2 * np.log(np.searchsorted(np.sort(x), x, side="right") / len(x)) for x in (sd, skewness)]
    inflation = 1 + max(np.cov(scores)[0, 1], 0) / 4
    log10_p = np.full(len(kept), -np.inf)
    log10_p[kept] = log10_chi2_p(fisher / inflation, 4 / inflation)
    return log10_p


def _outlier_p(values: Floats) -> Floats:
    """log10 p of a t score, whose centre and scale come from the values inside a boxplot's fences."""
    ordered, half = np.sort(values), (len(values) + 1) // 2
    lower, upper = np.median(ordered[:half]), np.median(ordered[-half:])
    inside = values[np.abs(values - (lower + upper) / 2) <= 2 * (upper - lower)]
    return log10_t_p((values - inside.mean()) / inside.std(ddof=2), len(inside) - 2)
