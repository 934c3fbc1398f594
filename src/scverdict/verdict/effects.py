"""What the study's real effects are likely to be, and spike-ins that resemble them."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats
from scverdict.de.mixed.mixture import mixture_weights
from scverdict.verdict.relabelling import shuffled_within

#: The share of genes that are spiked follows the study, within these bounds.
LEAST_SHARE, MOST_SHARE = 0.05, 0.3
#: In log2, across the range of the tested term. A smaller change is not worth calling a true one; and where
#: the study has too few changes of its own, the rest are about as large as the second figure.
_SMALLEST, _TYPICAL = 0.2, 1.0
_LARGEST = 5.0
#: In standard errors.
_VISIBLE = 2
_EXPRESSION_CLASSES = 10


@dataclass(frozen=True)
class Effects:
    """The posterior of each gene's effect, under a prior learned across genes: a spike at 0 and normals of
    growing width. The last three are components × genes."""

    estimate: Floats
    standard_error: Floats
    cumulative: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def learn(cls, estimate: Floats, standard_error: Floats) -> "Effects":
        widths = np.append(0.0, np.median(standard_error) * 2.0 ** np.arange(8))[:, None] ** 2
        total = widths + standard_error**2
        log_likelihood = -(np.log(total) + estimate**2 / total) / 2
        likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))
        # Effects too small to see fit the data as well as none, so the prior leans towards none.
        prior = mixture_weights(likelihood, np.append(10.0, np.full(len(widths) - 1, 0.1)))
        joint = np.cumsum(likelihood * prior[:, None], axis=0)
        return cls(
            estimate,
            standard_error,
            joint / joint[-1],
            estimate * widths / total,
            standard_error * np.sqrt(widths / total),
        )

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


def spike_ins(real: Floats, expression: Floats, span: float, rng: np.random.Generator) -> Floats:
    """`real` effects (natural log), dealt afresh among genes of like `expression`.

    `span` is the range of the tested term, which is 1 for two groups.
    """
    n_genes = len(real)
    rank = np.argsort(np.argsort(expression, kind="stable"))
    log2 = real[shuffled_within(rank * _EXPRESSION_CLASSES // n_genes, rng)] * span / np.log(2)
    log2[np.abs(log2) < max(_SMALLEST, np.quantile(np.abs(log2), 1 - MOST_SHARE))] = 0
    lacking = int(np.ceil(LEAST_SHARE * n_genes)) - np.count_nonzero(log2)
    if lacking > 0:
        added = rng.choice(np.flatnonzero(log2 == 0), lacking, replace=False)
        log2[added] = rng.choice([-1, 1], lacking) * _TYPICAL * rng.lognormal(0, 0.4, lacking)
    return np.clip(log2, -_LARGEST, _LARGEST) * np.log(2) / span
