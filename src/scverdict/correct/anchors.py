"""Seurat's anchors (Stuart et al. 2019): pairs of cells from two batches that are taken to be alike."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from scverdict.arrays import Floats, Ints
from scverdict.correct.embedding import standardised
from scverdict.stats.neighbours import mutual, nearest, unit_rows
from scverdict.stats.svd import truncated_svd

DIMENSIONS = 30
_ANCHOR_NEIGHBOURS = 5
_SCORE_NEIGHBOURS = 30
_FILTER_NEIGHBOURS = 200
_FILTER_GENES = 200
_LARGEST_Z = 10


class Anchors(NamedTuple):
    first: Ints
    second: Ints
    score: Floats  #: from 0 to 1


def scaled(values: Floats) -> Floats:
    """Each gene's z-scores, capped from above."""
    z = standardised(values)
    return np.minimum(z, _LARGEST_Z, out=z)


class Batch:
    """Cells × genes of log values, with what every search among them needs."""

    def __init__(self, values: Floats) -> None:
        self.values = values
        # With more cells than genes, R of a QR decomposition has the same products with any other batch.
        is_tall = len(values) > values.shape[1]
        self.triangle = qr(_for_cca(scaled(values)), mode="raw")[1] if is_tall else None


def _for_cca(z: Floats) -> Floats:
    return standardised(z.T).T


def _canonical_vectors(cells: list[Floats], batches: tuple[Batch, Batch], seed: int) -> tuple[Floats, Floats]:
    """The singular vectors of `cells[0] @ cells[1].T`, from a matrix that does not grow with the cells."""
    one, other = (
        z if batch.triangle is None else batch.triangle for z, batch in zip(cells, batches, strict=True)
    )
    left, _, right = truncated_svd(one @ other.T, DIMENSIONS, seed)
    return unit_rows(right.T @ other @ cells[0].T).T, unit_rows(left.T @ one @ cells[1].T).T


def find_anchors(one: Batch, other: Batch, seed: int) -> Anchors:
    """Mutual neighbours in the canonical correlation space of two batches."""
    first, second = one.values, other.values
    scaled_first, scaled_second = scaled(first), scaled(second)
    left, right = _canonical_vectors([_for_cca(scaled_first), _for_cca(scaled_second)], (one, other), seed)
    a, b = unit_rows(left), unit_rows(right)
    a_in_a, a_in_b, b_in_a, b_in_b = (nearest(x, y, _SCORE_NEIGHBOURS)[0] for x in (a, b) for y in (a, b))
    i, j = mutual(a_in_b[:, :_ANCHOR_NEIGHBOURS], b_in_a[:, :_ANCHOR_NEIGHBOURS])

    if min(len(first), len(second)) >= _FILTER_NEIGHBOURS:
        genes = _leading_genes(scaled_first.T @ left + scaled_second.T @ right)
        cells, index = np.unique(i, return_inverse=True)
        queries, points = unit_rows(first[np.ix_(cells, genes)]), unit_rows(second[:, genes])
        supported = (nearest(queries, points, _FILTER_NEIGHBOURS)[0][index] == j[:, None]).any(axis=1)
        i, j = i[supported], j[supported]
    return Anchors(i, j, _rescaled(_n_shared(a_in_a[i], b_in_a[j]) + _n_shared(a_in_b[i], b_in_b[j])))


def _leading_genes(loadings: Floats) -> Ints:
    """The genes at both ends of every dimension, equally many from each."""
    rank = np.argsort(np.argsort(loadings, axis=0), axis=0)
    best = np.minimum(rank, len(rank) - 1 - rank).min(axis=1)
    if len(best) < _FILTER_GENES:
        return np.arange(len(best))
    return np.flatnonzero(best < np.sort(best)[_FILTER_GENES - 1])


def _n_shared(first: Ints, second: Ints) -> Ints:
    """How many entries each row of `first` has in common with the same row of `second`."""
    both = np.sort(np.hstack([first, second]), axis=1)
    return (both[:, 1:] == both[:, :-1]).sum(axis=1)


def _rescaled(shared: Ints) -> Floats:
    """0 at the 1% quantile and 1 at the 90% quantile."""
    low, high = np.quantile(shared, [0.01, 0.9]) if len(shared) else (0, 0)
    return np.clip((shared - low) / (high - low), 0, 1) if high > low else np.ones(len(shared))
