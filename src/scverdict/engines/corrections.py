"""The original corrections. Their R side is `r/corrections.R`."""

from typing import Any

import numpy as np

from scverdict.correct.correction import Correction
from scverdict.correct.variable_genes import variable_genes
from scverdict.engines.session import call
from scverdict.recipes import Recipe
from scverdict.study.observations import Observations

_SCMERGE_MARKERS = 1000


def combat(observations: Observations, recipe: Recipe) -> Correction:
    return _correct("combat", observations, values=observations.values, batch=observations.batch)


def limma_bec(observations: Observations, recipe: Recipe) -> Correction:
    return _correct("limma_bec", observations, values=observations.values, batch=observations.batch)


def mnn(observations: Observations, recipe: Recipe) -> Correction:
    """mnnCorrect moves the earlier batch of a merge, and the smaller should move: codes go largest first."""
    batch = observations.batch if recipe.batches_by_name else observations.batch.max() - observations.batch
    return _correct("mnn", observations, values=observations.values, batch=batch)


def scmerge(observations: Observations, recipe: Recipe) -> Correction:
    """The genes to cluster on, which scMerge takes from its user, are those of the native step."""
    return _correct(
        "scmerge",
        observations,
        counts=observations.counts,
        values=observations.values,
        batch=observations.batch,
        stable_controls=recipe.scmerge_stable_controls,
        group=observations.group if recipe.corrections_see_groups else None,
        markers=variable_genes(observations.counts, observations.batch, _SCMERGE_MARKERS),
    )


def zinbwave(observations: Observations, recipe: Recipe) -> Correction:
    batch = observations.batch if recipe.outputs_drop_batch else np.zeros_like(observations.batch)
    return _correct("zinbwave", observations, counts=observations.counts, batch=batch)


def _correct(function: str, observations: Observations, **arguments: Any) -> Correction:
    matrices = call(function, observations.seed, **arguments)
    weights = np.asfortranarray(matrices["weights"]) if "weights" in matrices else None
    return Correction(np.asfortranarray(matrices["values"]), weights)
