"""A quick run of benchmarks/mixed_calibration.py, and the known answers of real studies."""

import mixed_calibration as calibration
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.io import mmread
from support.reference import SHARED

import scverdict
from scverdict.errors import InputError

INDUCED = ["ISG15", "ISG20", "IFI6", "IFIT1", "IFIT3", "MX1", "LY6E", "OAS1"]
KANG = {"condition": "group", "reference": "ctrl", "donor": "donor"}


def read(study):
    folder = SHARED / "data" / study
    cells = pd.read_csv(folder / "cells.tsv", sep="\t", dtype=str, index_col="cell")
    genes = pd.read_csv(folder / "genes.tsv", sep="\t", index_col=0)
    return AnnData(mmread(folder / "counts.mtx.gz").T.tocsr(), cells, genes)


@pytest.mark.parametrize("part", ["donor_kinds", "design_kinds"])
def test_simulated_designs(part):
    """One study is too noisy to bound its FDP, so only the mean over the kinds is held to that."""
    kinds = getattr(calibration, part)(genes=1000)
    table = calibration.summarise(calibration.measure(kinds, [0, 1], ["Mixed"]))
    assert table["coverage"].between(0.92, 0.98).all(), table["coverage"].to_string()
    assert 0.93 <= table.loc["mean", "coverage"] <= 0.97
    assert table.loc["mean", "fdp"] <= 0.06
    assert table.loc["mean", "f05"] > 0.6


def genes_of(study, **options):
    results = scverdict.test(SHARED / "data" / study, donor="donor", **options)
    return results.set_index("symbol").sort_values("log10_pvalue")


@pytest.mark.shared
def test_interferon_raises_its_known_genes():
    genes = genes_of("kang_bcells", condition="group", reference="ctrl")
    known = genes.loc[INDUCED]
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


@pytest.fixture(scope="module")
def kang():
    return scverdict.test(SHARED / "data" / "kang_pbmc", cell_type="cell_type", **KANG)


@pytest.mark.shared
def test_weak_genes_are_found(kang):
    called = kang[kang["qvalue"] < 0.05].groupby("cell_type", observed=True)["symbol"].agg(set)
    assert {"STAT1", "IFI44", "OAS2", "OAS3"} <= called["NK cells"]
    assert {"SIGLEC1", "CD274"} <= called["CD14+ Monocytes"]


@pytest.mark.shared
def test_a_broad_response_leaves_its_doubt_in_the_intervals(kang):
    """Nearly every gene moves in monocytes, and few in T cells."""
    least = kang.groupby("cell_type", observed=True)["standard_error"].min()
    assert least["CD14+ Monocytes"] > 0.12
    assert least["CD4 T cells"] < 0.06


@pytest.mark.shared
def test_a_panel_of_induced_genes_has_a_sound_zero_or_none(tmp_path):
    adata, steady = read("kang_bcells"), ["ACTB", "RPL10", "MALAT1"]
    panel = adata[:, adata.var_names.isin(INDUCED + steady)].copy()
    sums = pd.DataFrame(panel.X.toarray(), columns=panel.var_names)
    sums = sums.groupby([panel.obs[name].to_numpy() for name in ("donor", "group")]).sum()
    labels = sums.index.to_frame(index=False, name=["donor", "group"]).rename(index=str)
    summed = AnnData(sums.to_numpy(), labels, panel.var)
    with pytest.raises(InputError, match="--reference-genes"):
        scverdict.test(summed, min_cells=1, **KANG)
    (tmp_path / "steady.txt").write_text("\n".join(steady))
    told = scverdict.test(summed, min_cells=1, reference_genes=tmp_path / "steady.txt", **KANG)
    for genes in (told.set_index("gene"), scverdict.test(panel, **KANG).set_index("gene")):
        assert genes.loc["ISG20", "effect"] == pytest.approx(3.4, abs=0.5)
        assert (genes.loc[INDUCED, "qvalue"] < 0.001).all()
        assert genes.loc["MALAT1", "qvalue"] > 0.05


@pytest.mark.shared
def test_random_donor_splits_give_next_to_nothing():
    adata, rng, any_call = read("kang_ctrl_null"), np.random.default_rng(0), []
    donors = adata.obs["donor"].unique()
    for _ in range(8):
        adata.obs["group"] = np.where(adata.obs["donor"].isin(rng.permutation(donors)[:4]), "ctrl", "other")
        results = scverdict.test(adata, cell_type="cell_type", **KANG)
        any_call += list(results.groupby("cell_type", observed=True)["qvalue"].min() < 0.05)
    assert np.mean(any_call) <= 0.15


@pytest.mark.shared
def test_random_splits_of_deep_bursty_cells_give_next_to_nothing():
    adata = read("islam")
    adata = adata[adata.obs["group"] == "ESC"].copy()
    rng, calls = np.random.default_rng(0), []
    for _ in range(5):
        adata.obs["half"] = np.where(rng.permutation(adata.n_obs) % 2, "a", "b")
        results = scverdict.test(adata, condition="half", reference="a", cells_are_replicates=True)
        calls.append((results["qvalue"] < 0.05).sum())
    assert np.mean(calls) < 1
