"""The simulated studies on which the R originals were run, and their results."""

import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest

SHARED = Path(os.environ["SCVERDICT_SHARED"]).resolve() if os.environ.get("SCVERDICT_SHARED") else None
SMALL = Path(__file__).parents[1] / "data" / "small_4b"
DATASETS = [
    "small_4b",
    pytest.param("paper_2b", marks=pytest.mark.shared),
    pytest.param("lowdepth_2b", marks=pytest.mark.shared),
]
DESIGN = {"condition": "group", "reference": "control", "batch": "batch"}


def folder(dataset):
    return SMALL if dataset == "small_4b" else SHARED / "reference" / dataset


@cache
def _results(dataset):
    return pd.read_csv(folder(dataset) / "results.tsv.gz", sep="\t", index_col="gene")


def r_result(dataset, workflow):
    """R's effect and p-value per gene."""
    return _results(dataset).query("workflow == @workflow")


def r_step(name, dataset="small_4b"):
    """An intermediate table, such as "DESeq2.genes"."""
    return pd.read_csv(folder(dataset) / "steps" / f"{name}.tsv.gz", sep="\t", index_col=0)
