"""The R engine, from the study to the results, against stored results of the same packages."""

from functools import cache

import numpy as np
import pytest
from support.reference import DESIGN, concordance, folder, r_result, signed_log_p

import scverdict


def needs(workflow, *packages, recipe="paper", stored=None, slow=False):
    marks = [pytest.mark.r(*packages), *[pytest.mark.slow] * slow]
    return pytest.param(workflow, recipe, stored or workflow, marks=marks, id=f"{workflow}-{recipe}")


@cache
def through_r(workflows, recipe="paper", dataset="small_4b"):
    table = scverdict.test(folder(dataset), **DESIGN, workflow=list(workflows), recipe=recipe, engine="r")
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
    ("workflow", "recipe", "stored"),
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
        needs("DESeq2_Cov", "DESeq2", "apeglm"),
        needs("DESeq2_REM", "DESeq2", "apeglm"),
        needs("MAST", "MAST"),
        needs("MAST_Cov", "MAST"),
        needs("MNN_limmatrend", "batchelor", "limma"),
        needs("DEsingle", "DEsingle", slow=True),
    ],
)
def test_it_repeats_the_stored_results(workflow, recipe, stored):
    assert_same(through_r((workflow,), recipe)[workflow], r_result("small_4b", stored), 1e-3)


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
