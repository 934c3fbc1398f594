"""The prior of a term's variance, learned across genes.

A gene's expected mean square is (floor + typical) × ν / χ²(ν). The typical variance is log-linear in its
traits. ν rises where the floor, which is known, makes up most of the mean square.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma

from scverdict.arrays import Floats

#: Before any gene is seen: the typical variance, ν, and the spread of their logarithms.
USUAL_VARIANCE, _USUAL_DF, _VARIANCE_SD, _DF_SD = 0.05, 3.0, 3.0, 1.0
_STEPS = 5


@dataclass(frozen=True)
class Prior:
    #: Of the log typical variance on the traits; then of log ν on 1 and the floor's share.
    coefficients: Floats

    @classmethod
    def vague(cls, n_traits: int) -> "Prior":
        return cls(np.array([np.log(USUAL_VARIANCE), *[0.0] * (n_traits - 1), np.log(_USUAL_DF), 0.0]))

    @property
    def df(self) -> float:
        """ν of a gene whose floor is nothing."""
        return float(np.exp(self.coefficients[-2]))

    def typical(self, traits: Floats) -> Floats:
        return np.exp(self.coefficients[:-2] @ traits)

    def of_genes(self, traits: Floats, floor: Floats) -> tuple[Floats, Floats]:
        """Each gene's typical variance and ν."""
        typical = self.typical(traits)
        return typical, np.exp(self.coefficients[-2] + self.coefficients[-1] * floor / (floor + typical))

    def updated(self, traits: Floats, observed: Floats, floor: Floats, df: Floats) -> "Prior":
        """Some steps towards the mode of the marginal likelihood, under which `observed` is a scaled F."""
        prior, centre = self, self.vague(len(traits)).coefficients
        penalty = np.array([_VARIANCE_SD, *[1.0] * (len(traits) - 1), _DF_SD, _DF_SD / 2]) ** -2
        for _ in range(_STEPS):
            typical, prior_df = prior.of_genes(traits, floor)
            scale, total = floor + typical, df + prior_df
            kept = prior_df * scale / (prior_df * scale + df * np.maximum(observed, 0))
            by_scale = (prior_df - total * kept) / 2
            by_df = by_scale + prior_df / 2 * (digamma(total / 2) - digamma(prior_df / 2) + np.log(kept))
            scores = np.vstack([traits * (by_scale * typical / scale), by_df, by_df * floor / scale])
            gradient = scores.sum(axis=1) - penalty * (prior.coefficients - centre)
            step = np.linalg.solve(scores @ scores.T + np.diag(penalty + 1), gradient)
            prior = Prior(prior.coefficients + step / max(np.abs(step).max(), 1))
        return prior
