"""Faults of the input that other tools are known to get wrong, from the file to the results."""

import anndata
import numpy as np
import pytest
from support.studies import PAIRED, assert_same_numbers, make_study, nested, paired, with_counts

from scverdict import InputError

MANY = ["Mixed", "Pseudobulk_edgeR_Cov", "Pseudobulk_DESeq2_Cov", "MAST_Cov", "limmatrend_Cov", "Raw_Wilcox"]


@pytest.fixture
def study():
    return make_study(paired())


def log_normalise(dense):
    dense[:] = np.log1p(1e4 * dense / dense.sum(axis=1, keepdims=True))


def test_log_normalised_values_are_refused(run, study):
    with pytest.raises(InputError, match="log-normalised"):
        run(with_counts(study, log_normalise), **PAIRED)


def test_one_negative_value_in_the_last_cell_is_refused(run, study):
    with pytest.raises(InputError, match="negative values"):
        run(with_counts(study, lambda dense: dense.put(-1, -0.3)), **PAIRED)


def test_counts_in_raw_bring_their_own_genes(run, study):
    scaled = anndata.AnnData(np.random.default_rng(0).normal(size=(study.n_obs, 2)), obs=study.obs)
    scaled.raw = study[:, :5].copy()
    table = run(scaled, **PAIRED, workflow=MANY)
    assert table.groupby("workflow")["pvalue"].count().eq(5).all()
    assert "raw" in table.attrs["said"]


def test_two_different_count_matrices_are_listed(run, study):
    study.layers["spliced"] = study.X * 2
    with pytest.raises(InputError, match="spliced"):
        run(study, **PAIRED)
    assert_same_numbers(run(study, **PAIRED, layer="X"), run(make_study(paired()), **PAIRED))


def test_fractional_counts_are_rounded_only_after_summing(run):
    study = make_study(paired(), cells=100)
    stimulated = (study.obs["group"] == "stim").to_numpy()
    fractional = with_counts(study, lambda dense: np.copyto(dense[:, -1], np.where(stimulated, 0.4, 0.1)))
    with pytest.raises(InputError, match="--estimated-counts"):
        run(fractional, **PAIRED)
    table = run(fractional, **PAIRED, estimated_counts=True, workflow=[*MANY, "DESeq2"])
    effect = table[table["gene"] == "g059"].set_index("workflow")["effect"]
    assert effect["Pseudobulk_DESeq2_Cov"] == pytest.approx(2, abs=0.25)


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_repeated_and_mangled_gene_names_all_stay(run, study):
    study.var_names = ["TBCE", "TBCE", "1-Mar", "1-Mar", "2-Sep", *study.var_names[5:]]
    study.obs_names = [f"barcode{index % 40}" for index in range(study.n_obs)]
    table = run(study, **PAIRED)
    assert table["gene"].is_unique
    assert table["symbol"].value_counts()[["TBCE", "1-Mar", "2-Sep"]].tolist() == [2, 2, 1]
    assert all(name in table.attrs["said"] for name in ("TBCE", "1-Mar", "2-Sep"))


def test_names_that_look_missing_stay_text(run, study):
    plain = run(study, **PAIRED)
    study.var_names = ["nan", "NA", *study.var_names[2:]]
    study.obs["group"] = study.obs["group"].replace({"ctrl": "None", "stim": "NA"})
    study.obs["region"] = "NA"
    table = run(study, **PAIRED | {"reference": "None"}, cell_type="region")
    assert {"nan", "NA"} <= set(table["gene"])
    assert set(table["cell_type"]) == {"NA"}
    assert set(table["contrast"]) == {"NA vs None"}
    assert_same_numbers(table, plain, by=["log10_pvalue"])


def test_metadata_is_joined_by_name(run, study, tmp_path):
    bare, path = anndata.AnnData(study.X, obs=study.obs[[]], var=study.var), tmp_path / "cells.csv"
    study.obs.iloc[::-1].to_csv(path)
    assert_same_numbers(run(bare, **PAIRED, metadata=path), run(study, **PAIRED))
    study.obs.iloc[3:].to_csv(path)
    with pytest.raises(InputError, match="cell0"):
        run(bare, **PAIRED, metadata=path)
    study.obs.rename(index="{}.1".format).to_csv(path)
    bare.obs_names += "-1"
    with pytest.raises(InputError, match=r"0 of 320 barcodes match"):
        run(bare, **PAIRED, metadata=path)


def test_numeric_looking_donors_and_batches_are_labels(run):
    samples = [sample | {"batch": "abc"[index % 3]} for index, sample in enumerate(nested(6))]
    study = make_study(samples)
    lettered = run(study, **PAIRED, batch="batch", workflow=MANY)
    study.obs["batch"] = study.obs["batch"].map({"a": 10, "b": 1, "c": 2})
    numbers = ["01", "1", "1.0", *map(str, range(2, 11))]
    study.obs["donor"] = study.obs["donor"].map(dict(zip(study.obs["donor"].unique(), numbers, strict=True)))
    assert_same_numbers(run(study, **PAIRED, batch="batch", workflow=MANY), lettered)


def test_awkward_labels_change_no_number_and_come_back_exactly(run):
    study = make_study([sample | {"type": kind} for kind in "abc" for sample in paired(3)], cells=25)
    plain = run(study, **PAIRED, cell_type="type", workflow=MANY)
    kinds = {"a": "CD4+ T", "b": "CD4- T", "c": 'NK/T "$(x)"'}
    study.obs = study.obs.replace({"type": kinds, "group": {"ctrl": "day 1", "stim": "CR/PR"}})
    study.obs = study.obs.rename(columns={"donor": "batch id"})
    table = run(
        study, condition="group", reference="day 1", donor="batch id", cell_type="type", workflow=MANY
    )
    assert set(table["contrast"]) == {"CR/PR vs day 1"}
    renamed = plain.assign(cell_type=plain["cell_type"].map(kinds))
    assert set(table["cell_type"]) == set(kinds.values())
    assert_same_numbers(table, renamed, by=["cell_type", "workflow", "gene"])


def test_a_cell_without_a_label_joins_no_group(run, study):
    study.obs["type"] = [None, *["T"] * (study.n_obs - 1)]
    table = run(study, **PAIRED, cell_type="type", workflow=MANY)
    assert "1 of 320 cells have no value in column 'type'" in table.attrs["said"]
    assert_same_numbers(table, run(study[1:].copy(), **PAIRED, workflow=MANY))


def test_a_sample_with_two_conditions_is_named(run, study):
    study.obs["sample"] = study.obs["donor"] + study.obs["group"]
    study.obs.loc["cell0", "group"] = "stim"
    with pytest.raises(InputError, match="'d0ctrl' carries more than one condition"):
        run(study, **PAIRED, sample="sample")


@pytest.mark.parametrize("empty", [1, 40], ids=["one cell", "a whole sample"])
def test_cells_without_counts_are_dropped(run, study, empty):
    table = run(with_counts(study, lambda dense: dense[:empty].fill(0)), **PAIRED, workflow=MANY)
    assert f"{empty} of 320 cells have no counts" in table.attrs["said"]
    assert_same_numbers(table, run(study[empty:].copy(), **PAIRED, workflow=MANY))
