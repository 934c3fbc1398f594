"""How far a batch correction turns the fold changes of changed genes (Nguyen 2023)."""

import numpy as np
from scipy.sparse import csc_array, issparse

from scverdict.arrays import Flags, Floats, Ints, Matrix
from scverdict.recipes import Recipe


def _columns(values: Matrix, genes: Flags) -> Floats:
    chosen = values[:, genes]
    return np.asarray(chosen.toarray() if issparse(chosen) else chosen, dtype=float)  # type: ignore[union-attr]


def nonzero_log2fc(values: Matrix, group: Ints, genes: Flags) -> Floats:
    """The groups' difference in mean log2(1 + 10⁴ value / cell total), over the cells with a value."""
    total = np.maximum(values @ np.ones(values.shape[1], values.dtype), 1e-300)
    logs = np.log2(1 + 1e4 * np.maximum(_columns(values, genes), 0) / total[:, None])
    means = [logs[group == side].sum(0) / np.maximum((logs[group == side] > 0).sum(0), 1) for side in (0, 1)]
    return np.asarray(means[1] - means[0])


def pooled_log_fc(values: Matrix, group: Ints, genes: Flags) -> Floats:
    """The groups' difference in ln(mean exp(value)), over all cells."""
    chosen = _columns(values, genes)
    means = [np.logaddexp.reduce(chosen[group == side]) - np.log((group == side).sum()) for side in (0, 1)]
    return np.asarray(means[1] - means[0])


def angular_distortion(before: Floats, after: Floats) -> float:
    """The mean cosine distance of the points (before, after) from the diagonal: 0 if all are unchanged."""
    length = np.sqrt(2 * (before**2 + after**2))
    seen = length > 0
    return (
        float(np.mean(1 - (np.sign(before) * (before + after))[seen] / length[seen]))
        if seen.any()
        else np.nan
    )


def correction_distortion(
    counts: csc_array, corrected: Matrix, group: Ints, genes: Flags, name: str, recipe: Recipe
) -> float:
    """As the authors' code, which measures the two sides alike only for RISC and scVI's unlogged shares.

    For the others, values that were only log-normalised also score above 0.
    """
    alike = name == "RISC" or (name == "scVI" and not recipe.outputs_drop_batch)
    after = nonzero_log2fc if alike else pooled_log_fc
    return angular_distortion(nonzero_log2fc(counts, group, genes), after(corrected, group, genes))
