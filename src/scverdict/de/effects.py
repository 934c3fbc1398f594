"""Effects that several tests report, and the names of their scales."""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.observations import Observations
from scverdict.core.sums import sum_by_group
from scverdict.stats.linear import over_genes
from scverdict.stats.normalise import LOG2


def two_groups(observations: Observations) -> tuple[Ints, Floats]:
    """Each cell's group, and the number of cells in the reference and in the target."""
    assert observations.group is not None
    return observations.group.astype(np.int32, copy=False), np.bincount(observations.group, minlength=2) * 1.0


def difference_scale(observations: Observations, log2: bool) -> str:
    """The scale of a difference in mean log values. Zeros damp it, so only sums give fold changes."""
    if observations.corrected is not None:
        return "corrected_difference"
    if not log2:
        return "mean_ln_difference"
    return "log2fc" if observations.unit == "sums" else "mean_log2_difference"


def fold_change(reference: Floats, target: Floats) -> tuple[Floats, str]:
    """Seurat's effect, from the groups' mean normalised counts."""
    return np.log2((1 + target) / (1 + reference)), "log2fc"


def seurat_effect(observations: Observations) -> tuple[Floats, str]:
    """log2 of the ratio of the groups' mean eˣ."""
    group, sizes = two_groups(observations)
    corrected = observations.corrected
    if corrected is None:
        factor = np.ones(len(group)) if observations.scale is None else observations.scale.factor
        return fold_change(*sum_by_group(observations.counts, group, 2, factor / sizes[group]))
    averaging = np.eye(2)[group] / sizes

    def log_ratio(genes: slice) -> list[Floats]:
        values = corrected[:, genes]
        if isinstance(values, csc_array):
            means = 1 + values.astype(float).expm1().T @ averaging
            return [np.log(means[:, 1] / means[:, 0])]
        return [np.array([_log_mean_exp(x[group == 1]) - _log_mean_exp(x[group == 0]) for x in values.T])]

    return over_genes(log_ratio, corrected.shape[1])[0] * LOG2, "corrected_log2_ratio"


def _log_mean_exp(values: Floats) -> float:
    largest = float(values.max())
    return largest + np.log(np.exp(np.subtract(values, largest, dtype=float)).mean())
