"""Variance shares beside lme4's, on counts so deep that their logs are as good as known."""

import anndata
import numpy as np
import pandas as pd

FACTORS = ["group", "age", "donor", "batch", "residual"]
OPTIONS = {"condition": "group", "reference": "a", "donor": "donor", "batch": "batch", "sample": "sample"}
OPTIONS |= {"covariate": ["age"], "min_cells": 1}
#: A fixed term's share is that of its fitted values, less their error's.
IN_R = """suppressMessages(library(lme4)); do.call(rbind, lapply(seq_len(ncol(y)), function(g) {
    fit <- suppressMessages(lmer(y[, g] ~ group + age + (1 | donor) + (1 | batch)))
    fixed <- pmax(fixef(fit)^2 - diag(as.matrix(vcov(fit))), 0)[-1] * c(var(group), var(age))
    parts <- c(fixed, unlist(VarCorr(fit)), residual = sigma(fit)^2)
    as.data.frame(t(parts / sum(parts)))
}))"""


def simulated(genes: int, donors: int = 30, batches: int = 6, seed: int = 0) -> anndata.AnnData:
    """Sums of three visits a donor, in crossed batches. Each gene has its own variances."""
    rng, donor = np.random.default_rng(seed), np.arange(donors).repeat(3)
    batch, age = rng.permutation(len(donor)) % batches, rng.normal(size=donors)[donor]
    terms = [np.outer(x, rng.normal(size=genes) * (rng.random(genes) < 0.4)) for x in (donor % 2, age / 2)]
    terms += [rng.normal(size=(len(donor), genes))[codes] for codes in (donor, batch, np.arange(len(donor)))]
    logs, depth = (
        sum(term * rng.uniform(0.05, 0.3, genes) for term in terms),
        rng.lognormal(0, 0.2, len(donor)),
    )
    obs = pd.DataFrame({"donor": donor, "batch": batch, "group": np.where(donor % 2, "b", "a"), "age": age})
    obs = obs.assign(depth=depth, sample=np.arange(len(donor))).rename(index=str)
    return anndata.AnnData(rng.poisson(2000 * depth[:, None] * np.exp(logs)), obs)
