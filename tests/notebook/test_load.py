"""`scverdict.load`. release_0.2.0 holds folders that 0.2.0 wrote for a small simulated study."""

import json
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from support.commands import read_output
from support.studies import AWKWARD_GENES, PAIRED, make_study, paired

import scverdict

OLD = Path(__file__).with_name("release_0.2.0")


def test_a_loaded_folder_is_the_analysis_that_wrote_it(tmp_path):
    study = make_study([s | {"type": kind} for kind in ("007", "+NK") for s in paired()], cells=15)
    study.var_names = [*AWKWARD_GENES, *study.var_names[len(AWKWARD_GENES) :]]
    fresh = scverdict.analyze(study, **PAIRED, cell_type="type", workflow="Mixed")
    fresh.save(tmp_path / "first")
    loaded = scverdict.load(tmp_path / "first")
    assert set(loaded.outputs.tables) == set(fresh.outputs.tables)
    for name in ("genes", "verdict", "summary", "results"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(fresh, name), check_dtype=False)
    assert repr(loaded) == repr(fresh)
    assert loaded.plots("+NK").keys() == fresh.plots("+NK").keys()
    loaded.save(tmp_path / "second")
    first, second = ({path.relative_to(top) for path in top.rglob("*")} for top in sorted(tmp_path.iterdir()))
    assert first == second
    fresh.save(tmp_path / "again")
    for name in ("genes.xlsx", "report.html"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


def test_a_folder_of_release_0_2_0_opens_whole_and_gets_a_new_report(tmp_path):
    old = scverdict.load(OLD / "analyze")
    assert list(old.genes["symbol"][:4]) == ["g004", "MARCH1", "=SUM(1)", "NA"]
    assert list(old.summary["cell_type"]) == ["007", "+NK"]
    assert old.genes["called"].sum() == 12
    for name, file in {"genes": "genes.tsv", "verdict": "verdict.tsv", "results": "results.tsv.gz"}.items():
        written = read_output(OLD / "analyze" / file)
        assert getattr(old, name).shape == written.shape
        numbers = getattr(old, name).select_dtypes(float)
        pd.testing.assert_frame_equal(numbers, written[numbers.columns])
    assert set(old.evaluation) == {"gene_lists", "gene_sets", "overlap", "similarity"}
    assert "volcano" in old.plots("+NK")
    assert len(old.plot_gene("march1").data) == 4
    old.save(tmp_path)
    assert "preranked GSEA" in (tmp_path / "report.html").read_text()
    assert openpyxl.load_workbook(tmp_path / "genes.xlsx").sheetnames == ["007", "+NK", "Columns"]


@pytest.mark.parametrize(("command", "file"), [("test", "results.tsv.gz"), ("power", "power.tsv")])
def test_other_commands_folders_give_their_table(command, file):
    table = scverdict.load(OLD / command)
    assert table.shape == read_output(OLD / command / file).shape
    assert table.attrs["notes"] == json.loads((OLD / command / "run.json").read_text())["notes"]


def test_a_folder_that_cannot_be_loaded_says_why(tmp_path):
    with pytest.raises(scverdict.InputError, match="not an output folder"):
        scverdict.load(tmp_path)
    folder = shutil.copytree(OLD / "analyze", tmp_path / "copy")
    (folder / "verdict.tsv").unlink()
    with pytest.raises(scverdict.InputError, match=r"verdict\.tsv"):
        scverdict.load(folder)
    (folder / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(scverdict.InputError, match="later release"):
        scverdict.load(folder)
