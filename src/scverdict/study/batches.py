"""How batches lie across samples. `batches` is a table of cells per sample and batch."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.model import independent_columns
from scverdict.study.samples import Samples

#: How far beyond sampling noise the samples' mixes of batches must differ to be adjusted for.
_BEYOND_NOISE = 1.5
_LEAST_LEFT = 0.02
_MOST_ROWS_SHOWN = 12


def is_one_batch_each(batches: pd.DataFrame) -> bool:
    return np.count_nonzero(batches) == len(batches)


def separable(batches: pd.DataFrame, structure: Floats, tested: Floats) -> bool:
    """Whether the tested term varies within batches."""
    sample, batch = np.nonzero(batches.to_numpy())
    return independent_columns(batch, np.column_stack([structure, tested])[sample])[-1]


def nearly_confounded(terms: Floats, structure: Floats, tested: Floats) -> bool:
    """Whether the batch `terms` leave so little of the tested one that its effect would be all noise."""

    def left_by(others: Floats) -> float:
        basis = np.column_stack([np.ones(len(tested)), others])
        return float(((tested - basis @ np.linalg.lstsq(basis, tested)[0]) ** 2).sum())

    return left_by(np.hstack([structure, terms])) < _LEAST_LEFT * left_by(structure)


def batch_terms(batches: pd.DataFrame) -> Floats:
    """Samples × terms that span the batch effect.

    Where samples are spread over batches, the terms are the directions in which their mixes differ by more
    than chance: donors pooled evenly into every lane need none.
    """
    cells = batches.to_numpy()
    if is_one_batch_each(batches):
        batch = pd.factorize(cells.argmax(axis=1))[0]
        return np.eye(batch.max() + 1)[batch][:, 1:]
    size = cells.sum(axis=1)
    shares = cells / size[:, None]
    directions, spread, _ = np.linalg.svd(shares - shares.mean(axis=0), full_matrices=False)
    noise = np.sqrt(((1 - (shares**2).sum(axis=1)) / size).sum())
    return np.asarray(directions[:, spread > _BEYOND_NOISE * noise] * np.sqrt(len(size)))


def sharing_batches(batches: pd.DataFrame, group: Ints) -> Ints:
    """A code per sample, shared by the samples of one group that a chain of batches links."""
    from scipy.sparse.csgraph import connected_components

    sample, batch = np.nonzero(batches.to_numpy())
    holds = csr_array((np.ones(len(sample)), (sample, batch * (group.max() + 1) + group[sample])))
    return np.asarray(connected_components(holds @ holds.T, directed=False)[1])


def confounding_message(samples: Samples, finding: str) -> str:
    assert samples.batches is not None
    table = samples.batches.groupby(samples.table["condition"].to_numpy()).sum().T
    shown = table[table.any(axis=1)].to_string(max_rows=_MOST_ROWS_SHOWN, max_cols=_MOST_ROWS_SHOWN)
    return (
        f"{finding}, so their effects cannot be separated. Add batches that hold both conditions, or leave "
        f"out --batch if you accept that the batch effect will be read as the condition's. "
        f"Cells per batch:\n{shown}"
    )
