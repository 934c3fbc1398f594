"""Scanorama (Hie et al. 2019), through its makers' package."""

from contextlib import redirect_stderr
from io import StringIO

import numpy as np
from scipy.sparse import csr_matrix

from scverdict.arrays import Ints
from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.correct.isolation import isolated
from scverdict.recipes import Recipe

_NEIGHBOURS = 20


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Scale cells to unit length, and move each batch along its mutual nearest neighbours in the others.

    All settings are the package's defaults but one: neighbours are exact, since its approximate ones change
    with the number of cores. Values stay on the unit-length scale and can be negative.
    """
    values = csr_matrix(observations.values)
    size = np.bincount(observations.batch)
    neighbours = min(_NEIGHBOURS, np.sort(size)[-2])
    members = [np.flatnonzero(observations.batch == code) for code in _order(size, neighbours)]
    with isolated(observations.seed):
        merged = _merge([values[cells] for cells in members], neighbours, observations.seed)
    corrected = np.empty(values.shape, order="F")
    for cells, batch in zip(members, merged, strict=True):
        corrected[cells] = batch.toarray()
    # A batch that moves fills in its zeros. One batch always stays, as the reference.
    unmoved = sum(batch.nnz == values[cells].nnz for cells, batch in zip(members, merged, strict=True))
    if unmoved > 1 and values.nnz < np.prod(values.shape):
        note = (
            f"Scanorama found too few matching cells to join all batches, and left {unmoved} where they were"
        )
        return Correction(corrected, notes=(note,))
    return Correction(corrected)


def _order(size: Ints, neighbours: int) -> list[int]:
    """Neighbours are sought in all earlier and in all later batches, so small ones can't stand at an end."""
    large, small = np.flatnonzero(size >= neighbours), np.flatnonzero(size < neighbours)
    return [*large[:-1], *small, large[-1]]


def _merge(batches: list[csr_matrix], neighbours: int, seed: int) -> list[csr_matrix]:
    import scanorama

    # Scanorama sorts genes by name, so their positions serve as names.
    genes = [np.arange(batches[0].shape[1])] * len(batches)
    with redirect_stderr(StringIO()) as complaints:
        merged: list[csr_matrix]
        merged, _ = scanorama.correct(batches, genes, approx=False, knn=neighbours, verbose=0, seed=seed)
    # It goes on after running out of memory, with that batch uncorrected.
    if "Out of memory" in complaints.getvalue():
        raise MemoryError("Scanorama ran out of memory")
    return merged
