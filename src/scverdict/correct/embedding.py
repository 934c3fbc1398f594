"""Principal components of a dense cells × genes matrix."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.stats.neighbours import squared_lengths
from scverdict.stats.svd import truncated_svd


def standardised(values: Floats) -> Floats:
    """Each column with mean 0 and SD 1; a constant column becomes 0."""
    centred = values - values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    spread = np.sqrt(squared_lengths(centred.T) / max(len(values) - 1, 1))
    centred /= np.where(spread > 0, spread, 1)
    return centred


def principal_components(centred: Floats, rank: int, seed: int) -> Floats:
    left, values, _ = truncated_svd(centred, rank, seed)
    return left * values
