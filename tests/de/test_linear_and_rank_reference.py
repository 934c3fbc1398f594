"""Whole workflows against the results of the R originals."""

import pytest
from concordance import concordance, signed_log_p
from numpy.testing import assert_allclose
from support.reference import DATASETS, DESIGN, SHARED, folder, r_result

import scverdict

EXACT = [
    "Raw_Wilcox",
    "limmatrend",
    "limmatrend_Cov",
    "limmavoom",
    "limmavoom_Cov",
    "MAST",
    "MAST_Cov",
    "Pseudobulk_limmatrend",
    "Pseudobulk_limmavoom",
    "Pseudobulk_limmavoom_Cov",
    "LogN_limmatrend_wFisher",
    "LogN_FEM",
    "LogN_REM",
    "DEsingle",
    "Linnorm",
]


@pytest.mark.parametrize("dataset", DATASETS)
def test_p_values_and_effects_match_r(dataset):
    workflows = [name for name in EXACT if len(r_result(dataset, name))]
    assert len(workflows) == len(EXACT) - 1
    results = scverdict.test(folder(dataset), **DESIGN, workflow=workflows, recipe="paper")
    for name in workflows:
        expected = r_result(dataset, name)
        ours = results[results["workflow"] == name].set_index("gene").loc[expected.index]
        assert concordance(signed_log_p(ours), signed_log_p(expected)) > 0.99999, name
        assert_allclose(ours["effect"], expected["effect"], atol=1e-9, err_msg=name)


@pytest.mark.shared
def test_gene_counts_on_the_islam_data_are_those_of_li_2023():
    published = {"MAST": 8671, "DEsingle": 9031, "Linnorm": 5423}
    design = {"condition": "group", "reference": "ESC", "cells_are_replicates": True}
    results = scverdict.test(SHARED / "data" / "islam", **design, workflow=list(published), recipe="li2023")
    called = results[results["qvalue"] <= 0.05]["workflow"].value_counts()
    assert called.to_dict() == pytest.approx(published, rel=0.05)
