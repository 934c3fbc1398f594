"""The prior of τ, a gene's variance between samples: a mixture of smooth components on a grid."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from scverdict.arrays import Floats, Ints
from scverdict.de.mixed.mixture import mixture_weights

#: The vague prior is flat in log τ up to the first of these, and falls as 1 / τ² from there to the second.
_USUAL_TAU, _LARGEST_TAU = 0.5, 25.0
#: The vague prior weighs as much as this many genes.
_VAGUE_GENES = 1.5
#: For the regression on the genes' traits: the genes that it needs, the farthest that it moves log τ, and
#: the precision of its coefficients' prior.
_LEAST_GENES, _FARTHEST_MOVE, _RIDGE = 100, 3.0, 4.0
_ROUNDS, _STEPS = 2, 3
#: The log-likelihood that a learned prior gains by chance: about one for each trait.
_COST_OF_LEARNING = 3.0
#: Below about this many genes, the prior odds turn against the samples agreeing.
_FEW_GENES = 500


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

    def priors(self, likelihood: Floats, traits: Floats) -> Floats:
        """Values of τ × genes: one shape for all, moved along log τ by a regression on traits × genes.

        The shape and the regression are fitted in turn, both by marginal likelihood.
        """
        n_values, n_genes = likelihood.shape
        if n_genes < _LEAST_GENES:
            return self.overall_prior(likelihood)[:, None]
        step = np.log(self.tau[2] / self.tau[1])
        reach = round(_FARTHEST_MOVE / step)
        # Moves × values: where each value of τ lands. 0 stays.
        lands = np.clip(np.arange(n_values) + np.arange(-reach, reach + 1)[:, None], 1, n_values - 1)
        lands[:, 0] = 0
        centred = traits - traits.mean(axis=1, keepdims=True)
        terms = np.clip(centred / (centred.std(axis=1, keepdims=True) + 1e-6), -3, 3) / step
        coefficients, genes = np.zeros(len(terms)), np.arange(n_genes)

        def move() -> tuple[Ints, Floats]:
            exact = np.clip(reach + coefficients @ terms, 0, 2 * reach - 1e-9)
            return exact.astype(int), exact % 1

        shape = self.overall_prior(likelihood)
        for _ in range(_ROUNDS):
            evidence = np.log(_moved(shape, lands) @ likelihood)
            slope = np.gradient(evidence, axis=0)
            for _ in range(_STEPS):
                below, part = move()
                scores = terms * ((1 - part) * slope[below, genes] + part * slope[below + 1, genes])
                information = scores @ scores.T + _RIDGE * np.eye(len(terms))
                coefficients += np.linalg.solve(information, scores.sum(axis=1) - _RIDGE * coefficients)
            below, part = move()
            lower, upper = (likelihood[lands[rows].T, genes] for rows in (below, below + 1))
            shape = self.overall_prior((1 - part) * lower + part * upper)
        moved = _moved(shape, lands).T
        return (1 - part) * moved[:, below] + part * moved[:, below + 1]

    def or_none(self, prior: Floats, likelihood: Floats) -> Floats:
        """`prior` averaged with one in which hardly any gene varies, by how well each explains the genes.

        A learned prior spreads over all the values of τ that are too small to rule out, and that costs power
        where the samples simply agree. Few genes can't show that they do.
        """
        n_genes = likelihood.shape[1]
        none = self.imagined_genes @ self.components
        none[0] += n_genes
        none /= none.sum()
        advantage = np.log((prior * likelihood).sum(axis=0) / (none @ likelihood)).sum() - _COST_OF_LEARNING
        weight = expit(-advantage - _FEW_GENES / n_genes)
        return weight * none[:, None] + (1 - weight) * prior


def _moved(shape: Floats, lands: Ints) -> Floats:
    return np.array([np.bincount(row, shape, len(shape)) for row in lands]) + 1e-100
