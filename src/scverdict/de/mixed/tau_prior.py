"""The prior of τ, a gene's variance between samples: a mixture of smooth components on a grid."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.de.mixed.mixture import mixture_weights

#: The vague prior is flat in log τ up to the first of these, and falls as 1 / τ² from there to the second.
_USUAL_TAU, _LARGEST_TAU = 0.5, 25.0
#: In imagined genes: the pull of the overall prior towards a vague one, and of a stratum's towards the overall.
_VAGUE_GENES, _OVERALL_GENES = 3.0, 10.0
_GENES_PER_STRATUM = 400


@dataclass(frozen=True)
class TauGrid:
    #: Rising from 0.
    tau: Floats
    #: Components × values of τ. The first is all at 0, for genes in which the samples agree.
    components: Floats
    #: Per component: what the prior is before any gene is seen.
    imagined_genes: Floats

    @classmethod
    def of(cls, sampling_variance: Floats, step: float, component_df: float) -> "TauGrid":
        """The other components are scaled inverse χ², so the prior's upper tail is never light."""
        # A τ far below every sampling variance can't be told from 0.
        lowest = np.log(np.clip(sampling_variance.min() / 4, 1e-5, 2e-3))
        log_tau = np.arange(np.log(_LARGEST_TAU), lowest - step, -step)[::-1]
        spacing = max(step, np.sqrt(2 / component_df), 0.5)
        centres = np.arange(log_tau[-1], log_tau[0], -spacing)
        distance = log_tau - centres[:, None]
        bumps = np.exp(np.maximum(-component_df / 2 * (distance + np.exp(-distance) - 1), -100))
        components = np.zeros((len(bumps) + 1, len(log_tau) + 1))
        components[0, 0] = 1
        components[1:, 1:] = bumps / bumps.sum(axis=1, keepdims=True)
        vague = np.append(1.0, 1 / (1 + (np.exp(centres) / _USUAL_TAU) ** 2))
        return cls(np.append(0.0, np.exp(log_tau)), components, _VAGUE_GENES * vague / vague.sum())

    def overall_prior(self, likelihood: Floats) -> Floats:
        """Per value of τ, from values × genes."""
        return mixture_weights(self.components @ likelihood, self.imagined_genes) @ self.components

    def priors(self, likelihood: Floats, strata: Ints) -> Floats:
        """Values of τ × genes: the prior of each gene's stratum."""
        by_component = self.components @ likelihood
        weights = [mixture_weights(by_component, self.imagined_genes)]
        if strata.any():
            members = (strata == stratum for stratum in range(strata.max() + 1))
            weights = [
                mixture_weights(by_component[:, genes], _OVERALL_GENES * weights[0]) for genes in members
            ]
        return (np.array(weights) @ self.components).T[:, strata]


def gene_strata(abundance: Floats, dispersion: Floats) -> Ints:
    """Groups of genes that share a prior: by abundance, and within that by dispersion between cells."""
    wanted = len(abundance) // _GENES_PER_STRATUM
    n_inner = int(np.clip(wanted // 2, 1, 3))
    outer = _quantile_bins(abundance, int(np.clip(wanted // n_inner, 1, 5)))
    strata = outer * n_inner
    for code in np.unique(outer):
        strata[outer == code] += _quantile_bins(dispersion[outer == code], n_inner)
    return np.unique(strata, return_inverse=True)[1]


def _quantile_bins(values: Floats, n_bins: int) -> Ints:
    """Genes that are equal but for rounding share a bin."""
    return np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins) * (1 + 1e-9), values)
