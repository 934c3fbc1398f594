"""What the other cell types say of each gene's response, with the noise of their common donors taken out.

A gene's z-score in a cell type is reach × response + noise. The other types' scores are averaged, by how much
they respond like this one. The part of that average which this type's own noise predicts is subtracted, so
that where this type is unchanged, the rest is independent of its score, whatever the others do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.mixed.effect import Effect
from scverdict.mixed.mixture import mixture_weights, normal_density
from scverdict.mixed.moderation import moderated

#: Few donors show only some of the correlation of their deviations in two types: it is taken as at least
#: this.
LEAST_CORRELATION = 0.5
#: The prior of the common response mixes normal laws of these variances. It starts as nearly all zero.
_VARIANCES = np.array([0, 0.25, 1, 4, 16, 64])[:, None]
_IMAGINED = np.array([10, *[0.2] * 5])
#: One type's huge score says no more than a large one.
_LARGEST_SCORE = 8.0
_GENES_FOR_CORRELATION = 500


def with_shared_variances(effects: Sequence[Effect]) -> Iterator[Effect]:
    """A gene that varies much between donors in the other cell types is expected to do so in this one."""
    rows, places = _aligned(effects)
    excess, clarity = np.zeros((2, len(rows)))
    for effect, at in zip(effects, places, strict=True):
        if effect.moderation is not None:
            excess[at] += effect.moderation.excess
            clarity[at] += effect.moderation.evidence.clarity
    for effect, at in zip(effects, places, strict=True):
        if (own := effect.moderation) is None:
            yield effect
            continue
        elsewhere = (excess[at] - own.excess) / (clarity[at] - own.evidence.clarity + 1)
        new = moderated(own.evidence, elsewhere)
        yield replace(
            effect, covariance=effect.covariance * (new.scale / own.scale), df=new.df, moderation=new
        )


def predicted_responses(
    effects: Sequence[Effect], scores: Sequence[Floats], reaches: Sequence[Floats]
) -> Iterator[Floats]:
    """For each cell type, the posterior mean of its genes' response in the others."""
    rows, places = _aligned(effects)
    score, reach, shared = np.zeros((3, len(effects), len(rows)))
    for index, (effect, at) in enumerate(zip(effects, places, strict=True)):
        score[index, at] = np.clip(scores[index], -_LARGEST_SCORE, _LARGEST_SCORE)
        reach[index, at] = reaches[index]
        if effect.moderation is not None:
            shared[index, at] = np.sqrt(np.maximum(effect.moderation.between, 0))

    correlation = _donor_correlation(effects, rows, shared)
    weights = _likeness(score, reach, shared, correlation)
    typical = (weights * correlation).sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    common = weights @ (reach * shared)
    spread = np.sqrt(
        weights**2 @ (reach**2) + typical * (common**2 - weights**2 @ (reach * shared) ** 2) + 1e-9
    )
    average, loading = weights @ (reach * score) / spread, weights @ reach**2 / spread
    with_own = np.clip(typical * shared * common / spread, 0, 0.95)

    for index, at in enumerate(places):
        own, full = with_own[index, at], loading[index, at]
        rest = average[index, at] - own * score[index, at]
        # A response that this type shares is subtracted with its noise.
        left = np.maximum(full - own * reach[index, at], 0.2 * full)
        variance = 1 - own**2 + left**2 * _VARIANCES
        likelihood = normal_density(rest, variance)
        posterior = likelihood * mixture_weights(likelihood, _IMAGINED)
        yield rest * left * (posterior * _VARIANCES / variance).sum(axis=0) / posterior.sum(axis=0)


def _aligned(effects: Sequence[Effect]) -> tuple[Ints, list[Ints]]:
    """The genes of any cell type, and the places of each type's among them."""
    rows = np.unique(np.concatenate([effect.gene_rows for effect in effects]))
    return rows, [np.searchsorted(rows, effect.gene_rows) for effect in effects]


def _donor_correlation(effects: Sequence[Effect], rows: Ints, shared: Floats) -> Floats:
    """Types × types: of the errors that come from donors, in the genes where those weigh most."""
    genes = np.argsort(-(shared**2).sum(axis=0), kind="stable")[:_GENES_FOR_CORRELATION]
    donors = np.unique(np.concatenate([effect.donors for effect in effects]))
    errors, shared = np.zeros((len(effects), len(donors), len(genes))), shared[:, genes]
    for index, effect in enumerate(effects):
        _, here, there = np.intersect1d(
            effect.gene_rows, rows[genes], assume_unique=True, return_indices=True
        )
        errors[index][np.ix_(np.searchsorted(donors, effect.donors), there)] = effect.contributions[:, here]
    errors *= (shared / np.sqrt((errors**2).sum(axis=1) + 1e-300))[:, None]
    flat = errors.reshape(len(effects), -1)
    return np.clip(flat @ flat.T / (shared**2 @ shared.T**2 + 1e-9), LEAST_CORRELATION, 1)


def _likeness(score: Floats, reach: Floats, shared: Floats, correlation: Floats) -> Floats:
    """Types × types: each row weighs the others by the size of their response, and its r² with this one's."""
    noise = correlation * ((shared * reach) @ (shared * reach).T)
    np.fill_diagonal(noise, (reach**2).sum(axis=1))
    products = (score * reach) @ (score * reach).T - noise
    covariance = np.maximum(products / (reach**2 @ reach.T**2 + 1e-9), 0)
    covariance += 0.1 * covariance.mean() + 1e-3
    size = np.sqrt(np.diag(covariance))
    weights = np.minimum(covariance / np.outer(size, size), 1) ** 2 * size
    np.fill_diagonal(weights, 0)
    return weights / weights.max(axis=1, keepdims=True)
