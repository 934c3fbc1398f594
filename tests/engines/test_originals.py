"""The R engine, from the study to the results, against stored results of the same packages."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from concordance import concordance, signed_log_p
from scipy.io import mmread
from support.reference import DESIGN, SMALL, folder, r_result

import scverdict
from scverdict.engines.session import call


def needs(workflow, *packages, tolerance=1e-3, slow=False):
    marks = [pytest.mark.r(*packages), *[pytest.mark.slow] * slow]
    return pytest.param(workflow, tolerance, marks=marks, id=workflow)


@cache
def through_r(workflows, dataset="small_4b"):
    table = scverdict.test(folder(dataset), **DESIGN, workflow=list(workflows), recipe="paper", engine="r")
    return {name: rows.set_index("gene") for name, rows in table.groupby("workflow", observed=True)}


def assert_same(mine, stored, tolerance):
    mine = mine.loc[stored.index]
    with np.errstate(divide="ignore"):
        expected = np.log10(stored["pvalue"])
    # Some originals take 1 - Φ, which keeps no digits in the far tail.
    np.testing.assert_allclose(mine["log10_pvalue"].clip(lower=-10), expected.clip(lower=-10), atol=tolerance)
    finite = np.isfinite(stored["effect"])
    np.testing.assert_allclose(mine["effect"][finite], stored["effect"][finite], atol=tolerance)


@pytest.mark.parametrize(
    ("workflow", "tolerance"),
    [
        needs("edgeR", "edgeR"),
        needs("edgeR_DetRate_Cov", "edgeR"),
        needs("Pseudobulk_edgeR", "edgeR"),
        needs("Pseudobulk_edgeR_Cov", "edgeR"),
        needs("edgeR_wFisher", "edgeR"),
        needs("limmavoom_Cov", "limma", "edgeR"),
        needs("limmatrend_Cov", "limma", "edgeR"),
        needs("Pseudobulk_limmavoom_Cov", "limma", "edgeR"),
        needs("Pseudobulk_limmatrend", "limma", "edgeR"),
        needs("LogN_limmatrend_wFisher", "limma"),
        needs("Combat_limmatrend", "sva", "limma"),
        needs("limma_BEC_Wilcox", "limma"),
        needs("Pseudobulk_DESeq2_Cov", "DESeq2"),
        needs("monocle", "monocle"),
        needs("Pseudobulk_DESeq2", "DESeq2", "apeglm"),
        # With the cells in another order these optimisers stop elsewhere; see the test in the file's order.
        needs("DESeq2_Cov", "DESeq2", "apeglm", tolerance=0.01),
        needs("DESeq2_REM", "DESeq2", "apeglm", tolerance=0.01),
        needs("MAST", "MAST"),
        needs("MAST_Cov", "MAST"),
        needs("MNN_limmatrend", "batchelor", "limma"),
        needs("DEsingle", "DEsingle", slow=True),
    ],
)
def test_it_repeats_the_stored_results(workflow, tolerance):
    assert_same(through_r((workflow,))[workflow], r_result("small_4b", workflow), tolerance)


@pytest.mark.r("DESeq2")
def test_deseq2_on_cells_in_the_order_of_the_file():
    cells = pd.read_csv(SMALL / "cells.tsv", sep="\t")
    batches = pd.get_dummies(cells["batch"], drop_first=True)
    design = np.column_stack([np.ones(len(cells)), batches, cells["group"] == "case"])
    counts = mmread(SMALL / "counts.mtx.gz").toarray().T + 1
    fit = call("deseq2", 0, counts=counts, design=design, poscounts=False, shrink=False, n_tested=1, lfc=0.0)
    np.testing.assert_allclose(fit["pvalue"], r_result("small_4b", "DESeq2_Cov")["pvalue"], rtol=1e-6)


@pytest.mark.shared
@pytest.mark.r("Linnorm")
def test_linnorm_repeats_the_stored_results():
    mine = through_r(("Linnorm",), dataset="lowdepth_2b")["Linnorm"]
    assert_same(mine, r_result("lowdepth_2b", "Linnorm"), 1e-3)


@pytest.mark.slow
@pytest.mark.r("zinbwave", "edgeR", "DESeq2", "apeglm")
def test_zinbwave_from_another_random_start():
    for workflow, mine in through_r(("ZW_edgeR_Cov", "ZW_DESeq2", "ZW_BEC_Wilcox")).items():
        stored = r_result("small_4b", workflow)
        least = 0.9 if workflow == "ZW_BEC_Wilcox" else 0.98
        assert concordance(signed_log_p(mine.loc[stored.index]), signed_log_p(stored)) > least


@pytest.mark.r("scMerge", "limma")
def test_scmerge_from_another_random_start():
    mine, stored = through_r(("scMerge_limmatrend",)), r_result("small_4b", "scMerge_limmatrend")
    assert (
        concordance(signed_log_p(mine["scMerge_limmatrend"].loc[stored.index]), signed_log_p(stored)) > 0.95
    )
