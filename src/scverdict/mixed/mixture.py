"""The weights of a mixture whose components are fixed."""

import numpy as np

from scverdict.arrays import Floats

_STEPS = 30


def mixture_weights(likelihood: Floats, imagined: Floats, membership: Floats | None = None) -> Floats:
    """Components × genes: each gene's prior, by EM from components × genes of `likelihood`.

    Each component starts with `imagined` genes. Where `membership` (strata × genes) shares the genes out,
    each stratum has weights of its own; without it, the result has one column.
    """
    strata = np.ones((1, 1)) if membership is None else membership
    weights = np.tile(imagined[:, None] / imagined.sum(), len(strata))
    for _ in range(_STEPS):
        total = ((weights.T @ likelihood) * strata).sum(axis=0)
        weights = weights * (likelihood @ (strata / total).T) + imagined[:, None]
        weights /= weights.sum(axis=0)
    return weights @ strata


def normal_density(deviation: Floats, variance: Floats) -> Floats:
    """Components × genes, up to a factor for each gene."""
    exponent = deviation**2 / (2 * variance)
    return np.exp(exponent.min(axis=0) - exponent) / np.sqrt(variance)
