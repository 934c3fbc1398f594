"""The files of the main job."""

import hashlib
import json
import subprocess
import sys

import anndata
import numpy as np
import pytest
from support.commands import read_output, run_command
from support.studies import PAIRED, make_study, nested, paired

import scverdict

OPTIONS = PAIRED | {"cell_type": "type", "batch": "run", "covariate": "age", "workflow": "Raw_Wilcox"}


@pytest.fixture(scope="module")
def study():
    samples = [s | {"run": k % 2, "age": 30 + k * k % 7} for k, s in enumerate(nested(5))]
    made = make_study([s | {"type": kind} for kind in ("NA", 'NK/"T"') for s in samples], cells=20, genes=150)
    made.var_names = ["NA", *made.var_names[1:]]
    return made


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("analyze")
    study.copy().write_h5ad(folder / "study.h5ad")
    (folder / "known.txt").write_text("gene\nNA\ng001\ng002\n")
    (folder / "sets.gmt").write_text("\t".join(["first", "", *study.var_names[:40:2]]))
    outside = {"known_genes": folder / "known.txt", "gene_sets": folder / "sets.gmt"}
    assert run_command("analyze", folder / "study.h5ad", "-o", folder, **OPTIONS, **outside).exit_code == 0
    return folder


def test_python_gives_the_tables_of_the_command(study, folder, tmp_path):
    analysis = scverdict.analyze(study, **OPTIONS)
    analysis.save(tmp_path)
    for name in ("genes.tsv", "verdict.tsv", "status.tsv", "results.tsv.gz"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
    called = analysis.genes.loc[analysis.genes["called"], "gene"].nunique()
    assert f"{called} genes differ between stim and ctrl" in analysis._repr_html_()
    assert analysis.plots('NK/"T"')["volcano"].layout.xaxis.title.text == "log2 fold change"


def test_genes_carry_the_truth_in_their_intervals_and_their_detection_rates(study, folder):
    genes = (
        read_output(folder / "genes.tsv").query("cell_type == 'NA'").set_index("gene").loc[study.var_names]
    )
    assert study.var["true_log2fc"].between(genes["log2fc_low"], genes["log2fc_high"]).mean() > 0.88
    assert genes["called"][:6].all()
    controls = study[(study.obs["type"] == "NA") & (study.obs["group"] == "ctrl")].X.toarray()
    np.testing.assert_allclose(genes["detected_reference"], (controls > 0).mean(axis=0))


def test_the_record_has_parameters_versions_and_checksums(folder):
    record = json.loads((folder / "run.json").read_text())
    assert record["parameters"]["covariate"] == ["age"]
    assert record["inputs"][0]["sha256"] == hashlib.sha256((folder / "study.h5ad").read_bytes()).hexdigest()
    assert {"scverdict", "numpy"} <= record["versions"].keys()
    assert "'age' (continuous), (1 | " in record["designs"][0]["description"]


def test_outside_knowledge_is_scored(folder):
    known = read_output(folder / "evaluation" / "known_genes.tsv")
    assert (known["pauc"] > known["pauc_by_chance"]).all()
    assert set(read_output(folder / "evaluation" / "gene_sets.tsv")["gene_set"]) == {"first"}


def test_the_exported_sums_are_those_of_the_cells(study, folder):
    sums = anndata.read_h5ad(folder / "pseudobulk" / "pseudobulk.h5ad")
    expected = study.to_df().groupby([study.obs["type"], study.obs["donor"]]).sum()
    np.testing.assert_array_equal(
        sums.X.toarray(), expected.loc[list(sums.obs[["cell_type", "donor"]].itertuples(False))]
    )


@pytest.mark.r("edgeR")
def test_the_r_script_reproduces_the_edger_columns(folder):
    subprocess.run(["Rscript", "edger.R"], cwd=folder / "pseudobulk", check=True, capture_output=True)
    both = read_output(folder / "pseudobulk" / "edger.tsv").merge(
        read_output(folder / "genes.tsv"), on=["cell_type", "gene"]
    )
    assert len(both) == read_output(folder / "genes.tsv")["edger_qvalue"].count() > 250
    for column in ("edger_log2fc", "edger_qvalue"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-3, atol=1e-4)


def test_a_foreign_file_stops_the_run_before_the_input_is_read(tmp_path):
    (tmp_path / "genes.tsv").write_text("mine")
    (tmp_path / "damaged.h5ad").write_text("no counts")
    result = run_command("analyze", tmp_path / "damaged.h5ad", "-o", tmp_path, **PAIRED)
    assert result.exit_code == 2
    assert "already has 'genes.tsv'" in result.stderr


def test_check_says_what_would_be_skipped_and_writes_nothing(folder, tmp_path):
    options = PAIRED | {"workflow": "MNN_Wilcox"}
    result = run_command("check", folder / "study.h5ad", "-o", tmp_path / "out", **options)
    assert "Nested: each of 10 donors" in result.stdout
    assert "Skipped (MNN_Wilcox): no batch holds both conditions" in result.stdout
    assert not (tmp_path / "out").exists()


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "scverdict", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "analyze" in done.stdout
    assert "numpy" not in done.stderr


def test_in_a_large_study_the_tests_on_cells_are_only_auditioned(monkeypatch):
    study = make_study(paired(5), genes=150)
    usual = scverdict.analyze(study, **PAIRED)
    monkeypatch.setattr("scverdict.jobs.analysis._MOST_NONZEROS", 1000)
    large = scverdict.analyze(study, **PAIRED)
    assert large.verdict.equals(usual.verdict)
    assert large.genes.equals(usual.genes)
    assert large.results.query("workflow == 'MAST'")["status"].str.contains("only auditioned").all()
