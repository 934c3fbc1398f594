"""q-values that spend the false discovery rate on the genes, and the directions, where a change could show.

They are Benjamini and Hochberg's with weights (Genovese et al. 2006), and with Storey's estimate of the share
of unchanged genes. The model below only sets the weights: were it wrong, genes would be missed, and no more
would be false.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from scverdict.arrays import Floats
from scverdict.mixed.mixture import mixture_weights, normal_density
from scverdict.stats.fdr import benjamini_hochberg

#: The prior's components: how many times the predicted response a gene has, and its own variance about that.
_TIMES, _OWN = np.array(
    [(0, 0), (0, 1), (0, 4), (0, 16), (0, 64), (0.5, 0), (1, 0), (1, 1), (2, 0), (1, 8)]
).T[:, :, None]
_IMAGINED = np.array([10, *[1.0] * 9])
#: A gene's weight is its chance of a true score beyond this.
CLEAR_SCORE = 3.0
#: Unchanged genes are counted by a normal kernel, this wide and this far on the unexpected side of 0.
_WINDOW = 0.7
#: They are given this many more, and at least this share.
IMAGINED_UNCHANGED, LEAST_UNCHANGED = 30, 0.2


@dataclass(frozen=True)
class Expectation:
    """Components × genes: the prior of each gene's z-score, a mixture of normal laws."""

    weights: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def learned(cls, score: Floats, reach: Floats, predicted: Floats | float) -> "Expectation":
        mean = _TIMES * predicted * reach
        variance = 1 + _OWN * reach**2 + mean**2 / 4
        return cls(mixture_weights(normal_density(score - mean, variance), _IMAGINED), mean, variance)

    def shrunken(self, score: Floats) -> Floats:
        """The posterior mean of the score without its noise."""
        posterior = self.weights * normal_density(score - self.mean, self.variance)
        return score - (posterior * (score - self.mean) / self.variance).sum(axis=0) / posterior.sum(axis=0)

    def qvalues(self, pvalue: Floats, sign: Floats | None) -> Floats:
        """`sign` is None where an unchanged gene need not fall on either side alike."""
        mean, spread = self.mean[1:], np.sqrt(self.variance[1:])
        up, down = (self.weights[1:, 0] @ ndtr((side * mean - CLEAR_SCORE) / spread) for side in (1, -1))
        if sign is None:
            up = down = (up + down) / 2
        score = -ndtri(np.clip(pvalue, 1e-300, 1) / 2) * (1 if sign is None else sign)
        total = (up + down).sum()
        unchanged = up @ _near_zero(score) + down @ _near_zero(-score)
        unchanged += IMAGINED_UNCHANGED * (up @ up + down @ down) / total
        weight = (
            np.where(score > 0, up, down)
            * 2
            * len(pvalue)
            / np.clip(unchanged, LEAST_UNCHANGED * total, total)
        )
        return np.minimum(benjamini_hochberg(pvalue / weight), 1)


def _near_zero(score: Floats) -> Floats:
    """Its mean is 1 for standard normal scores, and less for any that lie further up."""
    total = 1 + _WINDOW**2
    exponent = _WINDOW**2 / total - (score / _WINDOW + 1) ** 2
    return np.exp(exponent / 2) * np.sqrt(total) / _WINDOW
