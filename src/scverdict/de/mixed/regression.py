"""Regressions of the samples, one per gene and candidate variance, each with weights of its own."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.model import Model
from scverdict.stats.nb.elementary import log

#: Genes are fitted side by side, so that the innermost loops vectorise.
_TILE = 64
#: A product of this many variances stays within the range of a float, and needs one logarithm.
_FACTORS = 16
#: Where each of a tile's running figures starts in one array. At fixed distances they can't overlap.
_WEIGHT, _SUM, _SQUARES, _PRODUCT, _LOGS, _INVERSE = range(0, 6 * _TILE, _TILE)


@dataclass(frozen=True)
class Candidates:
    """Candidates × genes: the tested coefficient, its variance, and the restricted log-likelihood."""

    effect: Floats
    variance: Floats
    log_likelihood: Floats

    def likelihood(self) -> Floats:
        """Beside each gene's best candidate, and never quite 0."""
        return np.exp(np.maximum(self.log_likelihood - self.log_likelihood.max(axis=0), -500))


@dataclass(frozen=True)
class Regression:
    """The tested coefficient and its variance per gene; the rest is samples × genes."""

    effect: Floats
    variance: Floats
    weight: Floats
    residual: Floats
    leverage: Floats
    #: What the other terms leave of the tested one.
    contrast: Floats


def regress_candidates(model: Model, response: Floats, sampling: Floats, between: Floats) -> Candidates:
    """Under candidate k, the variance of sample s in gene g is `sampling[s, g] + between[k, s]`."""
    return Candidates(*_run(model, response, sampling, between, np.empty((0, 0, 0))))


def regress(model: Model, response: Floats, variance: Floats, added: float = 0.0) -> Regression:
    """Weighted least squares; `response` and `variance` are samples × genes, which `added` adds to."""
    detail = np.empty((4, *response.shape))
    summary = _run(model, response, variance, np.full((1, len(response)), added), detail)
    return Regression(summary[0, 0], summary[1, 0], *detail)


def _run(model: Model, response: Floats, sampling: Floats, between: Floats, detail: Floats) -> Floats:
    n_genes = response.shape[1]
    summary = np.empty((3, len(between), n_genes))
    order = np.lexsort((model.stratum, model.block[model.stratum]))
    design = order, model.stratum.astype(np.int32), model.block.astype(np.int32), _orthogonal(model)
    inputs = map(np.ascontiguousarray, (response, sampling, between))
    in_parallel(_fit_tiles, -(-n_genes // _TILE), *design, *inputs, summary, detail)
    return summary


def _orthogonal(model: Model) -> Floats:
    """Each column less what the blocks and the columns before it explain, unweighted.

    That leaves the last coefficient as it is, and keeps the normal equations well conditioned.
    """
    members = np.bincount(model.block)
    means = [np.bincount(model.block, column) / members for column in model.columns.T]
    basis, triangle = np.linalg.qr(model.columns - np.transpose(means)[model.block])
    return np.ascontiguousarray(basis * np.diag(triangle))


@kernel(inline="always")
def _count_factor(n_factors: int, every: int, lanes: Floats) -> int:
    """After a new factor in the product: at every so many, move the product into the sum of logarithms."""
    if n_factors + 1 < every:
        return n_factors + 1
    for g in range(_TILE):
        lanes[_LOGS + g] += log(lanes[_PRODUCT + g])
        lanes[_PRODUCT + g] = 1.0
    return 0


@kernel(fastmath={"contract"})
def _fit_tile(
    order: Ints,
    stratum: Ints,
    block: Ints,
    columns: Floats,
    values: Floats,
    between: Floats,
    lanes: Floats,
    means: Floats,
    system: Floats,
) -> None:
    """The normal equations of the columns and the response, with the blocks and then each column eliminated.

    `means[block]` ends with the block's weight, and `system[j, later]` is left as the pivot where
    `later` is j, and else as the slope on column j.
    """
    n_terms, n_factors = columns.shape[1], 0
    lanes[:], system[:] = 0.0, 0.0
    lanes[_PRODUCT : _PRODUCT + _TILE] = 1.0
    for place, s in enumerate(order):
        own, added = values[s], between[s]
        for g in range(_TILE):
            value, variance = own[g], own[_TILE + g] + added
            weight = 1 / variance
            lanes[_WEIGHT + g] += weight
            lanes[_SUM + g] += weight * value
            lanes[_SQUARES + g] += weight * value * value
            lanes[_PRODUCT + g] *= variance
        n_factors = _count_factor(n_factors, _FACTORS, lanes)
        following = stratum[order[place + 1]] if place + 1 < len(order) else -1
        if following == stratum[s]:
            continue

        b = block[stratum[s]]
        for j in range(n_terms):
            term = columns[stratum[s], j]
            for g in range(_TILE):
                means[b, j, g] += term * lanes[_WEIGHT + g]
                system[j, n_terms, g] += term * lanes[_SUM + g]
            for later in range(j, n_terms):
                product = term * columns[stratum[s], later]
                for g in range(_TILE):
                    system[j, later, g] += product * lanes[_WEIGHT + g]
        for g in range(_TILE):
            means[b, n_terms, g] += lanes[_SUM + g]
            means[b, n_terms + 1, g] += lanes[_WEIGHT + g]
            lanes[_SUM + g] = lanes[_WEIGHT + g] = 0.0
        if following < 0 or block[following] != b:
            _eliminate(means[b], means[b, n_terms + 1], 0, system, lanes)
            n_factors = _count_factor(n_factors, _FACTORS, lanes)
    for j in range(n_terms):
        _eliminate(system[j], system[j, j], j + 1, system, lanes)
        n_factors = _count_factor(n_factors, _FACTORS, lanes)
    _count_factor(n_factors, 0, lanes)


@kernel(fastmath={"contract"})
def _eliminate(row: Floats, pivot: Floats, first: int, system: Floats, lanes: Floats) -> None:
    """Take one equation out of the terms from `first` on. Its `row` is left divided by its `pivot`."""
    for g in range(_TILE):
        lanes[_INVERSE + g] = 1 / pivot[g]
        lanes[_PRODUCT + g] *= pivot[g]
    for j in range(first, len(system)):
        for later in range(j, len(system)):
            for g in range(_TILE):
                system[j, later, g] -= row[j, g] * row[later, g] * lanes[_INVERSE + g]
        for g in range(_TILE):
            row[j, g] *= lanes[_INVERSE + g]


@kernel
def _describe(
    terms: Floats, own: Floats, means: Floats, system: Floats, rest: Floats, spread: Floats
) -> None:
    """For one sample: `rest` gets what the earlier terms leave of each, and `spread` its fit's variance."""
    n_terms = len(terms)
    for j in range(n_terms):
        for g in range(_TILE):
            rest[j, g] = terms[j] - means[j, g]
    for g in range(_TILE):
        rest[n_terms, g] = own[g] - means[n_terms, g]
        spread[g] = 1 / means[n_terms + 1, g]
    for j in range(n_terms):
        for g in range(_TILE):
            spread[g] += rest[j, g] ** 2 / system[j, j, g]
        for later in range(j + 1, n_terms + 1):
            for g in range(_TILE):
                rest[later, g] -= system[j, later, g] * rest[j, g]


@kernel
def _fit_tiles(
    start: int,
    stop: int,
    order: Ints,
    stratum: Ints,
    block: Ints,
    columns: Floats,
    response: Floats,
    sampling: Floats,
    between: Floats,
    summary: Floats,
    detail: Floats,
) -> None:
    (n_samples, n_genes), last = response.shape, columns.shape[1] - 1
    values, lanes = np.ones((n_samples, 2 * _TILE)), np.empty(_INVERSE + _TILE)
    means, system = np.empty((block.max() + 1, last + 3, _TILE)), np.empty((last + 2, last + 2, _TILE))
    rest, spread = np.empty((last + 2, _TILE)), np.empty(_TILE)
    for tile in range(start, stop):
        first = tile * _TILE
        width = min(_TILE, n_genes - first)
        for s in range(n_samples):
            # Less the first sample's, which the blocks absorb, so that the squares stay small.
            levels, origin, variances = response[s][first:], response[0][first:], sampling[s][first:]
            for g in range(width):
                values[s, g], values[s, _TILE + g] = levels[g] - origin[g], variances[g]
        for k in range(len(between)):
            means[:] = 0.0
            _fit_tile(order, stratum, block, columns, values, between[k], lanes, means, system)
            for g in range(width):
                summary[0, k, first + g] = system[last, last + 1, g]
                summary[1, k, first + g] = 1 / system[last, last, g]
                squares = lanes[_SQUARES + g] + system[last + 1, last + 1, g]
                summary[2, k, first + g] = -(lanes[_LOGS + g] + squares) / 2
        for s in range(detail.shape[1]):
            _describe(columns[stratum[s]], values[s], means[block[stratum[s]]], system, rest, spread)
            weight, residual = detail[0, s][first:], detail[1, s][first:]
            leverage, contrast = detail[2, s][first:], detail[3, s][first:]
            for g in range(width):
                weight[g] = 1 / (values[s, _TILE + g] + between[0, s])
                leverage[g] = weight[g] * spread[g]
            for g in range(width):
                residual[g], contrast[g] = rest[last + 1, g], rest[last, g]
