"""Faults of the design that other tools are known to get wrong."""

import pytest
from support.studies import PAIRED, assert_same_numbers, make_study, nested, paired

import scverdict
from scverdict import InputError

AWARE = ["Mixed", "Pseudobulk_edgeR_Cov", "Pseudobulk_limmavoom_Cov"]


def test_the_reference_sets_the_direction_whatever_the_sort_order(run):
    study = make_study(nested())
    study.obs["group"] = study.obs["group"].replace({"ctrl": "WT", "stim": "KO"})
    table = run(study, **PAIRED | {"reference": "WT"}, workflow=[*AWARE, "DESeq2", "MAST"], recipe="paper")
    assert (table.loc[table["gene"] == "g000", "effect"] > 0).all()
    assert set(table["contrast"]) == {"KO vs WT"}
    with pytest.raises(InputError, match=r"Did you mean 'WT'\? Choose from: 'KO', 'WT'"):
        run(study, **PAIRED | {"reference": "wt"})


@pytest.mark.parametrize("replicates", [{"donor": "donor"}, {}, {"cells_are_replicates": True}], ids=str)
def test_a_confounded_batch_stops_with_its_table(run, replicates):
    study = make_study([sample | {"batch": f"run_{sample['group']}"} for sample in nested()])
    if not replicates:
        del study.obs["donor"]
    with pytest.raises(InputError, match=r"(?s)cannot be separated.*run_ctrl +160 +0.*run_stim +0 +160"):
        run(study, condition="group", reference="ctrl", batch="batch", **replicates)


def test_a_batch_confounded_in_one_cell_type_skips_that_type(run):
    samples = [sample | {"batch": index % 2} for index, sample in enumerate(nested())]
    lopsided = [sample for sample in samples if sample["batch"] == (sample["group"] == "stim")]
    study = make_study([s | {"type": "T"} for s in samples] + [s | {"type": "B"} for s in lopsided])
    table = run(study, **PAIRED, batch="batch", cell_type="type")
    assert set(table["cell_type"]) == {"T"}
    assert "cannot be separated" in table.attrs["said"]


def test_pairing_makes_the_batch_redundant(run):
    study = make_study([sample | {"batch": sample["donor"] < "d2"} for sample in paired()])
    with_batch, without = (
        run(study, **PAIRED, **batch, workflow=[*AWARE, "edgeR_Cov"]) for batch in ({"batch": "batch"}, {})
    )
    assert_same_numbers(*(table[table["workflow"] != "Mixed"] for table in (with_batch, without)), rtol=1e-6)
    mixed = [
        table[table["workflow"] == "Mixed"].sort_values("gene")["effect"].to_numpy()
        for table in (with_batch, without)
    ]
    assert mixed[0] == pytest.approx(mixed[1], abs=0.05)
    said = scverdict.check(study, **PAIRED, batch="batch")
    assert "Paired: 4 donors" in said


def test_one_donor_per_group_is_only_exploratory(run):
    study = make_study(nested(1), cells=200)
    with pytest.raises(InputError, match=r"needs 2 or more samples per group.*--cells-are-replicates"):
        run(study, **PAIRED)
    table = run(study, **PAIRED, cells_are_replicates=True, workflow=AWARE)
    assert "exploratory" in table.attrs["said"]
    assert table.loc[table["workflow"] == "Mixed", "qvalue"].iloc[0] < 1e-10
    assert table.loc[table["workflow"] != "Mixed", "status"].str.startswith("skipped").all()


@pytest.mark.parametrize("cells", [0, 2])
def test_a_sample_with_too_few_cells_of_a_type_is_dropped(run, cells):
    first, *others = nested(3)
    samples = [s | {"type": "T"} for s in nested(3)] + [
        s | {"type": "B"} for s in [first | {"cells": cells}, *others]
    ]
    samples += [s | {"type": "NK"} for s in nested(3)[2:]]
    study = make_study(samples)
    table = run(study, **PAIRED, cell_type="type", workflow=AWARE, no_sharing=True)
    assert set(table["cell_type"]) == {"B", "T"}
    assert "ctrl_0 / ctrl" in table.attrs["said"]
    assert "has 3 in 'stim', 1 in 'ctrl'" in table.attrs["said"]
    rest = study[(study.obs["type"] == "B") & (study.obs["donor"] != "ctrl_0")].copy()
    assert_same_numbers(table[table["cell_type"] == "B"], run(rest, **PAIRED, workflow=AWARE))


def test_unused_categories_change_nothing(run):
    study = make_study(
        [s | {"batch": "ab"[index % 2], "diet": "xy"[index % 3 == 0]} for index, s in enumerate(nested())]
    )
    options = PAIRED | {"batch": "batch", "covariate": "diet", "workflow": [*AWARE, "MAST_Cov"]}
    clean = run(study, **options)
    for name in study.obs:
        study.obs[name] = study.obs[name].astype("category").cat.add_categories("0 unused")
    assert_same_numbers(run(study, **options), clean)
