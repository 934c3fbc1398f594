"""Whole workflows, from the files to the table, against the R originals' results."""

from functools import cache

import pytest
from concordance import concordance, signed_log_p
from support.reference import DATASETS, DESIGN, folder, r_result

import scverdict
from scverdict.catalog import all_workflows

#: These do not repeat themselves from seed to seed in R either, and are judged by their scores instead.
RANDOM = ("scMerge", "ZW_BEC", "Scanorama", "scVI", "scGen")
COMPARED = [name for name in all_workflows() if not name.startswith((*RANDOM, "Mixed"))]
#: Under the standard recipe, these are the packages' defaults.
STANDARD = {"DESeq2_Cov": "DESeq2_poscounts_Cov", "edgeR_Cov": "edgeR_default_Cov"}


#: Where its prior is a spike, apeglm's effects are its optimiser's noise, and R does not repeat them itself:
#: a change of 0.01% in the dispersions flips a tenth of the signs. The Wald p-values are still compared.
_ERRATIC = "apeglm's optimiser stops at random"
KNOWN_GAPS = {
    **{(dataset, "Pseudobulk_DESeq2"): _ERRATIC for dataset in ("small_4b", "paper_2b", "lowdepth_2b")},
    **{("lowdepth_2b", f"DESeq2{end}"): _ERRATIC for end in ("", "_wFisher", "_FEM", "_REM")},
    **{
        ("lowdepth_2b", f"ZW_{test}{end}"): "zinbwave stops far below the likelihood's maximum here"
        for test in ("edgeR", "DESeq2")
        for end in ("", "_Cov")
    },
}


def least_concordance(name):
    if name == "Raw_Wilcox" or name.startswith(("limmatrend", "limmavoom")):
        return 0.9999
    if name.startswith(("ZW_", "Seurat", "DEsingle", "Linnorm")):
        return 0.98
    row = all_workflows()[name]
    return 0.995 if row.correction or row.combination or row.detection_rate or name == "monocle" else 0.999


@cache
def native(dataset, recipe):
    names = COMPARED if recipe == "paper" else list(STANDARD)
    return scverdict.test(folder(dataset), **DESIGN, workflow=names, recipe=recipe).set_index("gene")


def assert_agrees(ours, theirs, least, gap=None):
    ours = ours.loc[theirs.index]
    finite = theirs["effect"].abs() < float("inf")
    signed = concordance(signed_log_p(ours), signed_log_p(theirs))
    effects = concordance(ours["effect"][finite].fillna(0), theirs["effect"][finite])
    if gap and min(signed, effects) < least:
        if not all_workflows()[ours["workflow"].iloc[0]].combination:
            assert concordance(*(signed_log_p(table.assign(effect=1)) for table in (ours, theirs))) >= least
        pytest.xfail(f"{gap}: p-values {signed:.3f}, effects {effects:.3f}")
    assert min(signed, effects) >= least


@pytest.mark.parametrize("dataset", DATASETS)
def test_the_paper_recipe_agrees_with_r(dataset, subtests):
    table = native(dataset, "paper")
    compared = [name for name in COMPARED if len(r_result(dataset, name))]
    assert len(compared) >= 39
    for name in compared:
        with subtests.test(name):
            ours, gap = table[table["workflow"] == name], KNOWN_GAPS.get((dataset, name))
            assert_agrees(ours, r_result(dataset, name), least_concordance(name), gap)


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("name", STANDARD)
def test_the_standard_recipe_agrees_with_the_packages_defaults(dataset, name):
    table = native(dataset, "standard")
    assert_agrees(table[table["workflow"] == name], r_result(dataset, STANDARD[name]), 0.999)
