"""How far an effect's variance can be trusted: its posterior, as the scale and df of Student's t.

The prior of the variance between samples is learned across genes, as a mixture of inverse χ² laws. Their
tails are heavy, since any quiet gene may be one that varies greatly and happened not to in these donors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from scverdict.arrays import Floats
from scverdict.mixed.mixture import mixture_weights

#: The components' least df. They have more only where the genes' variances are alike by this margin.
LEAST_DF, DF_MARGIN = 3.0, 10.0
#: Their log scales about a gene's typical variance. With more df, all but the outer two draw together.
_CENTRES = np.arange(-3.0, 4.0)
_IMAGINED = 5 * np.exp(-np.abs(_CENTRES)) / np.exp(-np.abs(_CENTRES)).sum()
#: The typical variance is lost in the floor of a weak gene, so this much of the floor is added to it.
FLOOR_SHARE = 0.3
#: The weights are learned apart where the floor is all, half and none of the mean square.
N_STRATA = 3
#: The t has the posterior's tails at two sizes: where an interval ends, and where a lone gene is called.
_NEAR, _FAR = 2.0, 5.0
#: Real donors are not normal: they fall into kinds, which now and then line up with a condition. The error
#: that this leaves in a t-test's tail falls as one over the donors, and is allowed for as a t of this many df
#: each.
DF_PER_DONOR = 12.0


@dataclass(frozen=True)
class Evidence:
    """Per gene, in units of one effect's fitted variance, which is `sampling` + between.

    (`observed` + `floor`) is distributed as (between + `floor`) × χ²(`df`) / `df`.
    """

    sampling: Floats
    observed: Floats
    floor: Floats
    df: Floats
    #: What between would be, were the gene's variances typical of genes like it.
    typical: Floats
    #: How alike the genes' variances are, as the df of one inverse χ².
    prior_df: float
    #: One over the effective number of donors that are compared with each other; 0 if each is with itself.
    per_donor: float

    @property
    def clarity(self) -> Floats:
        """From 0 to 1: how well a typical variance would show above the floor."""
        return self.typical / (self.typical + self.floor)


@dataclass(frozen=True)
class Moderation:
    evidence: Evidence
    #: The t's squared scale, in the evidence's units.
    scale: Floats
    df: Floats
    #: The share of the variance that lies between samples, and so may recur in other cell types.
    between: Floats
    #: By how much, on the log scale, the gene varies more than genes like it.
    excess: Floats


def moderated(evidence: Evidence, excess: Floats | float = 0.0) -> Moderation:
    """`excess` is what is expected of each gene from elsewhere."""
    floor, df = evidence.floor, evidence.df
    shape = np.where(np.abs(_CENTRES) < 3, np.clip(evidence.prior_df - DF_MARGIN, LEAST_DF, 40), LEAST_DF)
    grid = np.arange(-4, 7.01, min(0.5, 2 / np.sqrt(np.median(df) + shape.max())))[:, None]
    unlikeness = LEAST_DF / shape.max()
    between = (
        (evidence.typical + unlikeness * FLOOR_SHARE * floor) * np.exp(unlikeness * excess) * np.exp(grid)
    )
    expected = between + floor
    log_likelihood = -df / 2 * (np.log(expected) + (evidence.observed + floor) / expected)
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))

    below = _CENTRES * LEAST_DF / shape - grid
    components = np.exp(shape / 2 * (below - np.expm1(below))) + 1e-100
    components /= components.sum(axis=0)
    place = (N_STRATA - 1) * evidence.clarity
    membership = np.maximum(1 - np.abs(place - np.arange(N_STRATA)[:, None]), 0)
    posterior = likelihood * (components @ mixture_weights(components.T @ likelihood, _IMAGINED, membership))
    posterior /= posterior.sum(axis=0)

    variance = evidence.sampling + between
    central = 1 / (posterior / variance).sum(axis=0)
    near, far = (
        ndtri((posterior * ndtr(-size * np.sqrt(central / variance))).sum(axis=0)) ** 2
        for size in (_NEAR, _FAR)
    )
    scale, t_df = _matching_t(near, far)
    t_df = 1 / (1 / t_df + evidence.per_donor / DF_PER_DONOR)
    level = grid[:, 0] @ posterior
    usual = (membership @ level / (membership.sum(axis=1) + 1e-9)) @ membership
    return Moderation(evidence, central * scale, t_df, 1 - evidence.sampling / central, level - usual)


def _matching_t(near: Floats, far: Floats) -> tuple[Floats, Floats]:
    """The squared scale and df of the t whose tails beyond `_NEAR` and `_FAR` have these squared z-scores.

    It solves Wallace's z² = (df - ½) ln(1 + t² / df) for x = 1 / (df - ½), by Newton's method.
    """
    ratio = 2 * np.log(_FAR / _NEAR)
    x = np.maximum(2 * (ratio - np.log(far / near)) / (far - near), 1e-6)
    for _ in range(3):
        low, high = np.expm1(near * x), np.expm1(far * x)
        slope = far * (1 + 1 / high) - near * (1 + 1 / low)
        x = np.maximum(x - (np.log(high / low) - ratio) / slope, 1e-6)
    df = 1 / x + 0.5
    return _NEAR**2 / (df * np.expm1(near * x)), df
