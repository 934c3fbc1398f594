"""Where the unchanged genes sit."""

import numpy as np

from scverdict.arrays import Floats

#: The kernels' variance doubles at this many genes.
_FEW_GENES = 20


def find_mode(effect: Floats, variance: Floats) -> tuple[float, float]:
    """The peak of the genes' effects, which stays put when many genes move one way, and its variance.

    Each gene is a normal kernel as wide as its standard error. The climb starts from the median, which lies
    among the unchanged genes as long as they are the majority.
    """
    # The floor keeps a few very precise genes from deciding the peak alone.
    precision = 1 / np.maximum(variance, np.quantile(variance, 0.2))
    # Among few genes, narrow kernels would find a peak in any two that agree by chance.
    widening = 1 + _FEW_GENES / len(effect)
    mode = float(np.median(effect[variance <= np.quantile(variance, 0.7)]))
    for _ in range(200):
        squared = (effect - mode) ** 2 * precision / widening
        weight = precision * np.exp((squared.min() - squared) / 2)
        step = weight @ (effect - mode) / weight.sum()
        mode += step
        if step**2 * precision.max() < 1e-8:
            break
    # The sandwich variance. With few genes it can come out near 0, so it's never taken to be less than
    # that of the genes near the peak, averaged.
    curvature = max(weight @ (1 - squared), 0.1 * weight.sum())
    sandwich = np.sum((weight * (effect - mode)) ** 2) / curvature**2
    return mode, float(max(sandwich, 1 / weight.sum()))
