"""Priors learned across genes, as mixtures of fixed components."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.kernel import kernel

_ROUNDS = 50


def mixture_weights(likelihood: Floats, prior_genes: Floats) -> Floats:
    """The weights that best explain `likelihood` (components × genes), given each some imagined genes."""
    weights = prior_genes / prior_genes.sum()
    _maximise(np.ascontiguousarray(likelihood + 1e-100), prior_genes, weights)
    return weights


@kernel(fastmath={"reassoc"})
def _maximise(likelihood: Floats, prior_genes: Floats, weights: Floats) -> None:
    """EM with momentum, since plain EM crawls where components overlap."""
    n_components, n_genes = likelihood.shape
    inverse, momentum = np.empty(n_genes), np.zeros(n_components)
    total = float(n_genes)
    for j in range(n_components):
        total += prior_genes[j]
    for done in range(_ROUNDS):
        inverse[:] = 0.0
        for j in range(n_components):
            for g in range(n_genes):
                inverse[g] += weights[j] * likelihood[j, g]
        for g in range(n_genes):
            inverse[g] = 1 / inverse[g]
        carried = 0.8 if 3 <= done < _ROUNDS - 3 else 0.0
        mass = 0.0
        for j in range(n_components):
            support = 0.0
            for g in range(n_genes):
                support += likelihood[j, g] * inverse[g]
            step = np.log((support + prior_genes[j] / weights[j]) / total)
            momentum[j] = step + carried * momentum[j]
            weights[j] *= np.exp(momentum[j])
            mass += weights[j]
        for j in range(n_components):
            weights[j] /= mass
