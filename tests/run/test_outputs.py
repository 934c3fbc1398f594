import pandas as pd
import pytest

from scverdict import InputError
from scverdict.run.outputs import MANIFEST, output_folder
from scverdict.run.tables import write_table


def write(folder, **files):
    with output_folder(folder) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != MANIFEST}


def test_a_run_replaces_all_of_the_last_one_and_nothing_else(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, a="1", b="1")
    write(tmp_path, a="2")
    assert contents(tmp_path) == {"notes": "mine", "a": "2"}


@pytest.mark.parametrize("written_before", [False, True], ids=["foreign", "edited"])
def test_a_file_of_the_users_is_never_overwritten(tmp_path, written_before):
    if written_before:
        write(tmp_path, a="1")
    (tmp_path / "a").write_text("mine")
    with pytest.raises(InputError, match="already has 'a'"):
        write(tmp_path, a="2", b="2")
    assert contents(tmp_path) == {"a": "mine"}


def test_a_failed_run_leaves_the_last_one_whole(tmp_path):
    write(tmp_path, a="1", b="1")
    with pytest.raises(TypeError):
        write(tmp_path, a="2", b=None)
    assert contents(tmp_path) == {"a": "1", "b": "1"}


def test_a_file_in_the_folders_place_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="taken is not a folder"):
        write(tmp_path / "taken" / "out", a="1")


def test_tables_keep_text_as_text(tmp_path):
    labels = ["=1+1", "@SUM(A1)", "-x vs +", " =1", "CD4+ T", "-1", "+", "NA", 'tab\t"quote"\nline']
    write_table(pd.DataFrame({"=name": labels, "effect": -1.5}), tmp_path / "table.tsv")
    table = pd.read_csv(tmp_path / "table.tsv", sep="\t", keep_default_na=False)
    assert table["'=name"].tolist() == [f"'{label}" for label in labels[:4]] + labels[4:]
    assert set(table["effect"]) == {-1.5}
