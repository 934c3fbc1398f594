"""SCTransform's first step: each gene's negative binomial regression on sequencing depth, batch by batch.

ln μ = a[batch] + b[batch] ln(library size), with one dispersion per gene. The cells of a batch differ only in
depth, so they are reduced to a few pseudo-cells.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.correct.batch_moments import batch_moments
from scverdict.correct.smoothing import running_median
from scverdict.stats.nb.histogram import Histogram
from scverdict.stats.nb.pseudo_cells import Panels, place_pseudo_cells

#: Narrower than for an offset, as the fitted slopes of sparse genes are often several times 1.
_PANELS = Panels(width=0.75, nodes=8)
_LOG_DISPERSIONS = np.linspace(np.log(1e-6), np.log(1e4), 70)
#: The least excess of variance / mean over 1.
_LEAST_OVERDISPERSION = 1e-4
#: The total that is expected of a gene in a batch where it is never seen.
_UNSEEN = 1e-6
_TOLERANCE = 1e-6
_MOST_STEPS = 25
#: Keeps a line defined where a batch has one depth, or a gene only zeros.
_RIDGE = 1e-9


class _Batch(NamedTuple):
    depth: Floats  #: per pseudo-cell, less `centre`
    centre: float
    cells: Floats  #: per pseudo-cell
    counts: Floats  #: genes × pseudo-cells


def regress_on_depth(counts: csc_array, batch: Ints, depth: Floats) -> tuple[Floats, Floats]:
    """Batches × (a, b) × genes, and each gene's dispersion. No gene may be all zero.

    The steps are glmGamPoi's: lines at a moment estimate of the dispersion, its maximum likelihood estimate
    at those lines, and lines again at the trend of those estimates. There is no Cox-Reid term: with this
    design glmGamPoi's own estimates match the plain likelihood for nearly all genes.
    """
    n_cells, n_genes = counts.shape
    batches = _compress(counts, batch, depth)
    (mean,), (squares,) = batch_moments(counts, np.zeros_like(batch))
    rough = np.maximum(squares / (n_cells - 1) - mean, 0) / mean**2
    lines = [_fit_lines(part, rough, _flat_lines(part)) for part in batches]
    fitted = [_means(part.depth, line) for part, line in zip(batches, lines, strict=True)]
    dispersion = _dispersions(Histogram.of(counts), batches, fitted)
    trend = running_median(mean, dispersion, max(n_genes // 10, 100))
    for part, line in zip(batches, lines, strict=True):
        _fit_lines(part, trend, line)
        line[0] -= line[1] * part.centre
    return np.array(lines), np.maximum(dispersion, _LEAST_OVERDISPERSION / mean)


def _compress(counts: csc_array, batch: Ints, depth: Floats) -> list[_Batch]:
    pseudo_cells = place_pseudo_cells(batch, depth, _PANELS)
    sharing = pseudo_cells.sharing()
    parts = (pseudo_cells.offset, sharing.sum(axis=1), (sharing @ counts).toarray(order="F").T)
    nodes, cells, totals = (np.split(part, pseudo_cells.bounds[1:-1], axis=-1) for part in parts)
    centres = np.bincount(batch, depth) / np.bincount(batch)
    return [_Batch(nodes[b] - centre, centre, cells[b], totals[b]) for b, centre in enumerate(centres)]


def _flat_lines(part: _Batch) -> Floats:
    level = np.log(np.maximum(part.counts.sum(axis=1), _UNSEEN) / part.cells.sum())
    return np.array([level, np.zeros_like(level)])


def _means(depth: Floats, lines: Floats) -> Floats:
    return np.exp(lines[0, :, None] + lines[1, :, None] * depth)


def _information(weights: Floats, depth: Floats) -> tuple[Floats, Floats, Floats]:
    """The information on a line's height where it is best known, that depth, and that on its slope."""
    total, first, second = (weights @ np.vander(depth, 3, increasing=True)).T
    total = np.maximum(total, _RIDGE)
    return total, first / total, np.maximum(second - first**2 / total, 0) + _RIDGE * (1 + total)


def _fit_lines(part: _Batch, dispersion: Floats, lines: Floats) -> Floats:
    """Newton's method, in place. A long step is cut to a logarithmic length, which always goes uphill."""
    active = np.flatnonzero(part.counts.any(axis=1))
    for _ in range(_MOST_STEPS):
        counts, alpha = part.counts[active], dispersion[active, None]
        mean = _means(part.depth, lines[:, active])
        shrink = 1 / (1 + alpha * mean)
        score = (counts - part.cells * mean) * shrink
        weights = (part.cells + alpha * counts) * mean * shrink**2
        on_height, pivot, on_slope = _information(weights, part.depth)
        height = score.sum(axis=1)
        slope = (score @ part.depth - pivot * height) / on_slope
        step = np.array([height / on_height - pivot * slope, slope])
        move = np.abs(step[0]) + np.abs(slope) * np.abs(part.depth).max()
        length = np.maximum(move, 1)
        lines[:, active] += step * np.minimum(np.log1p((np.e - 1) * length), 5) / length
        active = active[move > _TOLERANCE]
        if not len(active):
            break
    return lines


def _dispersions(histogram: Histogram, batches: list[_Batch], fitted: list[Floats]) -> Floats:
    """The peak of the likelihood, from a parabola through the best points of a grid."""
    n_genes = len(fitted[0])
    profile = np.empty((len(_LOG_DISPERSIONS), n_genes))
    for likelihood, alpha in zip(profile, np.exp(_LOG_DISPERSIONS), strict=True):
        likelihood[:] = histogram.gamma_terms(alpha, 0, np.zeros(n_genes))
        for part, mean in zip(batches, fitted, strict=True):
            likelihood -= ((part.counts + part.cells / alpha) * np.log(1 + alpha * mean)).sum(axis=1)
    best = np.clip(profile.argmax(axis=0), 1, len(profile) - 2)
    before, peak, after = (profile[best + side, np.arange(n_genes)] for side in (-1, 0, 1))
    shift = np.clip((after - before) / np.maximum(4 * peak - 2 * (before + after), _RIDGE), -1, 1)
    return np.exp(np.interp(best + shift, np.arange(len(profile)), _LOG_DISPERSIONS))
