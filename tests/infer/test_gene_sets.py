import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from support.answers import answered, write_sets
from support.reference import SHARED
from support.rscript import run_r
from support.studies import PAIRED, make_study, nested, paired, with_counts

UP, DOWN = np.arange(0, 20, 2), np.arange(1, 20, 2)


def sets_of(data, path, **options):
    return answered(data, gene_sets=path, **options).tables["gene_sets"].set_index("gene_set")


def programmes(seed, samples):
    """Sixty sets of eight genes, which move together from sample to sample, whatever the condition."""
    rng, study = np.random.default_rng(seed), make_study(samples, cells=20, genes=480, changed=0, seed=seed)
    factor = np.exp(rng.normal(0, 0.3, (len(samples), 60))).repeat(8, axis=1).repeat(20, axis=0)

    def edit(counts):
        counts[:] = rng.poisson(counts * factor)

    return with_counts(study, edit), {f"s{k}": np.arange(8) + 8 * k for k in range(60)}


@pytest.mark.parametrize("samples", [nested(5), paired(5), paired(3) + nested(3)])
def test_genes_that_move_together_between_donors_are_no_evidence(tmp_path, samples):
    tables = []
    for seed in range(6):
        study, sets = programmes(seed, samples)
        tables.append(sets_of(study, write_sets(tmp_path, **sets), **PAIRED))
    below = (pd.concat(tables)[["pvalue", "competitive_pvalue"]] < 0.05).mean()
    assert below.between(0.015, 0.085).all()


@pytest.mark.r("edgeR")
def test_sets_are_ordered_as_by_fry_and_camera(tmp_path):
    study, sets = programmes(0, nested(8))
    ours = sets_of(study, write_sets(tmp_path, **sets), **PAIRED).loc[list(sets)]
    theirs = run_r(
        """library(edgeR); x <- cbind(1, rep(0:1, each = 8)); v <- voom(calcNormFactors(DGEList(y)), x)
        sets <- split(1:480, rep(1:60, each = 8))
        data.frame(fry = fry(v, sets, x, sort = "none")$PValue,
                   camera = camera(v, sets, x, inter.gene.cor = NA, sort = FALSE)$PValue)""",
        y=study.X.toarray().reshape(16, 20, -1).sum(axis=1).T,
    )
    assert spearmanr(ours["pvalue"], theirs["fry"])[0] > 0.9
    assert spearmanr(ours["competitive_pvalue"], theirs["camera"])[0] > 0.9


def test_direction_leading_genes_and_what_could_not_be_matched(tmp_path):
    study = make_study(paired(5), genes=200, changed=20, log2fc=1)
    path = write_sets(tmp_path, up=[*UP, 100, 900], down=DOWN, still=range(50, 55), small=[0, 2, 4, 6, 901])
    answers = answered(study, gene_sets=path, **PAIRED)
    table = answers.tables["gene_sets"].set_index("gene_set")
    assert table.index[-1] == "still"
    assert (table[["qvalue", "competitive_qvalue"]] < 0.05).sum(axis=1).to_dict() == {
        "up": 2,
        "down": 2,
        "still": 0,
    }
    assert table.loc["up", ["direction", "genes", "unmatched"]].tolist() == ["up", 11, 1]
    assert table.loc["down", "log2fc"] == pytest.approx(-1, abs=0.1)
    assert set(table.loc["down", "leading_genes"].split()) == set(study.var_names[DOWN])
    counts = answers.tables["gene_set_matches"].iloc[0]
    assert counts[["sets", "sets_unmatched", "members_unmatched"]].tolist() == [4, 1, 2]
    mirrored = sets_of(study, path, **PAIRED | {"reference": "stim"}).loc[table.index]
    assert_allclose(mirrored["activity"], -table["activity"], rtol=1e-3)


def test_signed_weights_find_a_regulator_whose_targets_move_both_ways(tmp_path):
    study = make_study(nested(5), genes=200, changed=20, log2fc=1)
    targets = pd.DataFrame({"target": study.var_names[:20]})
    signs = {"active": (-1) ** np.arange(20), "repressed": -((-1) ** np.arange(20)), "unsigned": 1}
    net = pd.concat(targets.assign(source=name, weight=weight) for name, weight in signs.items())
    net.to_csv(tmp_path / "net.csv", index=False)
    activity = sets_of(study, tmp_path / "net.csv", **PAIRED)["activity"]
    assert activity["active"] > 8
    assert activity["repressed"] == pytest.approx(-activity["active"])
    assert abs(activity["unsigned"]) < 3


def test_a_set_that_moves_like_all_other_genes_moves_but_does_not_stand_out(tmp_path):
    study = make_study(nested(6), genes=200, changed=60, log2fc=1)
    table = sets_of(
        study, write_sets(tmp_path, like=[0, 2, 4, *range(150, 159)], other=range(160, 170)), **PAIRED
    )
    assert table.loc["like", "pvalue"] < 0.01
    assert table.loc["like", "competitive_pvalue"] > 0.05


def test_a_joint_test_finds_a_set_that_rises_and_falls(tmp_path):
    doses = {"a": 0, "b": 1, "c": 0}
    samples = [{**sample, "dose": doses[sample["group"]]} for sample in paired(4, doses)]
    study, path = (
        make_study(samples, genes=200, changed=20, log2fc=1),
        write_sets(tmp_path, up=UP, no=range(50, 60)),
    )
    table = sets_of(study, path, formula="~ group", hypothesis=["group"], donor="donor")
    assert (table["competitive_qvalue"] < 0.05).to_dict() == {"up": True, "no": False}
    assert table["log2fc"].isna().all()


def test_cells_as_replicates_give_no_p_value(tmp_path):
    options = {"condition": "group", "reference": "ctrl", "cells_are_replicates": True}
    answers = answered(make_study(nested(1)), gene_sets=write_sets(tmp_path, up=UP), **options)
    assert set(answers.tables) == {"genes"}
    assert "donors as replicates" in answers.notes[0].message


@pytest.fixture(scope="module")
def kang():
    sets = SHARED / "data" / "known_genes" / "wikipathways_2021_human.gmt.gz"
    return answered(SHARED / "data" / "kang_pbmc", cell_type="cell_type", gene_sets=sets, **PAIRED).tables


@pytest.mark.shared
def test_interferon_leads_in_all_five_cell_types(kang):
    first = (
        kang["gene_sets"].groupby("cell_type").head(3).query("qvalue < 0.05 and competitive_qvalue < 0.05")
    )
    assert first.loc[first["gene_set"].str.contains("interferon"), "cell_type"].nunique() == 5
    assert kang["response_sizes"].set_index("cell_type")["rms_log2fc"].idxmax() == "CD14+ Monocytes"


@pytest.mark.shared
def test_ambient_rna_needs_a_source_that_changes_enough(kang):
    flags = kang["genes"].query("called").set_index(["cell_type", "symbol"])["flags"]
    assert "ambient" not in flags["CD14+ Monocytes", "APOBEC3G"]
    assert "likely ambient RNA (CD14+ Monocytes)" in flags["CD4 T cells", "CCL8"]
