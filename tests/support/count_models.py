"""Observations for the count models, made directly from arrays."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.io import mmread
from scipy.sparse import csc_array

from scverdict.core.model import build_model
from scverdict.core.observations import Observations


@cache
def read_folder(folder):
    """Cells × genes as a dense array, and the cells' table."""
    return mmread(folder / "counts.mtx.gz").toarray().T.astype(float), pd.read_csv(
        folder / "cells.tsv", sep="\t"
    )


def codes(labels):
    return pd.factorize(np.asarray(labels), sort=True)[0]


def observations(counts, group, block=None, adjusters=None, unit="cells", weights=None):
    group = np.asarray(group, int)
    model = build_model(group, block, adjusters)
    batch, sample = np.zeros(len(group), int), np.arange(len(group))
    return Observations(
        unit, csc_array(counts, dtype=float), model, group, batch, sample, None, 0, weights=weights
    )


def as_table(estimates):
    return pd.DataFrame({"effect": estimates.effect, "pvalue": 10**estimates.log10_pvalue})


def gamma_poisson(rng, mean, dispersion):
    return rng.poisson(rng.gamma(1 / dispersion, dispersion * mean)).astype(float)
