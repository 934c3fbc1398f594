"""How far an effect's variance can be trusted: its posterior, as the scale and df of Student's t.

The prior of the variance between samples is learned across genes, as a mixture of inverse χ² laws. Their
tails are heavy, since any quiet gene may be one that varies greatly and happened not to in these donors.
"""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats
from scverdict.mixed.mixture import mixture_weights

#: The components' degrees of freedom, and their log scales about a gene's typical variance.
COMPONENT_DF = 3.0
_CENTRES = np.arange(-3.0, 4.0)
_IMAGINED = 5 * np.exp(-np.abs(_CENTRES)) / np.exp(-np.abs(_CENTRES)).sum()
#: The typical variance is lost in the floor of a weak gene, so this much of the floor is added to it.
FLOOR_SHARE = 0.3
#: The weights are learned apart where the floor is all, half and none of the mean square.
N_STRATA = 3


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


def moderated(evidence: Evidence) -> tuple[Floats, Floats, Floats]:
    """The t's squared scale, its df, and the share of the variance that lies between samples."""
    floor, df = evidence.floor, evidence.df
    grid = np.arange(-4, 7.01, min(0.5, 2 / np.sqrt(np.median(df))))[:, None]
    between = (evidence.typical + FLOOR_SHARE * floor) * np.exp(grid)
    expected = between + floor
    log_likelihood = -df / 2 * (np.log(expected) + (evidence.observed + floor) / expected)
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))

    components = np.exp(-COMPONENT_DF / 2 * (grid - _CENTRES + np.exp(_CENTRES - grid))) + 1e-100
    components /= components.sum(axis=0)
    place = (N_STRATA - 1) * evidence.typical / (evidence.typical + floor)
    membership = np.maximum(1 - np.abs(place - np.arange(N_STRATA)[:, None]), 0)
    posterior = likelihood * (components @ mixture_weights(components.T @ likelihood, _IMAGINED, membership))
    posterior /= posterior.sum(axis=0)

    # An inverse χ² with these two means has E[v] E[1 / v] = df / (df - 2).
    variance = evidence.sampling + between
    mean, precision = (posterior * variance).sum(axis=0), (posterior / variance).sum(axis=0)
    return 1 / precision, 2 + 2 / np.maximum(mean * precision - 1, 1e-9), 1 - evidence.sampling * precision
