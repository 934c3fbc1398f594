"""A random order of the cells that does not depend on the order in which they came."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Ints
from scverdict.core.observations import Observations


def shuffled_cells(observations: Observations) -> Ints:
    """Every cell once, sorted by a seeded hash of its counts and batch.

    A method that works through the cells in this order rounds and samples alike for any input order, and
    the first cells of any subset are a random sample of it.
    """
    rng = np.random.default_rng(observations.seed)
    counts, batch = observations.counts, observations.batch
    projection = counts @ rng.uniform(1, 1000, counts.shape[1]) + rng.random(batch.max() + 1)[batch]
    return np.argsort(projection % 1, kind="stable")


def shuffled_batches(observations: Observations) -> list[Ints]:
    """The cells of each batch, in the order of `shuffled_cells`."""
    cells = shuffled_cells(observations)
    batch = observations.batch[cells]
    return np.split(cells[np.argsort(batch, kind="stable")], np.cumsum(np.bincount(batch))[:-1])


def in_order(matrix: csc_array, cells: Ints) -> csc_array:
    """`matrix[cells]`, with each gene's entries in the new order too, so that sums over them follow it."""
    return matrix.tocsr()[cells].tocsc()
