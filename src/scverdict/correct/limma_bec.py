"""limma's removeBatchEffect (Ritchie et al. 2015), with no design."""

import numpy as np

from scverdict.core.observations import Observations
from scverdict.correct.batch_moments import batch_offsets, rescale
from scverdict.correct.correction import Correction
from scverdict.recipes import Recipe


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Move every batch, zeros included, to the unweighted mean of the batch means."""
    offsets = batch_offsets(observations.values, observations.batch)
    return Correction(rescale(observations.values, observations.batch, np.ones_like(offsets), -offsets))
