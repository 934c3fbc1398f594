"""What a test is given, built straight from arrays."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from scverdict.core.model import build_model
from scverdict.core.observations import Observations


def cells(counts, group, block=None, adjusters=None, varying=(), normalise=None, **fields):
    """`group` may be any tested term; `fields` go to `Observations`."""
    group = np.asarray(group)
    model = build_model(group, block, adjusters)
    for term in varying:
        model = model.with_varying(term)
    zeros = np.zeros(len(group), np.int32)
    given = {"unit": "cells", "batch": zeros, "sample": zeros, "design": None, "seed": 0} | fields
    observations = Observations(counts=csc_array(counts, dtype=float), model=model, group=group, **given)
    return replace(observations, scale=normalise(observations)) if normalise else observations


def draw_counts(n_cells, n_genes, level=0.0, seed=0):
    """Dense gamma-Poisson counts, the two groups and three batches. A tenth of the genes double."""
    rng = np.random.default_rng(seed)
    group, batch = np.arange(n_cells) % 2, np.arange(n_cells) // 2 % 3
    mean = np.outer(rng.lognormal(0, 0.5, n_cells), rng.lognormal(level, 1.5, n_genes))
    mean *= rng.lognormal(0, 0.3, (3, n_genes))[batch]
    mean[group == 1, ::10] *= 2
    return rng.poisson(rng.gamma(3, mean / 3)).astype(float), group, batch
