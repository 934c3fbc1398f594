"""Scanorama (Hie et al. 2019), through its makers' package."""

from contextlib import redirect_stderr
from io import StringIO
from typing import Literal
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_matrix

from scverdict.correct.correction import Correction
from scverdict.correct.isolation import isolated
from scverdict.recipes import Recipe
from scverdict.study.observations import Observations


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Scale cells to unit length, and move each batch along its mutual nearest neighbours in the others.

    All settings are the package's defaults, under every recipe. Values stay on the unit-length scale and
    can be negative.
    """
    values = csr_matrix(observations.values)
    members = [np.flatnonzero(observations.batch == code) for code in np.unique(observations.batch)]
    with isolated(observations.seed):
        merged = _merge([values[cells] for cells in members], observations.seed)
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


def _merge(batches: list[csr_matrix], seed: int) -> list[csr_matrix]:
    import scanorama
    from annoy import AnnoyIndex

    class SerialIndex(AnnoyIndex):
        """Annoy builds on every core by default, and its trees then depend on how many there are."""

        def build(self, n_trees: int, n_jobs: int = 1) -> Literal[True]:
            return super().build(n_trees, n_jobs)

    # Scanorama sorts genes by name, so their positions serve as names.
    genes = [np.arange(batches[0].shape[1])] * len(batches)
    with patch("scanorama.scanorama.AnnoyIndex", SerialIndex), redirect_stderr(StringIO()) as complaints:
        merged: list[csr_matrix] = scanorama.correct(batches, genes, verbose=0, seed=seed)[0]
    # It goes on after running out of memory, with that batch uncorrected.
    if "Out of memory" in complaints.getvalue():
        raise MemoryError("Scanorama ran out of memory")
    return merged
