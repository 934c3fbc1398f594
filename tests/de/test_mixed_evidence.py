"""A quick run of benchmarks/mixed_calibration.py, and the known answers of real studies."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.reference import DESIGN, SHARED, folder

import scverdict
from scverdict.score.truth import Calls, truth_scores

RIVAL = "Pseudobulk_edgeR_Cov"


@pytest.fixture(scope="module")
def calibration():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "mixed_calibration.py"))


@pytest.mark.parametrize("part", ["donor_kinds", "design_kinds"])
def test_simulated_designs(calibration, part):
    """One study is too noisy to bound its FDP, so only the mean over the kinds is held to that."""
    kinds = calibration[part](genes=1000)
    seeds = [0] if len(kinds) > 20 else [0, 1]
    table = calibration["summarise"](calibration["measure"](kinds, seeds, ["Mixed", RIVAL]))
    assert table["coverage"].between(0.92, 0.98).all()
    assert 0.93 <= table.loc["mean", "coverage"] <= 0.97
    assert table.loc["mean", "fdp"] <= 0.06
    assert (table["f05"] - table["edgeR_f05"]).drop("mean").mean() > 0


@pytest.mark.shared
@pytest.mark.parametrize("dataset", ["paper_2b", "lowdepth_2b"])
def test_it_beats_every_valid_r_workflow_on_splatter_studies(dataset):
    truth = pd.read_csv(folder(dataset) / "genes.tsv", sep="\t", index_col="gene")["true_log2fc"]

    def scores(table):
        calls = Calls.of(table["effect"].to_numpy(), np.log10(table["pvalue"].clip(lower=1e-300).to_numpy()))
        return truth_scores(calls, truth[table["gene"]].to_numpy())

    stored = pd.read_csv(folder(dataset) / "results.tsv.gz", sep="\t")
    best = pd.DataFrame(scores(table) for _, table in stored.groupby("workflow")).query("fdp <= 0.1").max()
    ours = scores(scverdict.test(folder(dataset), recipe="paper", **DESIGN))
    assert ours["f05"] > best["f05"]
    assert ours["paupr"] > best["paupr"]
    assert ours["fdp"] <= 0.1


def genes_of(study, **options):
    results = scverdict.test(SHARED / "data" / study, donor="donor", **options)
    return results.set_index("symbol").sort_values("log10_pvalue")


@pytest.mark.shared
def test_interferon_raises_its_known_genes():
    genes = genes_of("kang_bcells", condition="group", reference="ctrl")
    known = genes.loc[["ISG15", "ISG20", "IFI6", "IFIT1", "IFIT3", "MX1", "LY6E", "OAS1"]]
    assert (known["qvalue"] < 1e-5).all()
    assert (known["effect"] > 2).all()


@pytest.mark.shared
def test_sex_shows_in_xist_and_the_y_genes():
    genes = genes_of("velmeshev_asd", condition="sex", reference="M", subset=["cell_type=Microglia"])
    called = genes[genes["qvalue"] < 0.05]
    assert called.loc["XIST", "effect"] > 5
    assert (called.loc[["UTY", "USP9Y", "NLGN4Y", "TTTY14"], "effect"] < -3).all()
    assert len(called) < 15


@pytest.mark.shared
def test_the_knocked_out_gene_comes_first():
    genes = genes_of("pig_airway_cf", condition="group", reference="WT", subset=["cell_type=Secretory cell"])
    assert genes.index[0] == "CFTR"
    assert genes.loc["CFTR", "effect"] < -1


@pytest.mark.shared
def test_unchanged_macrophages_give_nothing():
    assert (genes_of("macrophage_repeat", condition="group", reference="time0")["qvalue"] < 0.05).sum() == 0


@pytest.mark.shared
@pytest.mark.parametrize(("cell_type", "sizes"), [("CD14+ Monocytes", (4, 4)), ("CD4 T cells", (3, 3))])
def test_random_donor_splits_give_next_to_nothing(calibration, cell_type, sizes):
    def split(seed):
        return calibration["from_real"](SHARED / "data" / "kang_ctrl_null", cell_type, sizes, False, seed)

    rows = calibration["measure"]({"split": split}, range(15), ["Mixed"])
    assert rows["false_discoveries"].median() == 0
    assert rows["false_discoveries"].mean() < 1.5
    assert rows["false_positive_pct"].mean() < 6.5


@pytest.mark.shared
def test_random_splits_of_deep_bursty_cells_give_next_to_nothing(calibration):
    adata = calibration["read_study"](SHARED / "data" / "islam", None)
    adata = adata[adata.obs["group"] == "ESC"].copy()
    rng, calls = np.random.default_rng(0), []
    for _ in range(5):
        adata.obs["half"] = np.where(rng.permutation(adata.n_obs) % 2, "a", "b")
        results = scverdict.test(adata, condition="half", reference="a", cells_are_replicates=True)
        calls.append((results["qvalue"] < 0.05).sum())
    assert np.mean(calls) < 1
