"""Batches that are taken as donors, though several are libraries of one."""

import re

import numpy as np
from scipy.special import chdtri

from scverdict.arrays import Floats, Ints
from scverdict.study.checks.profiles import LEAST_GENES, group_means
from scverdict.study.read.names import spaced

_DONOR_NAME = re.compile(
    r"(?:^|[^a-z])(?:donor|patient|subject|individual|ind|participant|person|animal|mouse|rat|pig)s?"
    r"[^a-z]*(?:ids?|name|number|num|no|nr|code|label)?[^a-z]*$"
)
#: The groups' share of the variance beyond sampling. Technical libraries of a donor give over 0.9, visits
#: or pieces of tissue about 0.5. Only among many groups can the latter be told from sites and from chance.
_SHARE_OF_FEW, _SHARE_OF_SOME, _SHARE_OF_MANY = 0.8, 0.55, 0.35
#: Two or three values that recur in each condition are more often sexes, sites or chemistries.
_SHARE_OF_CROSSED, _MOST_CROSSED = 0.95, 3
_LEAST_RATIO_OF_FEW, _LEAST_RATIO_OF_MANY = 1.4, 1.2
_LEAST_MEAN, _MOST_VISITS = 3, 4
#: Of the median gene's logarithm, noise included. Beyond it, samples cannot be seen to be alike.
_MOST_VARIANCE = 0.15
#: Among few groups, this share of the samples must be closest to one of their own.
_NEIGHBOURS = 0.85


def names_donors(column: object) -> bool:
    return bool(_DONOR_NAME.search(spaced(column)))


def are_libraries(profiles: Floats, value: Ints, condition: Ints) -> bool:
    """Whether the samples of one value and condition are as alike as one donor's libraries.

    That is, whether such groups explain most of the median gene's variance beyond that of sampling.
    """
    if profiles.shape[1] < LEAST_GENES:
        return False
    counted = profiles.mean(axis=1) >= _LEAST_MEAN
    profiles, value, condition = profiles[counted], value[counted], condition[counted]
    group = np.unique(np.column_stack([value, condition]), axis=0, return_inverse=True)[1]
    n_groups = len(set(group))
    df_between, df_within = n_groups - len(set(condition)), len(group) - n_groups
    if min(df_between, df_within) < 1:
        return False
    residual = _deviance(profiles, group)
    within, between = (
        np.median(deviance) / chdtri(df, 0.5)
        for deviance, df in ((residual, df_within), (_deviance(profiles, condition) - residual, df_between))
    )
    of_groups, ratio = (between - within) * n_groups / len(group), between / max(within, 1)
    if ratio < _LEAST_RATIO_OF_MANY:
        return False
    share, n_values = of_groups / (of_groups + max(within - 1, 0)), len(set(value))
    are_small = len(group) <= _MOST_VISITS * n_groups
    if are_small and df_between >= 10 and df_within >= 5 and n_values >= 8:
        return bool(share > _SHARE_OF_MANY)
    least = _SHARE_OF_CROSSED if n_values <= min(_MOST_CROSSED, n_groups - 1) else _SHARE_OF_FEW
    if are_small and min(df_between, df_within, n_values) >= 4:
        least = _SHARE_OF_SOME
    return bool(
        ratio > _LEAST_RATIO_OF_FEW
        and share > least
        and max(within, 1) / np.median(profiles) < _MOST_VARIANCE
        and _beside_their_own(profiles, group, condition) >= _NEIGHBOURS
    )


def _deviance(profiles: Floats, group: Ints) -> Floats:
    """Per gene, of the samples from their group's shares; χ² where they differ only by sampling."""
    mean = group_means(profiles, group)
    expected = mean * (profiles.sum(axis=1) / mean.sum(axis=1))[:, None]
    return np.asarray(4 * ((np.sqrt(profiles + 3 / 8) - np.sqrt(expected + 3 / 8)) ** 2).sum(axis=0))


def _beside_their_own(profiles: Floats, group: Ints, condition: Ints) -> float:
    """The share of the samples whose nearest in their condition, beyond the noise, is of their group."""
    size = profiles.sum(axis=1)
    roots = np.sqrt(profiles / size[:, None])
    distance = -8 * roots @ roots.T - profiles.shape[1] * np.add.outer(1 / size, 1 / size)
    distance[(condition[:, None] != condition) | np.eye(len(size), dtype=bool)] = np.inf
    return float((group[distance.argmin(axis=1)] == group)[np.bincount(group)[group] > 1].mean())
