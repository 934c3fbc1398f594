"""Regressions of the samples, one per gene and candidate variance, each with weights of its own."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.stats.kernel import in_parallel, kernel
from scverdict.study.model import Model

#: Genes are fitted side by side, so that the innermost loops vectorise.
_TILE = 128
#: A product of this many variances stays within the range of a float, and needs one logarithm.
_FACTORS = 16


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


def regress(model: Model, response: Floats, variance: Floats) -> Regression:
    """Weighted least squares; `response` and `variance` are samples × genes."""
    detail = np.empty((4, *response.shape))
    summary = _run(model, response, variance, np.zeros((1, len(response))), detail)
    return Regression(summary[0, 0], summary[1, 0], *detail)


def _run(model: Model, response: Floats, sampling: Floats, between: Floats, detail: Floats) -> Floats:
    n_genes = response.shape[1]
    summary = np.empty((3, len(between), n_genes))
    inputs = map(np.ascontiguousarray, (model.columns[model.stratum], response, sampling, between))
    block = model.block[model.stratum]
    in_parallel(_fit_tiles, -(-n_genes // _TILE), block, model.n_blocks, *inputs, summary, detail)
    return summary


@kernel
def _remove_blocks(
    values: Floats, weight: Floats, block: Ints, block_variance: Floats, means: Floats
) -> None:
    means[:] = 0.0
    for s in range(len(block)):
        mean, row, w = means[block[s]], values[s], weight[s]
        for g in range(len(row)):
            mean[g] += w[g] * row[g]
    for s in range(len(block)):
        mean, row, inverse = means[block[s]], values[s], block_variance[block[s]]
        for g in range(len(row)):
            row[g] -= mean[g] * inverse[g]


@kernel
def _inner(first: Floats, second: Floats, weight: Floats, out: Floats) -> None:
    out[:] = 0.0
    for s in range(len(weight)):
        for g in range(len(out)):
            out[g] += weight[s, g] * first[s, g] * second[s, g]


@kernel
def _add_logs(factors: Floats, product: Floats, out: Floats) -> None:
    for first in range(0, len(factors), _FACTORS):
        product[:] = 1.0
        for row in factors[first : first + _FACTORS]:
            for g in range(len(out)):
                product[g] *= row[g]
        for g in range(len(out)):
            out[g] += np.log(product[g])


@kernel
def _fit_tiles(
    start: int,
    stop: int,
    block: Ints,
    n_blocks: int,
    columns: Floats,
    response: Floats,
    sampling: Floats,
    between: Floats,
    summary: Floats,
    detail: Floats,
) -> None:
    """Gram-Schmidt under the weights: the blocks, then each column in turn, with the response last."""
    n_samples, n_terms = columns.shape
    for tile in range(start, stop):
        genes = slice(tile * _TILE, min((tile + 1) * _TILE, response.shape[1]))
        width = genes.stop - genes.start
        # The restricted likelihood needs the product of all these rows.
        factors = np.empty((n_samples + n_blocks + n_terms, width))
        weight, block_variance = factors[:n_samples], factors[n_samples : n_samples + n_blocks]
        term_variance = factors[n_samples + n_blocks :]
        work = np.empty((n_terms + 1, n_samples, width))
        means, slope, scratch = np.empty((n_blocks, width)), np.empty(width), np.empty(width)
        for k in range(len(between)):
            block_variance[:] = 0.0
            for s in range(n_samples):
                own, values, total = sampling[s][genes], response[s][genes], block_variance[block[s]]
                added = between[k, s]
                for g in range(width):
                    weight[s, g] = 1 / (own[g] + added)
                for g in range(width):
                    total[g] += weight[s, g]
                for g in range(width):
                    work[n_terms, s, g] = values[g]
                for j in range(n_terms):
                    work[j, s][:] = columns[s, j]
            for b in range(n_blocks):
                for g in range(width):
                    block_variance[b, g] = 1 / block_variance[b, g]
            for j in range(n_terms + 1):
                _remove_blocks(work[j], weight, block, block_variance, means)
            for j in range(n_terms):
                _inner(work[j], work[j], weight, scratch)
                for g in range(width):
                    term_variance[j, g] = 1 / scratch[g]
                for later in range(j + 1, n_terms + 1):
                    _inner(work[j], work[later], weight, slope)
                    for g in range(width):
                        slope[g] *= term_variance[j, g]
                    for s in range(n_samples):
                        for g in range(width):
                            work[later, s, g] -= slope[g] * work[j, s, g]

            effect, variance, likelihood = summary[0, k][genes], summary[1, k][genes], summary[2, k][genes]
            _inner(work[n_terms], work[n_terms], weight, likelihood)
            for g in range(width):
                effect[g], variance[g], likelihood[g] = (
                    slope[g],
                    term_variance[n_terms - 1, g],
                    -likelihood[g],
                )
            _add_logs(factors, scratch, likelihood)
            for g in range(width):
                likelihood[g] /= 2

        for s in range(detail.shape[1]):
            for g in range(width):
                spread = block_variance[block[s], g]
                for j in range(n_terms):
                    spread += work[j, s, g] ** 2 * term_variance[j, g]
                gene = genes.start + g
                detail[0, s, gene], detail[1, s, gene] = weight[s, g], work[n_terms, s, g]
                detail[2, s, gene], detail[3, s, gene] = weight[s, g] * spread, work[n_terms - 1, s, g]
