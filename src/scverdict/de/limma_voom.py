"""limma-voom (Law et al. 2014), one gene at a time, so that neither values nor weights are ever stored.

With N the TMM-scaled library size, the value is log2((y + 0.5) / (N + 1)) up to a constant. A first fit
gives a lowess curve f of √(residual SD) on mean log2 count. The second has weights f(fitted log2 count)⁻⁴.
"""

from dataclasses import replace

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.core.observations import LogScale, Observations
from scverdict.de import blocked_voom
from scverdict.de.blocked_voom import LOWEST_HEIGHT, SPAN
from scverdict.de.effects import difference_scale
from scverdict.de.estimates import Estimates
from scverdict.de.moderated_t import ModeratedFit, last_terms, moderate, residual_df
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.linear import LinearModel, over_genes
from scverdict.stats.lowess import lowess
from scverdict.stats.moments import ONE, VALUE, VARYING, Terms, add_observation, entries, unrolled
from scverdict.stats.normalise import LOG2
from scverdict.stats.tmm import effective_library_size

#: Even steps along the curve, each of which knows its segment: a lookup instead of a search.
_STEPS = 4096


def fit(observations: Observations, recipe: Recipe) -> ModeratedFit:
    return _fit(observations, observations.model.columns.shape[1])


def test(observations: Observations, recipe: Recipe) -> Estimates:
    return _fit(observations, 1).test(np.ones((1, 1)))


def _fit(observations: Observations, n_kept: int) -> ModeratedFit:
    """Each gene has a covariance of its own, so only that of the last `n_kept` terms is held."""
    if observations.repeated is not None:
        return blocked_voom.fit(observations, n_kept)
    df = residual_df(observations.model)
    counts, model = observations.counts, LinearModel(observations.model)
    expressed = np.diff(counts.indptr) > 0
    if expressed.sum() < 2:
        raise Skip("voom needs at least two genes with counts for its mean-variance trend")
    # Each value is log2(1 + 2y) - offset, so that a zero count is known without looking.
    offset = np.log2(effective_library_size(observations) + 1)
    offset -= offset.mean()
    mean, squares, block_effects, coefficients = _unweighted_fit(observations, model, offset)
    knots, heights = lowess(mean[expressed], (squares[expressed] / df) ** 0.25, SPAN)
    curve = _tabulated(knots, np.maximum(heights, LOWEST_HEIGHT))
    n_varying = model.varying.shape[1]
    design = model.stratum, model.varying, unrolled(model.varying), offset

    def weighted_fit(genes: slice) -> list[Floats]:
        levels = block_effects[genes][:, model.block] + coefficients[genes, n_varying:] @ model.columns.T
        slopes = coefficients[genes, :n_varying].copy()
        moments = np.zeros((*levels.shape, VARYING + n_varying, VARYING + n_varying))
        fitted = np.ascontiguousarray(levels), slopes
        arguments = *entries(counts, genes), *design, *fitted, *curve
        _add_weighted(*arguments, np.zeros(len(offset)), moments)
        return last_terms(model.solve(moments), n_kept)

    coefficients, covariance, squares = over_genes(weighted_fit, counts.shape[1])
    return moderate(coefficients, covariance, squares, df, difference_scale(observations, log2=True))


def _unweighted_fit(observations: Observations, model: LinearModel, offset: Floats) -> list[Floats]:
    """Each gene's mean value, residual sum of squares, block effects and coefficients."""
    with_offset = LinearModel(replace(observations.model, varying=np.column_stack([model.varying, offset])))
    scale = LogScale(np.full(len(offset), 2.0), LOG2)

    def least_squares(genes: slice) -> list[Floats]:
        moments = with_offset.moments(observations.counts, scale, genes)
        moments, by_offset = moments[..., :-1, :-1], moments[..., -1, :]
        moments[..., VALUE, ONE] -= by_offset[..., ONE]
        moments[..., VALUE, VALUE] += by_offset[..., -1] - 2 * by_offset[..., VALUE]
        moments[..., VARYING:, VALUE] -= by_offset[..., VARYING:-1]
        mean, solved = moments[..., VALUE, ONE].sum(axis=1) / len(offset), model.solve(moments)
        return [mean, solved.residual_squares, solved.block_effects, solved.coefficients]

    return over_genes(least_squares, observations.counts.shape[1])


def _tabulated(knots: Floats, heights: Floats) -> tuple[Floats, Floats, Floats, Ints]:
    """The curve with a flat segment after its end, each segment's slope, and the segment at each step."""
    knots, heights = np.append(knots, knots[-1] + 1), np.append(heights, heights[-1])
    steps = np.linspace(knots[0], knots[-1], _STEPS, endpoint=False)
    segment_at = np.searchsorted(knots, steps, side="right") - 1
    return knots, heights, np.diff(heights) / np.diff(knots), segment_at.astype(np.uint32)


@kernel
def _add_weighted(
    starts: Ints,
    rows: Ints,
    counts: Floats,
    stratum: Ints,
    varying: Floats,
    terms: Terms,
    offset: Floats,
    levels: Floats,
    slopes: Floats,
    knots: Floats,
    heights: Floats,
    gradients: Floats,
    segment_at: Ints,
    logs: Floats,
    moments: Floats,
) -> None:
    first, last = knots[0], knots[-2]
    steps_per_unit = _STEPS / (knots[-1] - first)
    for gene in range(len(moments)):
        for k in range(np.uint64(starts[gene]), np.uint64(starts[gene + 1])):
            logs[np.uint32(rows[k])] = np.log2(1 + 2 * counts[k])
        for row in range(np.uint64(len(logs))):
            place = np.uint32(stratum[row])
            fitted = levels[gene, place] + offset[row]
            for i in range(len(terms)):
                fitted += slopes[gene, i] * varying[row, i]
            fitted = min(max(fitted, first), last)
            segment = np.uint64(segment_at[np.uint32((fitted - first) * steps_per_unit)])
            while fitted > knots[segment + np.uint64(1)]:
                segment += np.uint64(1)
            height = heights[segment] + gradients[segment] * (fitted - knots[segment])
            weight, value = 1 / (height * height) ** 2, logs[row] - offset[row]
            logs[row] = 0
            moments[gene, place, VALUE, VALUE] += weight * value * value
            add_observation(moments, gene, place, weight, weight * value, varying, row, terms)
