"""The original corrections. Their R side is `r/corrections.R`."""

from typing import Any

import numpy as np

from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.correct.mnn import merge_batches
from scverdict.correct.scmerge import MOST_CONTROLS, markers
from scverdict.engines.session import call
from scverdict.recipes import Recipe


def combat(observations: Observations, recipe: Recipe) -> Correction:
    return _correct("combat", observations, values=observations.values, batch=observations.batch)


def limma_bec(observations: Observations, recipe: Recipe) -> Correction:
    return _correct("limma_bec", observations, values=observations.values, batch=observations.batch)


def mnn(observations: Observations, recipe: Recipe) -> Correction:
    """`auto.merge` goes by name. To move the smaller set, mnnCorrect is given the native step's merges."""
    merges = None if recipe.batches_by_name else merge_batches(observations, recipe)[1]
    return _correct("mnn", observations, values=observations.values, batch=observations.batch, merges=merges)


def scmerge(observations: Observations, recipe: Recipe) -> Correction:
    """The genes to cluster on, which scMerge takes from its user, are those of the native step."""
    return _correct(
        "scmerge",
        observations,
        counts=observations.counts,
        values=observations.values,
        batch=observations.batch,
        stable_controls=recipe.scmerge_stable_controls,
        most_controls=MOST_CONTROLS,
        group=observations.group if recipe.corrections_see_groups else None,
        markers=markers(observations),
    )


def zinbwave(observations: Observations, recipe: Recipe) -> Correction:
    """The papers' recipes keep zinbwave's own search for θ, which can end far from the maximum."""
    batch = observations.batch if recipe.outputs_drop_batch else np.zeros_like(observations.batch)
    bounded = recipe.zinb_bounded_search
    return _correct("zinbwave", observations, counts=observations.counts, batch=batch, bounded=bounded)


def _correct(function: str, observations: Observations, **arguments: Any) -> Correction:
    matrices = call(function, observations.seed, **arguments)
    weights = np.asfortranarray(matrices["weights"]) if "weights" in matrices else None
    return Correction(np.asfortranarray(matrices["values"]), weights)
