"""Calling a correction as the runner does, on arrays."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.io import mmread
from scipy.sparse import csc_array, issparse

from scverdict.catalog.workflows import BUILT_IN
from scverdict.core.observations import Observations
from scverdict.run.observe import normalised
from support.reference import folder

#: Each native correction under the name that the reference results give it, with a workflow that uses it.
CORRECTIONS = {
    name: next(row for row in BUILT_IN if row.name == f"{name}_Wilcox")
    for name in ("Combat", "limma_BEC", "RISC", "ZW_BEC", "MNN", "scMerge", "Seurat")
}


def cells_of(counts, batch, group=None):
    """Observations without a model or a design, which no correction may read."""
    return Observations("cells", csc_array(counts, dtype=float), None, group, batch, batch, None, seed=0)


@cache
def reference_cells(dataset="small_4b"):
    labels = pd.read_csv(folder(dataset) / "cells.tsv", sep="\t")
    batch = np.unique(labels["batch"], return_inverse=True)[1]
    counts = mmread(folder(dataset) / "counts.mtx.gz", spmatrix=False).T
    return cells_of(counts, batch, (labels["group"] == "case").to_numpy(int))


def input_of(name, cells):
    return normalised(cells, CORRECTIONS[name])


def run_correction(name, cells, recipe):
    seen = cells if recipe.corrections_see_groups else replace(cells, group=None)
    return CORRECTIONS[name].correction.load()(input_of(name, seen), recipe)


def dense(matrix):
    return matrix.toarray() if issparse(matrix) else matrix
