"""The native corrections against the R originals."""

import numpy as np
import pandas as pd
import pytest
from concordance import concordance, signed_log_p
from support.corrections import cells_of, dense, input_of, reference_cells, run_correction
from support.reference import DATASETS, DESIGN, SHARED, SMALL, folder, r_result, r_step
from support.rscript import run_r

import scverdict
from scverdict.correct import risc, seurat
from scverdict.correct.scmerge import unwanted_variation
from scverdict.correct.sctransform import regularised_model
from scverdict.correct.stable_genes import stability_index
from scverdict.recipes import PAPER, STANDARD
from scverdict.score.truth import Calls, paupr

LEAST_CONCORDANCE = {
    **dict.fromkeys(["Combat_Wilcox", "Combat_limmatrend", "limma_BEC_Wilcox"], 0.995),
    **dict.fromkeys(["MNN_Wilcox", "MNN_limmatrend", "RISC_Wilcox", "RISC_limmatrend", "RISC_QP"], 0.995),
    **dict.fromkeys(["Seurat_Wilcox", "ZW_edgeR", "ZW_DESeq2"], 0.98),
}


def r_matrix(name):
    return r_step(name).to_numpy().T


def results(dataset, workflows):
    table = scverdict.test(folder(dataset), **DESIGN, workflow=list(workflows), recipe="paper")
    return {name: table[table["workflow"] == name].set_index("gene") for name in workflows}


@pytest.mark.parametrize("dataset", DATASETS)
def test_workflows_agree_with_r(dataset):
    for name, ours in results(dataset, LEAST_CONCORDANCE).items():
        theirs = r_result(dataset, name).loc[ours.index]
        assert concordance(signed_log_p(ours), signed_log_p(theirs)) >= LEAST_CONCORDANCE[name], name


@pytest.mark.shared
def test_corrections_that_are_random_in_r_rank_genes_as_well_as_published():
    published = pd.read_csv(SHARED / "reference/published/scores.tsv", sep="\t", index_col=[0, 1])["paupr"]
    truth = pd.read_csv(folder("paper_2b") / "genes.tsv", sep="\t", index_col="gene")["true_log2fc"]
    for name, ours in results("paper_2b", ["scMerge_Wilcox", "scMerge_limmatrend", "ZW_BEC_Wilcox"]).items():
        calls = Calls.of(ours["effect"].to_numpy(), ours["log10_pvalue"].to_numpy())
        score = paupr(calls, truth[ours.index].to_numpy())
        assert score == pytest.approx(published["simul5", name], abs=0.04), name


@pytest.mark.parametrize(
    ("name", "tolerance"), [("Combat", 1e-5), ("limma_BEC", 1e-5), ("RISC", 1e-5), ("MNN", 1e-6)]
)
def test_corrected_values(name, tolerance):
    values = dense(run_correction(name, reference_cells(), PAPER).values)
    np.testing.assert_allclose(values, r_matrix(f"{name}.corrected"), rtol=0, atol=tolerance)


def test_risc_normalisation():
    cells = reference_cells()
    values = risc.normalise(cells.counts, cells.batch.astype(np.int32))
    np.testing.assert_allclose(values.toarray(), r_matrix("RISC.normalised"), rtol=1e-6)


@pytest.mark.r("sva")
def test_combat_with_a_batch_of_one_cell_and_a_gene_that_another_lacks():
    counts = reference_cells().counts[:60].toarray()
    batch = np.repeat([0, 1, 2], [30, 29, 1])
    counts[batch == 1, 0] = 0
    cells = cells_of(counts, batch)
    theirs = run_r("sva::ComBat(x, batch)", x=input_of("Combat", cells).values.toarray().T, batch=batch)
    correction = run_correction("Combat", cells, STANDARD)
    np.testing.assert_allclose(correction.values, theirs.to_numpy().T, atol=1e-10)
    assert "one cell" in correction.notes[0]
    assert "constant in a batch" in correction.notes[1]


def test_zinb_wave_weights_and_values():
    correction = run_correction("ZW_BEC", reference_cells(), PAPER)
    error = np.abs(correction.weights - r_matrix("ZW.weights"))
    assert error.mean() < 1e-4
    assert error.max() < 0.03
    assert concordance(correction.values.ravel(), r_matrix("ZW_BEC.corrected").ravel()) > 0.98


def test_ruv_given_the_same_controls():
    cells = input_of("scMerge", reference_cells())
    controls = np.flatnonzero(r_step("scMerge.genes")["is_control"])
    factors, effects = unwanted_variation(cells.values, cells.batch, cells.group, controls, seed=0)
    np.testing.assert_allclose(cells.values - factors @ effects.T, r_matrix("scMerge.corrected"), atol=1e-4)


def test_stability_index():
    theirs = r_step("scMerge.genes")["seg_index"].to_numpy()
    rated, index = stability_index(reference_cells().counts)
    np.testing.assert_array_equal(rated, np.flatnonzero(~np.isnan(theirs)))
    # R's random start takes a few genes to another optimum.
    assert np.median(np.abs(index - theirs[rated])) < 0.01


def test_sctransform():
    cells, theirs = reference_cells(), r_step("Seurat.genes")
    lines, dispersion = regularised_model(cells.counts, cells.batch, np.log(cells.library_size))
    np.testing.assert_allclose(1 / dispersion, theirs["theta"], rtol=0.02)
    np.testing.assert_allclose(lines[0, 1] * np.log(10), theirs["log_umi:batchBatch1"], atol=0.05)
    values = run_correction("Seurat", cells, PAPER).values.toarray()
    assert np.isclose(values, r_matrix("Seurat.corrected")).mean() > 0.999


@pytest.mark.parametrize(
    ("dataset", "n_weighed"), [("small_4b", 40), pytest.param("paper_2b", 100, marks=pytest.mark.shared)]
)
def test_anchor_integration(dataset, n_weighed, monkeypatch):
    monkeypatch.setattr(seurat, "_WEIGHED_ANCHORS", n_weighed)
    theirs = pd.read_csv(SMALL.parent / "seurat" / f"{dataset}.tsv.gz", sep="\t").to_numpy()
    cells = reference_cells(dataset)
    before = input_of("MNN", cells).values[:, :10].toarray()
    after = run_correction("Seurat", cells, STANDARD).values[:, :10]
    assert concordance((after - before).ravel(), (theirs - before).ravel()) > 0.995
