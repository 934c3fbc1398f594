"""Fitting ZINB-WaVE's factor model (Risso et al. 2018), with two factors and one size θ for all genes.

For cell j of batch b and gene g,

    ln μ = β[g, b] + γ[j] + W[j] · α[g]        logit π = β'[g, b] + γ'[j] + W[j] · α'[g]

As in the original, θ, the genes and the cells take turns to raise the penalised likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import digamma, gammaln, logit, polygamma

from scverdict.arrays import Floats, Ints
from scverdict.correct.zinb_regression import Regressions, improve
from scverdict.stats.svd import truncated_svd

#: Divided by the number of genes, the ridge on α and on batch effects; by that of cells, the ridge on W.
_EPSILON = 1000
#: Keeps the intercepts of logit π finite where there are no zeros.
_LOGIT_RIDGE = 1e-3
_TOLERANCE = 1e-4
_MOST_CYCLES = 25
_NEWTON_STEPS = 25
#: Above this size, single precision cannot tell the counts from Poisson ones.
_LARGEST_LOG_SIZE = np.log(1e4)

# A gene's parameters: (μ, π) effects of each batch but the first, then β, α₁, α₂, β', α'₁, α'₂.
_GENE_INTERCEPTS, _LOADINGS = [-6, -3], [-5, -4, -2, -1]
# A cell's parameters: γ, γ', W₁, W₂.
_CELL_SOURCES = np.array([[[0, -1], [2, -1], [3, -1], [1, -1], [2, -1], [3, -1]]])


@dataclass
class ZinbFactors:
    """The model's parameters. Axes of length 2 before the last hold the part for μ and the part for π."""

    genes: Floats
    cells: Floats
    log_size: float

    @property
    def gene_intercepts(self) -> Floats:
        """Genes × batches × (β, β')."""
        effects = np.pad(self.genes[:, :-6], ((0, 0), (2, 0))).reshape(len(self.genes), -1, 2)
        return effects + self.genes[:, None, _GENE_INTERCEPTS]

    @property
    def loadings(self) -> Floats:
        """Genes × (α, α') × factors."""
        return self.genes[:, _LOADINGS].reshape(-1, 2, 2)

    @property
    def cell_intercepts(self) -> Floats:
        """Cells × (γ, γ')."""
        return self.cells[:, :2]

    @property
    def factors(self) -> Floats:
        return self.cells[:, 2:]


def fit(counts: csc_array, batch: Ints, seed: int) -> ZinbFactors:
    """`counts` is float32 with no empty gene or cell, and its cells are sorted by batch."""
    by_cell = counts.tocsr()
    genes, cells = _gene_regressions(counts, batch), _cell_regressions(by_cell, batch)
    histogram = np.unique(counts.data, return_counts=True)
    model = _start(counts, batch, seed)
    previous = -np.inf
    for _ in range(_MOST_CYCLES):
        objective = _update_size(model, genes, histogram) - (cells.ridge * model.cells**2).sum() / 2
        if abs(objective - previous) < _TOLERANCE * abs(objective):
            break
        previous = objective
        improve(genes, _cell_terms(model), model.log_size, model.genes, _NEWTON_STEPS)
        _rebalance(model, batch)
        improve(cells, _gene_terms(model), model.log_size, model.cells, _NEWTON_STEPS)
        _rebalance(model, batch)
    return model


def _gene_regressions(counts: csc_array, batch: Ints) -> Regressions:
    n_batches, n_genes = batch[-1] + 1, counts.shape[1]
    n_effects = 2 * (n_batches - 1)
    sources = np.full((n_batches, 6, 2), -1)
    sources[:, :, 0] = n_effects + np.arange(6)
    sources[1:, _GENE_INTERCEPTS, 1] = np.arange(n_effects).reshape(-1, 2)
    ridge = np.full(n_effects + 6, _EPSILON / n_genes)
    ridge[_GENE_INTERCEPTS] = 0, _LOGIT_RIDGE
    bounds = np.searchsorted(batch, np.arange(n_batches + 1))
    table = np.zeros(n_genes, np.intp)
    return Regressions(counts.indptr, counts.indices, counts.data, bounds, sources, ridge, table)


def _cell_regressions(counts: csr_array, batch: Ints) -> Regressions:
    n_cells, n_genes = counts.shape
    ridge = np.array([0, _LOGIT_RIDGE, _EPSILON / n_cells, _EPSILON / n_cells])
    bounds, table = np.array([0, n_genes]), batch.astype(np.intp)
    return Regressions(counts.indptr, counts.indices, counts.data, bounds, _CELL_SOURCES, ridge, table)


def _cell_terms(model: ZinbFactors) -> Floats:
    """What the genes are regressed on: γ, W, γ', W."""
    return model.cells.T[None, _CELL_SOURCES[0, :, 0]]


def _gene_terms(model: ZinbFactors) -> Floats:
    """What the cells of each batch are regressed on: β, α, β', α'."""
    intercepts = model.gene_intercepts.transpose(1, 2, 0)
    terms = np.repeat(model.genes.T[None, -6:], len(intercepts), axis=0)
    terms[:, _GENE_INTERCEPTS] = intercepts
    return terms


def _start(counts: csc_array, batch: Ints, seed: int) -> ZinbFactors:
    """Intercepts and factors from the logs of the positive counts, and all zeros taken as dropouts."""
    n_cells, n_genes = counts.shape
    per_gene, per_cell = np.diff(counts.indptr), np.bincount(counts.indices)
    model = ZinbFactors(np.zeros((n_genes, 2 * batch[-1] + 6)), np.zeros((n_cells, 4)), 0.0)
    rest = csc_array((np.log(counts.data), counts.indices, counts.indptr), counts.shape)
    for _ in range(2):
        cell_mean = (rest.sum(axis=1) / per_cell).astype(np.float32)
        rest.data -= cell_mean[rest.indices]
        gene_mean = (rest.sum(axis=0) / per_gene).astype(np.float32)
        rest.data -= np.repeat(gene_mean, per_gene)
        model.cells[:, 0] += cell_mean
        model.genes[:, -6] += gene_mean
    model.genes[:, -3] = -logit((per_gene + 0.5) / (n_cells + 1))
    sparsity = -logit((per_cell + 0.5) / (n_genes + 1))
    model.cells[:, 1] = sparsity - sparsity.mean()

    left, values, _ = truncated_svd(rest, 2, seed)
    scale = np.sqrt(values * np.sqrt(n_cells / n_genes) * n_cells * n_genes / counts.nnz)
    model.cells[:, 2 : 2 + len(values)] = left * scale
    return model


def _update_size(model: ZinbFactors, genes: Regressions, histogram: tuple[Floats, Ints]) -> float:
    """Maximise over θ. Returns the log-likelihood less the genes' penalty."""
    count, frequency = histogram[0].astype(float), histogram[1]
    terms = _cell_terms(model)
    for _ in range(_NEWTON_STEPS):
        likelihood, score, information = improve(genes, terms, model.log_size, model.genes, 0)
        size = np.exp(model.log_size)
        likelihood += frequency @ (gammaln(count + size) - gammaln(size) - gammaln(count + 1))
        slope = size * frequency @ (digamma(count + size) - digamma(size))
        score += slope
        information -= slope + size**2 * frequency @ (polygamma(1, count + size) - polygamma(1, size))
        step = score / max(information, abs(score), 1e-12)
        step = min(step, _LARGEST_LOG_SIZE - model.log_size)
        model.log_size += step
        if abs(step) < 0.1:
            break
    return float(likelihood + score * step / 2)


def _rebalance(model: ZinbFactors, batch: Ints) -> None:
    """Choose among the parameters that give the same μ and π.

    The intercepts take over the means of α and, in each batch, of W; the product W α is split anew by its
    singular values. With one batch that is the least penalty, which the original reaches only in the limit.
    With more, it also keeps W from taking over the batch effects, whose ridge it could lighten.
    """
    n_genes, n_cells = len(model.genes), len(model.cells)
    loadings, factors = model.loadings, model.factors
    centres = np.column_stack([np.bincount(batch, factor) / np.bincount(batch) for factor in factors.T])
    factors -= centres[batch]
    model.cells[:, :2] += factors @ loadings.mean(axis=0).T
    intercepts = model.gene_intercepts + np.einsum("gpf,bf->gbp", loadings, centres)
    loadings -= loadings.mean(axis=0)
    effects = intercepts - intercepts[:, :1]
    model.cells[:, :2] += effects.mean(axis=0)[batch]
    model.genes[:, _GENE_INTERCEPTS] = intercepts[:, 0]
    model.genes[:, :-6] = (effects - effects.mean(axis=0))[:, 1:].reshape(n_genes, -1)

    cell_basis, cell_part = np.linalg.qr(factors)
    gene_basis, gene_part = np.linalg.qr(loadings.reshape(-1, 2))
    left, values, right = np.linalg.svd(cell_part @ gene_part.T)
    balance = (n_cells / n_genes) ** 0.25
    factors[:] = cell_basis @ left * np.sqrt(values) * balance
    model.genes[:, _LOADINGS] = (gene_basis @ right.T * np.sqrt(values) / balance).reshape(-1, 4)
