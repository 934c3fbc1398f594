"""Where the unchanged genes sit.

Counts are relative, so every effect holds the same unknown shift. The peak of the genes' effects tells it
where most genes are unchanged. The counts per cell tell it roughly, whatever the genes do.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.mixed.effect import Effect

#: Sizes are natural logs, in an effect's `unit`. A zero with a larger standard error than this is none.
_MOST_DOUBT = 0.35
#: How far conditions differ in counts per cell: in all cell types alike, and in each one besides.
_DEPTH_SD, _OWN_DEPTH_SD = 0.2, 0.15
#: Among fewer genes than this, a peak may be any few that agree by chance.
_FEW_GENES = 20


@dataclass(frozen=True)
class Zero:
    value: float
    variance: float
    #: Of a peak: whether most genes lie apart from it.
    is_broad: bool = False

    def with_(self, other: "Zero") -> "Zero":
        share = self.variance / (self.variance + other.variance)
        return Zero(self.value + share * (other.value - self.value), share * other.variance)

    def agrees(self, other: "Zero") -> bool:
        """False if either is unknown."""
        return (self.value - other.value) ** 2 < 9 * (self.variance + other.variance)


def find_zeros(effects: Sequence[Effect], row: int) -> list[Zero | None]:
    """One row's zero in each cell type; None where the data hold none."""
    best = [_best_genes(effect, row) for effect in effects]
    peaks = [_peak(*genes) for genes in best]
    depths = [
        Zero(one.per_cell[row], one.per_cell_variance[row] + (_OWN_DEPTH_SD * one.unit[row]) ** 2)
        for one in effects
    ]
    # Cell types share their libraries, so each one's peak tells the others how the depth changed.
    precision, pull = np.zeros((2, len(effects)))
    for index, (effect, peak, depth) in enumerate(zip(effects, peaks, depths, strict=True)):
        if peak.agrees(Zero(depth.value, depth.variance + (_DEPTH_SD * effect.unit[row]) ** 2)):
            precision[index] = 1 / (peak.variance + depth.variance)
            pull[index] = precision[index] * (peak.value - depth.value)

    zeros: list[Zero | None] = []
    for index, (effect, peak, depth) in enumerate(zip(effects, peaks, depths, strict=True)):
        unit, (estimate, variance) = effect.unit[row], best[index]
        doubt = 1 / (precision.sum() - precision[index] + (_DEPTH_SD * unit) ** -2)
        expected = Zero(depth.value + doubt * (pull.sum() - pull[index]), depth.variance + doubt)
        limit = max((_MOST_DOUBT * unit) ** 2, float(np.median(variance)))
        zero: Zero | None = peak.with_(expected) if peak.is_broad and peak.agrees(expected) else peak
        if _has_second_peak(estimate, variance, peak, expected):
            # Two sharp peaks are a change of depth or a common response, and counts cannot say which.
            zero = expected if peak.variance > limit else None
        zeros.append(zero if zero is not None and zero.variance <= limit else None)
    return zeros


def reference_zero(effect: Effect, row: int, reference: Ints) -> Zero | None:
    """The weighted mean of the genes that the user takes as unchanged; None if none of them was fitted."""
    genes = np.isin(effect.gene_rows, reference)
    if not genes.any():
        return None
    estimate, precision = effect.estimate[row, genes], 1 / effect.covariance[row, row, genes]
    mean = precision @ estimate / precision.sum()
    scatter = precision @ (estimate - mean) ** 2 / max(len(estimate) - 1, 1)
    return Zero(mean, max(scatter, 1) / precision.sum())


def _best_genes(effect: Effect, row: int) -> tuple[Floats, Floats]:
    """Those that are measured well, since a gene of few counts would fit any zero."""
    variance = effect.covariance[row, row]
    good, few = np.quantile(variance, [0.2, min(_FEW_GENES / len(variance), 1)])
    genes = variance <= max(6 * good, few)
    # The floor keeps a few very precise genes from deciding alone.
    return effect.estimate[row, genes], np.maximum(variance[genes], np.quantile(variance[genes], 0.2))


def _peak(estimate: Floats, variance: Floats) -> Zero:
    """The mode, climbing from the median. Unlike a mean, it stays put when many genes move one way."""
    precision = 1 / variance
    widening = 2 + _FEW_GENES / len(estimate)
    mode = float(np.median(estimate))
    for _ in range(100):
        squared = (estimate - mode) ** 2 * precision / widening
        weight = precision * np.exp((squared.min() - squared) / 2)
        step = weight @ (estimate - mode) / weight.sum()
        mode += step
        if step**2 * precision.max() < 1e-6:
            break
    curvature = max(weight @ (1 - squared), 0.1 * weight.sum())
    noise = max(np.sum((weight * (estimate - mode)) ** 2) / curvature**2, 1 / weight.sum())
    doubt = _doubt(estimate - mode, variance)
    return Zero(mode, noise + doubt, is_broad=doubt > 0)


def _doubt(deviation: Floats, variance: Floats) -> float:
    """Where most genes move, the peak may be a response too, unless many lie evenly about it."""
    best = variance <= np.quantile(variance, min(max(0.25, _FEW_GENES / len(variance)), 1))
    deviation, variance = deviation[best], variance[best]
    # The variance to add for half of the genes to lie within their 90% intervals of the peak.
    breadth = max(float(np.median(deviation**2 / 1.645**2 - variance)), 0)
    return min(breadth, breadth * _FEW_GENES / len(deviation) + 4 * float(np.median(deviation)) ** 2)


def _has_second_peak(estimate: Floats, variance: Floats, peak: Zero, expected: Zero) -> bool:
    """Whether a good part of the genes sit apart, where the counts per cell would put the unchanged ones."""
    if Zero(peak.value, 0).agrees(expected):
        return False
    places = np.linspace(peak.value, expected.value, 3)[:, None]
    width = variance + expected.variance / 4
    top, valley, second = np.exp(-((estimate - places) ** 2) / (2 * width)).sum(axis=1)
    return bool(second > top / 5 and second > 2 * valley)
