"""What the study's real effects are likely to be."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats

#: In standard errors.
_VISIBLE = 2
_N_WIDTHS = 8
_ROUNDS = 40


@dataclass(frozen=True)
class Posterior:
    """Of each gene's effect (natural log), under a prior learned across genes: a spike at 0 and normals of
    growing width. The last three are components × genes."""

    standard_error: Floats
    cumulative: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def learn(cls, estimate: Floats, standard_error: Floats, narrowest: float) -> "Posterior":
        widest = max(np.abs(estimate).max(), 8 * narrowest)
        widths = np.append(0.0, np.geomspace(narrowest, widest, _N_WIDTHS))[:, None] ** 2
        total = widths + standard_error**2
        log_likelihood = -(np.log(total) + estimate**2 / total) / 2
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))
        # Effects too small to see fit the data as well as none, so the prior leans towards none.
        prior = imagined = np.append(10.0, np.full(_N_WIDTHS, 0.1))
        for _ in range(_ROUNDS):
            prior = imagined + prior * (likelihood @ (1 / (prior @ likelihood)))
        joint = np.cumsum(likelihood * prior[:, None], axis=0)
        shrinkage = widths / total
        return cls(standard_error, joint / joint[-1], estimate * shrinkage, standard_error * shrinkage**0.5)

    def draw(self, rng: np.random.Generator) -> Floats:
        """One plausible set of true effects.

        Data less such a draw is distributed like noise. Taking out the estimates themselves, or even their
        posterior means, would also take out noise, and make valid tests look too bold.
        """
        genes = np.arange(self.mean.shape[1])
        component = (rng.random(len(genes)) > self.cumulative).sum(axis=0)
        return rng.normal(self.mean[component, genes], self.sd[component, genes])

    def draw_visible(self, rng: np.random.Generator) -> Floats:
        """A draw without the effects that are too small to see.

        The data cannot tell those from none. Planting them would hide false calls among true ones.
        """
        drawn = self.draw(rng)
        return np.where(np.abs(drawn) >= _VISIBLE * self.standard_error, drawn, 0)
