"""ZINB-WaVE's observation weights (Van den Berge et al. 2018) and normalised values (Risso et al. 2018)."""

import math

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.correct.shuffling import in_order, shuffled_batches, shuffled_cells
from scverdict.correct.zinb_factors import fit
from scverdict.errors import Skip
from scverdict.recipes import Recipe

_LEAST_WEIGHT = 1e-15
_LEAST_SIZE = 3


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Fit the model of `zinb_factors`, with the batch in it if the recipe wants outputs free of batch.

    A count's weight is the probability that it is no dropout. Its value is ±√(-2 ln probability) under the
    fit with W set to 0, so the values keep what the factors found and lose what the intercepts explain.
    A gene with no counts gets weight 1 and value 0.
    """
    counts = observations.counts
    seen = np.flatnonzero(np.diff(counts.indptr))
    if min(len(seen), counts.shape[0]) < _LEAST_SIZE:
        raise Skip(f"ZINB-WaVE needs at least {_LEAST_SIZE} cells and {_LEAST_SIZE} genes with counts.")
    if recipe.outputs_drop_batch:
        batch, order = observations.batch.astype(np.intp), np.concatenate(shuffled_batches(observations))
    else:
        batch, order = np.zeros(counts.shape[0], np.intp), shuffled_cells(observations)
    model = fit(in_order(counts.astype(np.float32)[:, seen], order), batch[order], observations.seed)

    place = np.argsort(order)
    weights = np.ones(counts.shape, np.float32, order="F")
    values = np.zeros_like(weights)
    sparse = (counts.indptr, counts.indices, counts.data)
    genes = (seen, np.exp(model.gene_intercepts).copy(), model.loadings.copy())
    cells = (batch, np.exp(model.cell_intercepts[place]), model.factors[place])
    in_parallel(_outputs, len(seen), *sparse, *genes, *cells, np.exp(model.log_size), weights.T, values.T)
    return Correction(values, weights)


@kernel
def _outputs(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    counts: Floats,
    seen: Ints,
    gene_scales: Floats,
    loadings: Floats,
    batch: Ints,
    cell_scales: Floats,
    factors: Floats,
    size: float,
    weights: Floats,
    values: Floats,
) -> None:
    """The scales are the exponentials of the intercepts, so their products are μ and the odds of π."""
    log_gamma_size = math.lgamma(size)
    for g in range(start, stop):
        gene = seen[g]
        k = indptr[gene]
        for cell in range(len(batch)):
            mean = gene_scales[g, batch[cell], 0] * cell_scales[cell, 0]
            odds = gene_scales[g, batch[cell], 1] * cell_scales[cell, 1]
            log_zero = -size * math.log1p(mean / size)
            if k < indptr[gene + 1] and rows[k] == cell:
                y = counts[k]
                k += 1
                log_choose = math.lgamma(y + size) - log_gamma_size - math.lgamma(y + 1)
                log_probability = log_choose + log_zero - y * math.log1p(size / mean) - math.log1p(odds)
                distance = math.sqrt(max(-2 * log_probability, 0.0))
                values[gene, cell] = distance if y > mean / (1 + odds) else -distance
                continue
            values[gene, cell] = -math.sqrt(2 * math.log((1 + odds) / (odds + math.exp(log_zero))))
            w1, w2 = factors[cell, 0], factors[cell, 1]
            mean *= math.exp(w1 * loadings[g, 0, 0] + w2 * loadings[g, 0, 1])
            log_odds = w1 * loadings[g, 1, 0] + w2 * loadings[g, 1, 1] + size * math.log(1 + mean / size)
            weights[gene, cell] = max(1 / (1 + odds * math.exp(log_odds)), _LEAST_WEIGHT)
