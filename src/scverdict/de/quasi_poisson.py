"""RISC's test (Liu et al. 2021): quasi-Poisson regression of the corrected values on the group.

With two groups the fit is their means m, so t = ln(m₂ / m₁) / √(φ Σ 1 / (n m)), φ being Pearson's dispersion.
"""

import numpy as np

from scverdict.core.observations import Observations
from scverdict.de.estimates import Estimates
from scverdict.de.group_means import group_means
from scverdict.recipes import Recipe
from scverdict.stats.normalise import LOG2
from scverdict.stats.tails import log10_t_p


def test(observations: Observations, recipe: Recipe) -> Estimates:
    """The effect is RISC's log2(eᵐ − 1), target minus reference."""
    sizes, means, squares = group_means(observations)
    df = sizes.sum() - 2
    absent = (means <= 0).any(axis=1)
    # RISC's effect would be infinite for a group of zeros; it gets half of one typical cell's value.
    typical = (squares + sizes * means**2).sum(axis=1) / np.maximum(means @ sizes, 1e-300)
    means = np.where(means > 0, means, np.where(typical > 0, typical, 1)[:, None] / (2 * sizes.sum()))
    dispersion = (squares / means).sum(axis=1) / df
    variance = np.where(dispersion > 0, dispersion, np.nan) * (1 / (sizes * means)).sum(axis=1)
    t = np.log(means[:, 1] / means[:, 0]) / np.sqrt(variance)
    levels = (means + np.log(-np.expm1(-means))) * LOG2
    # Wald's statistic tends to 0 as a mean does.
    log10_pvalue = np.where(absent, 0, log10_t_p(t, df))
    return Estimates(levels[:, 1] - levels[:, 0], "corrected_log2_ratio", log10_pvalue, status="no variance")
