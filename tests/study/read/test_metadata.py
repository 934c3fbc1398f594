"""Joining --metadata by name."""

import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Observation names are not unique")


@pytest.fixture
def table(study):
    """The study's annotations, of which it keeps only the sample."""
    full = study.obs.rename_axis("barcode").reset_index()
    study.obs = study.obs[["sample"]]
    return full


@pytest.fixture
def saved(write):
    return lambda frame: write("metadata.csv", frame.to_csv(index=False))


def test_order_and_further_rows_do_not_matter(study, table, saved, read):
    more = pd.concat([table, table[:1], table[:1].assign(barcode="TTTTTTTT-1")])
    cells = read(study, metadata=saved(more.iloc[::-1, ::-1])).cells
    assert cells[["donor", "group"]].to_dict("list") == table[["donor", "group"]].to_dict("list")
    assert list(study.obs) == ["sample"]


def test_cells_without_metadata_stop_the_run(study, table, saved, refusal):
    message = refusal(study, metadata=saved(table[2:]))
    assert "metadata.csv: 2 of 12 cells have no metadata" in message and study.obs_names[0] in message


@pytest.mark.parametrize("pattern", ["{}.1", "{}", "{}-2", "s1_{}-1", "{}-1_1"])
def test_a_suffix_is_named_and_never_stripped(pattern, study, table, saved, refusal):
    table["barcode"] = [pattern.format(name[:-2]) for name in table["barcode"]]
    message = refusal(study, metadata=saved(table))
    assert "0 of 12 barcodes match" in message and "suffix" in message
    assert repr(study.obs_names[0]) in message and repr(table["barcode"][0]) in message


def test_a_table_without_names_is_not_joined_by_position(study, table, saved, refusal):
    table["row"] = range(12)
    assert "never joined by position" in refusal(study, metadata=saved(table.drop(columns="barcode")))


def test_a_barcode_in_two_samples_needs_the_sample(study, table, saved, read, refusal):
    study.obs_names = table["barcode"] = ["AAAC-1", "AAAG-1", "AAAT-1"] * 4
    assert list(read(study, metadata=saved(table[::-1])).cells["donor"]) == list(table["donor"])
    assert "ambiguous" in refusal(study, metadata=saved(table.drop(columns="sample")))
    assert "ambiguous" in refusal(study, metadata=saved(table.drop(columns="sample")[:3]))


def test_two_rows_for_one_cell_are_ambiguous(study, table, saved, refusal):
    assert "ambiguous" in refusal(study, metadata=saved(pd.concat([table, table[:1].assign(group="x")])))


def test_a_table_per_sample(study, table, saved, read, refusal):
    samples = table.drop(columns="barcode").drop_duplicates()[::-1].rename(columns={"sample": " Sample"})
    assert list(read(study, metadata=saved(samples)).cells["donor"]) == list(table["donor"])
    assert "lacks 's4'" in refusal(study, metadata=saved(samples[1:]))
    assert "several different rows for 's4'" in refusal(
        study, metadata=saved(pd.concat([samples, samples[:1].assign(group="x")]))
    )
    assert "shares no column" in refusal(study, metadata=saved(samples.rename(columns={" Sample": "id"})))


def test_numbered_cells_are_not_mistaken_for_donors(study, write, read):
    study.obs = pd.DataFrame({"donor": [2.0] * 6 + [1.0] * 5 + [None]}, list(map(str, range(12))))
    cells = read(study, metadata=write("m.csv", "donor,sex\n1.0,F\n2,M\n")).cells
    assert list(cells["sex"].fillna("")) == ["M"] * 6 + ["F"] * 5 + [""]


def test_two_columns_together_can_be_the_key(study, write, read):
    study.obs = pd.DataFrame({"donor": ["a"] * 6 + ["b"] * 6, "time": ["0", "1"] * 6}, study.obs_names)
    metadata = write("m.csv", "donor,time,run\nb,1,w\nb,0,x\na,1,y\na,0,z\n")
    assert "".join(read(study, metadata=metadata).cells["run"]) == "zyzyzyxwxwxw"


def test_keys_that_disagree_need_a_choice(study, write, read, refusal):
    metadata = write("m.csv", "sample,donor,age\ns1,1,10\ns2,01,20\ns3,10,30\ns4,2,40\n")
    assert "could be on 'sample', 'donor'" in refusal(study, metadata=metadata)
    assert read(study, metadata=metadata, sample="sample").cells["age"].iloc[0] == "10"


def test_a_column_in_use_must_not_contradict_the_data(study, write, read, refusal):
    metadata = write("m.csv", study.obs.assign(group="other").to_csv())
    assert "'group' contradicts" in refusal(study, metadata=metadata, condition="group")
    found = read(study, metadata=metadata)
    assert set(found.cells["group"]) == {"other"} and found.notes[-1].kind == "warning"


def test_zeros_that_a_spreadsheet_stripped_do_not_merge_donors(study, write, read):
    metadata = write("m.csv", study.obs.astype({"donor": int}).to_csv())
    assert read(study, metadata=metadata, donor="donor").cells["donor"].nunique() == 4


def test_annotated_cells_without_counts_are_counted(study, write, read):
    found = read(study[:9].copy(), metadata=write("cells.csv", study.obs.to_csv()))
    assert found.notes[-1].message.startswith("3 of 12 cells in the metadata have no counts")
