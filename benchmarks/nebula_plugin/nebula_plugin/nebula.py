"""A negative binomial model of the cells with a random effect per sample, fitted by edgepython."""

import numpy as np
from edgepython import glm_sc_fit

from scverdict.core.observations import Observations
from scverdict.de.estimates import Estimates
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.tails import log10_normal_p


def test(observations: Observations, recipe: Recipe) -> Estimates:
    """edgepython's defaults: TMM offsets, and a Wald test.

    NEBULA has one level of random effects, so a paired design has its donors among the fixed ones.
    """
    if observations.design.kind == "cells":
        raise Skip("NEBULA needs donors or batches")
    design = observations.model.matrix()
    fit = glm_sc_fit(observations.counts.T, design=design, sample=observations.sample, verbose=False)
    effect, standard_error = np.full((2, observations.counts.shape[1]), np.nan)
    effect[fit["gene_mask"]] = fit["coefficients"][:, -1] / np.log(2)
    standard_error[fit["gene_mask"]] = fit["se"][:, -1] / np.log(2)
    return Estimates(effect, "log2fc", log10_normal_p(effect / standard_error), standard_error)
