"""How batches lie across samples. A `spread` is samples × batches: the number of cells."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.span import Span

#: A few of a sample's cells in another batch, as against its main one, say nothing of that batch's effect.
_STRAY_SHARE = 0.05
#: How far beyond sampling noise the samples' mixes of batches must differ to be adjusted for.
_BEYOND_NOISE = 1.5
_LEAST_LEFT = 0.02
_MOST_ROWS_SHOWN = 12


def without_strays(spread: Floats) -> Floats:
    return np.where(spread < _STRAY_SHARE * spread.max(axis=1, keepdims=True), 0, spread)


def is_one_batch_each(spread: Floats) -> bool:
    return bool(np.count_nonzero(spread) == len(spread))


def batch_terms(spread: Floats) -> Floats:
    """Samples × terms that span the batch effect.

    Where samples are spread over batches, the terms are the directions in which their mixes differ by more
    than chance: donors pooled evenly into every lane need none.
    """
    if is_one_batch_each(spread):
        batch = pd.factorize(spread.argmax(axis=1))[0]
        return np.eye(batch.max() + 1)[batch][:, 1:]
    size = spread.sum(axis=1)
    shares = spread / size[:, None]
    directions, lengths, _ = np.linalg.svd(shares - shares.mean(axis=0), full_matrices=False)
    noise = np.sqrt(((1 - (shares**2).sum(axis=1)) / size).sum())
    return np.asarray(directions[:, lengths > _BEYOND_NOISE * noise] * np.sqrt(len(size)))


def leaves_too_little(alone: Floats, adjusted: Floats | None) -> bool:
    """From the rows' influence without and with the batch: whether the adjusted effect would be all noise."""
    return adjusted is None or bool((alone**2).sum() < _LEAST_LEFT * (adjusted**2).sum())


class Confounding:
    """Which hypotheses on some columns cannot be answered within batches."""

    def __init__(self, spread: Floats, columns: Floats) -> None:
        self.spread = spread
        sample, batch = np.nonzero(spread)
        self._alone, self._within = Span(columns), Span(columns[sample], batch)
        self._adjusted = (
            self._within if is_one_batch_each(spread) else Span(np.hstack([columns, batch_terms(spread)]))
        )

    def finding(self, weights: Floats) -> str | None:
        if (alone := self._alone.influence(weights)) is None:
            return None
        if not self._within.estimable(weights):
            return "are confounded"
        return (
            "are nearly confounded" if leaves_too_little(alone, self._adjusted.influence(weights)) else None
        )


def sharing_batches(spread: Floats, group: Ints) -> Ints:
    """A code per sample, shared by the samples of one group that a chain of batches links."""
    from scipy.sparse.csgraph import connected_components

    sample, batch = np.nonzero(spread)
    holds = csr_array((np.ones(len(sample)), (sample, batch * (group.max() + 1) + group[sample])))
    return np.asarray(connected_components(holds @ holds.T, directed=False)[1])


def confounding_message(spread: Floats, names: pd.Index, condition: pd.Series, finding: str) -> str:
    table = pd.DataFrame(spread.astype(int), columns=names).groupby(condition.to_numpy()).sum().T
    shown = (
        table[table.any(axis=1)].sort_index().to_string(max_rows=_MOST_ROWS_SHOWN, max_cols=_MOST_ROWS_SHOWN)
    )
    return (
        f"{finding}, so their effects cannot be separated. Add batches that hold both conditions, or leave "
        f"out the batch if you accept that its effect will be read as the condition's. "
        f"Cells per batch:\n{shown}"
    )
