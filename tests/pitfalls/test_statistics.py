"""Statistical and numerical faults that other tools are known to have."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support.studies import PAIRED, assert_same_numbers, make_study, nested, paired, with_counts

import scverdict
from scverdict.options import Options
from scverdict.study.prepare import prepare

PSEUDOBULK = [f"Pseudobulk_{test}_Cov" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend")]
AWARE = ["Mixed", *PSEUDOBULK]
ON_CELLS = ["Raw_Wilcox", "MAST", "limmatrend", "limmavoom", "DESeq2", "edgeR"]
CELLS = {"condition": "group", "reference": "ctrl", "cells_are_replicates": True}


def two_groups(counts):
    groups = np.repeat(["ctrl", "stim"], counts.shape[0] // 2)
    return anndata.AnnData(counts, obs=pd.DataFrame({"group": groups}, index=map(str, range(len(groups)))))


def test_only_cell_level_tests_mistake_donors_for_the_condition(run):
    study = make_study(nested(), cells=300, genes=200, changed=0, sample_sd=0.2)
    table = run(study, **PAIRED, workflow=[*AWARE, "Raw_Wilcox"])
    calls = (table["qvalue"] < 0.05).groupby(table["workflow"]).sum()
    assert calls[AWARE].max() <= 3
    assert calls["Raw_Wilcox"] > 50


def test_one_gene_that_takes_half_the_reads_moves_no_other(run):
    study = make_study(nested(), genes=201, changed=0)
    stimulated = (study.obs["group"] == "stim").to_numpy()
    flooded = with_counts(study, lambda dense: np.copyto(dense[:, 0], dense.sum(axis=1), where=stimulated))
    table = run(flooded, **PAIRED, workflow=[*AWARE, "Raw_Wilcox"])
    assert table.groupby("workflow")["effect"].median()[AWARE].abs().max() < 0.1
    assert "Nearly all calls go one way" in table.attrs["said"]
    assert "Depth tracks the condition" in table.attrs["said"]


def test_a_gene_that_is_zero_in_one_group_is_tested_and_one_that_is_always_zero_is_not(run):
    study = make_study(nested())
    stimulated = (study.obs["group"] == "stim").to_numpy()

    def edit(dense):
        dense[:, 10] = stimulated * np.random.default_rng(0).poisson(50, len(dense))
        dense[:, 11] = 0

    table = run(with_counts(study, edit), **PAIRED, workflow=AWARE + ON_CELLS)
    switched_on, absent = table[table["gene"] == "g010"], table[table["gene"] == "g011"]
    assert switched_on["effect"].between(1, 20).all()
    assert (switched_on["pvalue"] < 0.01).all()
    assert absent["pvalue"].isna().all()
    assert set(absent["status"]) == {"too few counts"}


def test_ties_are_corrected_for_and_sorted_by_gene(run):
    tied = np.array([0, 0, 0, 1, 0, 0, 1, 1])
    study = two_groups(np.column_stack([np.full(8, 5), tied, tied, 10 - 2 * tied]))
    study.var_names = ["constant", "z", "a", "filler"]
    table = run(study, **CELLS, workflow="Raw_Wilcox", recipe="paper").set_index("gene")
    expected = stats.mannwhitneyu(tied[4:], tied[:4], method="asymptotic").pvalue
    assert table.loc[["a", "z"], "pvalue"].tolist() == pytest.approx([expected] * 2)
    assert table.loc["constant", "pvalue"] == 1
    assert table.index.get_loc("a") < table.index.get_loc("z")


def with_stored_zeros(dense):
    stored = sparse.csr_matrix(dense + 1)
    stored.data -= 1
    return stored


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix, with_stored_zeros])
def test_the_storage_of_the_counts_changes_nothing(run, form):
    study = make_study(paired())
    other = anndata.AnnData(form(study.X.toarray()), obs=study.obs, var=study.var)
    workflows = [*AWARE, *ON_CELLS, "Combat_Wilcox"]
    assert_same_numbers(run(other, **PAIRED, workflow=workflows), run(study, **PAIRED, workflow=workflows))


@pytest.mark.parametrize(("dtype", "first", "second"), [(np.float32, 2**24, 1), (np.uint8, 200, 100)])
def test_sums_do_not_overflow(dtype, first, second):
    counts = np.tile([[first, 20], [second, 20], [0, 20]], (2, 1)).astype(dtype)
    study, _ = prepare(two_groups(sparse.csr_matrix(counts)), Options.parse(CELLS))
    assert study.sums.toarray()[:, 0].tolist() == [first + second] * 2


def test_rank_sums_of_many_cells_do_not_overflow(run):
    counts = np.random.default_rng(0).poisson([1, 3, 20], (100_000, 3))
    table = run(two_groups(counts), **CELLS, workflow="Raw_Wilcox").set_index("gene")
    shares = counts[:, 0] / counts.sum(axis=1)
    assert table.loc["0", "pvalue"] == pytest.approx(
        stats.mannwhitneyu(*np.split(shares, 2)).pvalue, rel=1e-3
    )


def test_size_factors_tolerate_a_zero_in_every_gene(run):
    def edit(dense):
        for gene in range(dense.shape[1]):
            dense[40 * (gene % 4) :][:40, gene] = 0

    table = run(with_counts(make_study(nested(2)), edit), **PAIRED, workflow="Pseudobulk_DESeq2")
    assert table["pvalue"].notna().sum() > 50
    assert "zero" in table.attrs["said"]


def test_underflowing_pvalues_still_rank_the_stronger_gene_first(run):
    means = np.full((4000, 50), 5.0)
    means[2000:, :2] *= [3, 6]
    table = run(two_groups(np.random.default_rng(0).poisson(means)), **CELLS, workflow=["Mixed", *ON_CELLS])
    for _, ranked in table.groupby("workflow"):
        assert ranked["gene"].iloc[:2].tolist() == ["1", "0"]
        assert -np.inf < ranked["log10_pvalue"].iloc[0] < ranked["log10_pvalue"].iloc[1] < -308


def test_every_log2fc_reads_one_for_a_doubling(run):
    study = make_study(paired(), cells=80, genes=200, changed=0, sample_sd=0.01)
    mean = (
        np.where(study.obs["group"] == "stim", 20, 10) * study.X.sum(axis=1).A1 / study.X.sum(axis=1).mean()
    )
    doubled = with_counts(study, lambda dense: np.copyto(dense[:, 0], np.random.default_rng(0).poisson(mean)))
    others = [
        "LogN_FEM",
        "DESeq2_FEM",
        "edgeR_wFisher",
        "Combat_Wilcox",
        "Combat_limmatrend",
        "RISC_QP",
        "monocle",
    ]
    gene = run(doubled, **PAIRED, workflow=[*AWARE, *ON_CELLS, *others]).query("gene == 'g000'")
    fold_changes = gene[gene["effect_scale"] == "log2fc"].set_index("workflow")["effect"]
    assert set(AWARE) <= set(fold_changes.index)
    assert fold_changes.to_dict() == pytest.approx(dict.fromkeys(fold_changes.index, 1), abs=0.15)


def test_every_gene_has_a_row_and_every_missing_pvalue_a_reason(run):
    study = with_counts(
        make_study(nested(), changed=0), lambda dense: (dense[1:, 0].fill(0), dense.put(1, 1e5))
    )
    table = run(study, **PAIRED, workflow=AWARE)
    assert table.groupby("workflow").size().eq(study.n_vars).all()
    assert ((table["status"] == "ok") == table["pvalue"].notna()).all()
    deseq2 = table[table["workflow"] == "Pseudobulk_DESeq2_Cov"].set_index("gene")
    assert "outlier" in deseq2.loc["g001", "status"]
    tested = deseq2.dropna(subset="pvalue")
    np.testing.assert_allclose(tested["qvalue"], stats.false_discovery_control(tested["pvalue"]), rtol=1e-8)


def test_a_wide_sparse_matrix_is_never_made_dense():
    rng = np.random.default_rng(0)
    counts = sparse.random_array((20_000, 4_000), density=0.005, format="csr", rng=rng).ceil()
    study = two_groups(counts)
    study.obs["donor"] = np.arange(study.n_obs) % 2
    workflows = ["Mixed", "Pseudobulk_edgeR_Cov", "Raw_Wilcox", "limmatrend_Cov", "MAST"]
    tracemalloc.start()
    table = scverdict.test(study, **PAIRED, workflow=workflows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table["pvalue"].notna().mean() > 0.9
    assert peak < 20_000 * 4_000 * 4 / 2
