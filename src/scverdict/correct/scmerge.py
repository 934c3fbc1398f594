"""scMerge (Lin et al. 2019): RUV-III, with stable genes as controls and sets of alike cells as replicates."""

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import LinearOperator

from scverdict.arrays import Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.observations import Observations
from scverdict.correct.batch_moments import batch_moments
from scverdict.correct.correction import Correction
from scverdict.correct.pseudo_replicates import pseudo_replicates
from scverdict.correct.shuffling import in_order, shuffled_cells
from scverdict.correct.stable_genes import stability_index
from scverdict.correct.variable_genes import variable_genes
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.svd import truncated_svd

_UNWANTED_FACTORS = 20
_MARKERS = 1000
#: About the length of the makers' own lists of stable genes.
MOST_CONTROLS = 1000
_GENE_BLOCK = 128


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Remove the main axes of variation within replicate sets, by as much as the control genes show."""
    controls = _controls(observations, recipe)
    order = shuffled_cells(observations)
    values, batch = in_order(observations.values, order), observations.batch[order]
    if recipe.corrections_see_groups and observations.group is not None:
        replicate = observations.group[order]
    else:
        replicate = pseudo_replicates(values[:, markers(observations)].tocsr(), batch, observations.seed)
    factors, effects = unwanted_variation(values, batch, replicate, controls, observations.seed)
    del values

    factors = factors[np.argsort(order)]
    out = np.empty(observations.counts.shape, np.float32, order="F")

    def subtract(genes: slice) -> None:
        out[:, genes] = csc_array(observations.values[:, genes]).toarray("F") - (effects[genes] @ factors.T).T

    in_blocks(subtract, out.shape[1], _GENE_BLOCK)
    return Correction(out)


def markers(observations: Observations) -> Ints:
    """The genes on which each batch is clustered."""
    return variable_genes(observations.counts, observations.batch, _MARKERS)


def _controls(observations: Observations, recipe: Recipe) -> Ints:
    if not recipe.scmerge_stable_controls:
        # The paper takes the less stable half, and reads their places among the rated genes off all genes.
        return np.flatnonzero(stability_index(observations.counts)[1] < 0.5)
    rated, index = stability_index(observations.values)
    return rated[np.argsort(-index, kind="stable")[: min(len(rated) // 2, MOST_CONTROLS)]]


def unwanted_variation(
    values: csc_array, batch: Ints, replicate: Ints, controls: Ints, seed: int
) -> tuple[Floats, Floats]:
    """Cells × factors and genes × factors, whose product is what RUV-III subtracts from `values`.

    Y is the values, centred and divided by each gene's pooled within-batch SD. With U the leading left
    singular vectors of Y less its replicate sets' means, α = UᵀY, and W regresses the controls of Y on those
    of α. Y stays sparse throughout. A gene that varies in no batch takes no part and is left as it is.
    """
    n_cells, size = len(batch), np.bincount(replicate)
    means, squares = batch_moments(values, batch)
    mean = np.bincount(batch) @ means / n_cells
    spread = np.sqrt(squares.sum(axis=0) / max(n_cells - len(means), 1))
    weight = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    rank = min(_UNWANTED_FACTORS, n_cells - len(size), int(np.count_nonzero(weight[controls])))
    if rank < 1:
        raise Skip("scMerge found no variation within replicate sets in its control genes.")
    averaging = csr_array((1 / size[replicate], (replicate, np.arange(n_cells))))

    def within_sets(cells: Floats) -> Floats:
        return cells - (averaging @ cells)[replicate]

    residuals = LinearOperator(
        values.shape,
        matvec=lambda genes: within_sets(values @ (weight * genes.ravel())),
        rmatvec=lambda cells: weight * (values.T @ within_sets(cells.ravel())),
        dtype=np.float64,
    )
    # The vectors sum to 0 in every set, so the genes' means drop out of α.
    alpha = (values.T @ within_sets(truncated_svd(residuals, rank, seed)[0])) * weight[:, None]
    regression = np.linalg.pinv(alpha[controls], rtol=1e-8).T * weight[controls, None]
    return values[:, controls] @ regression - mean[controls] @ regression, alpha * spread[:, None]
