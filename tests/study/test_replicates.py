"""Designs in which cells, visits or stray labels could pass for replicates."""

import numpy as np
import pytest
from support.studies import PAIRED, assert_same_numbers, make_study, nested, paired

import scverdict
from scverdict import InputError

SLOPES = {"condition": "day", "interaction": "strain", "donor": "donor"}


def time_course(mice):
    """Each mouse has its own trend in the changed genes, and the strains do not differ."""
    slopes = np.resize([-1.0, 1.0, 0.0], mice)
    return [
        {
            "donor": f"{strain}{mouse}",
            "group": "",
            "strain": strain,
            "day": day,
            "dose": (slope + shift) * day / 4,
        }
        for strain, shift in (("A", 0.2), ("B", -0.2))
        for mouse, slope in enumerate(slopes)
        for day in range(5)
    ]


def test_a_donors_slope_is_one_replicate():
    with pytest.raises(InputError, match="2 or more donors per group"):
        scverdict.test(make_study(time_course(1)), **SLOPES)
    study = make_study(time_course(3), genes=200, changed=60)
    table = scverdict.test(study, **SLOPES, workflow=["Mixed", "Pseudobulk_edgeR_Cov"])
    assert (table["qvalue"] < 0.05).sum() <= 2
    mixed, edger = (rows for _, rows in table.groupby("workflow"))
    assert mixed["pvalue"].notna().mean() > 0.95
    assert edger["status"].str.contains("skipped: .*no random slope").all()


def test_a_condition_of_two_numbers_needs_replicates_of_each():
    study = make_study([s | {"case": int(s["group"] == "stim")} for s in nested(3)[:4]])
    with pytest.raises(InputError, match="2 or more donors per group"):
        scverdict.test(study, condition="case", donor="donor")


def test_named_donors_stay_the_replicates_wherever_they_suffice():
    study = make_study([s | {"type": "T"} for s in nested()] + [s | {"type": "B"} for s in nested(1)])
    table = scverdict.test(study, **PAIRED, cell_type="type", cells_are_replicates=True)
    assert_same_numbers(table[table["cell_type"] == "T"], scverdict.test(study, **PAIRED, cell_type="type"))
    assert [note["cell_type"] for note in table.attrs["notes"] if "exploratory" in note["message"]] == ["B"]


def test_a_stray_cell_does_not_separate_batch_from_condition():
    study = make_study([s | {"run": s["group"]} for s in nested()], cells=100)
    study.obs.loc["cell0", "run"] = "stim"
    with pytest.raises(InputError, match="cannot be separated"):
        scverdict.test(study, **PAIRED, batch="run")


def test_a_few_cells_in_the_other_condition_do_not_cost_the_large_samples():
    crumbs = [{"donor": f"ctrl_{donor}", "group": "stim", "cells": 10} for donor in range(2)]
    study = make_study(nested() + crumbs, cells=150)
    whole, without = (scverdict.test(cells, **PAIRED) for cells in (study, study[:-20].copy()))
    errors = [
        (table["effect"] - table["gene"].map(study.var["true_log2fc"])).std() for table in (whole, without)
    ]
    assert errors[0] < 1.1 * errors[1]
    assert (whole["qvalue"] < 0.05).sum() >= 6


@pytest.mark.parametrize(
    ("name", "stops"), [("PatientNumber", True), ("demux.donor", True), ("donor_sex", False)]
)
def test_a_column_looks_like_donors_by_its_name(name, stops):
    study = make_study([s | {name: s["donor"] < "d2"} for s in paired()])
    study.obs = study.obs.rename(columns={"donor": "lane"})
    options = PAIRED | {"donor": None, "batch": "lane"}
    if stops:
        with pytest.raises(InputError, match="looks like donors"):
            scverdict.check(study, **options)
    else:
        assert "Paired: 4 batches" in scverdict.check(study, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64", "category", "str"])
def test_a_level_is_found_however_its_number_is_stored(dtype):
    study = make_study(nested())
    study.obs["group"] = study.obs["group"].map({"ctrl": 0.1, "stim": 2.5}).astype(dtype)
    assert set(scverdict.test(study, **PAIRED | {"reference": 0.1})["contrast"]) == {"2.5 vs 0.1"}


def test_a_cell_type_too_sparse_for_edger_is_still_tested_by_mixed():
    study = make_study(nested(), cells=10, genes=300)
    study.X.data = np.random.default_rng(0).binomial(study.X.data, 0.02)
    analysis = scverdict.analyze(study, **PAIRED, min_cells=1, workflow="Mixed")
    assert analysis.genes["pvalue"].count() > 5
    assert analysis.genes["edger_qvalue"].count() == 0
