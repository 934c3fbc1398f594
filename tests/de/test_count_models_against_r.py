"""edgeR, DESeq2 and monocle against stored intermediate values, and against R itself on real studies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from concordance import concordance, signed_log_p
from numpy.testing import assert_allclose, assert_array_equal
from support.count_models import as_table, codes, gamma_poisson, observations, read_folder
from support.reference import SHARED, SMALL, r_step
from support.rscript import run_r

from scverdict.de import deseq2, edger, edger_model, edger_weighted, monocle
from scverdict.recipes import PAPER, STANDARD


def small(name):
    """The input of the workflow with this name."""
    counts, cells = read_folder(SMALL)
    if name.startswith("Pseudobulk"):
        sums = pd.DataFrame(counts).groupby([cells["batch"], cells["group"]]).sum()
        counts, cells = sums.to_numpy(), sums.index.to_frame()
    made = observations(
        counts,
        cells["group"] == "case",
        codes(cells["batch"]) if name.endswith("_Cov") else None,
        unit="sums" if name.startswith("Pseudobulk") else "cells",
        weights=r_step("ZW.weights").to_numpy(np.float32).T if name.startswith("ZW") else None,
    )
    return replace(made, model=made.model.with_varying(made.detection_rate)) if "DetRate" in name else made


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("edgeR", PAPER),
        ("edgeR_Cov", PAPER),
        ("edgeR_default_Cov", STANDARD),
        ("edgeR_DetRate_Cov", PAPER),
        ("Pseudobulk_edgeR", PAPER),
        ("Pseudobulk_edgeR_Cov", STANDARD),
        ("ZW_edgeR", PAPER),
        ("ZW_edgeR_Cov", PAPER),
    ],
)
def test_edger_matches_the_stored_steps(name, recipe):
    theirs, given = r_step(f"{name}.genes"), small(name)
    dispersions = edger_model.estimate_dispersions(edger_model.regression_of(given))
    assert_allclose(dispersions.common, theirs["disp_common"], rtol=1e-4)
    assert_allclose(dispersions.trend, theirs["disp_trended"], rtol=1e-4)
    assert_allclose(dispersions.abundance, theirs["ave_log_cpm"], atol=1e-5)
    ours = (edger_weighted if name.startswith("ZW") else edger).test(given, recipe)
    assert_allclose(ours.log10_pvalue, np.log10(theirs["pvalue"]), atol=1e-4)
    # With batches in the model, edgeR's own fit stops about 1e-4 short of the maximum.
    assert_allclose(ours.effect, theirs["log2fc"], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("DESeq2", PAPER),
        ("DESeq2_Cov", PAPER),
        ("DESeq2_poscounts_Cov", STANDARD),
        ("Pseudobulk_DESeq2", PAPER),
        ("Pseudobulk_DESeq2_Cov", STANDARD),
        ("ZW_DESeq2", PAPER),
        ("ZW_DESeq2_Cov", PAPER),
    ],
)
def test_deseq2_matches_the_stored_steps(name, recipe):
    theirs = r_step(f"{name}.genes")
    ours = deseq2.test(small(name), replace(recipe, deseq2_shrinks_effect=False))
    assert_array_equal(np.isnan(ours.log10_pvalue), theirs["pvalue"].isna())
    assert (
        concordance(signed_log_p(as_table(ours)), signed_log_p(theirs.assign(effect=theirs["wald"])))
        > 0.99999
    )
    assert_allclose(ours.effect, theirs["mle_log2fc"], atol=0.005)
    assert_allclose(ours.standard_error, theirs["mle_se"], rtol=0.015)
    assert bool(ours.notes) != bool(r_step(f"{name}.scalars")["value"]["trend_is_parametric"])


@pytest.mark.parametrize("name", ["DESeq2", "DESeq2_Cov", "ZW_DESeq2_Cov"])
def test_shrunk_effects_match_apeglm(name):
    theirs, ours = r_step(f"{name}.genes"), deseq2.test(small(name), PAPER)
    assert concordance(ours.effect, theirs["apeglm_log2fc"]) > 0.99999
    assert_allclose(ours.standard_error, theirs["apeglm_se"], rtol=0.01)


@pytest.mark.r("edgeR", "zinbwave")
def test_weighted_edger_leaves_out_the_genes_that_zinbwave_does():
    rng = np.random.default_rng(0)
    counts, group = gamma_poisson(rng, np.full((20, 60), 8.0), 0.5), np.arange(20) % 2
    counts[1:, :2], counts[0, :2] = 0, 9
    # The first gene's weights sum to just under the two terms, and the second's to just over.
    weights = np.where(counts > 0, 1, np.append([0.05, 0.06], np.full(58, 0.5)))
    given = observations(counts, group, weights=weights)
    theirs = run_r(
        """library(edgeR)
        y <- calcNormFactors(DGEList(y)); y$weights <- w
        zinbwave::glmWeightedF(glmFit(estimateDisp(y, x), x), independentFiltering = FALSE)$table""",
        y=counts.T,
        w=weights.T,
        x=given.model.matrix(),
    )
    ours = edger_weighted.test(given, STANDARD)
    assert_array_equal(np.flatnonzero(theirs["PValue"].isna()), [0])
    assert_allclose(ours.log10_pvalue, np.log10(theirs["PValue"]), atol=1e-3)
    assert ours.status[0] == "too little weight"


def real_sums_with_a_general_design(rng):
    """Three levels, batches, a categorical and a numeric covariate; the genes with 15 counts or more."""
    counts, cells = read_folder(SHARED / "data" / "velmeshev_asd")
    keep = cells["cell_type"] == cells["cell_type"].mode()[0]
    genes = rng.choice(np.flatnonzero(counts[keep].sum(axis=0) >= 15), 800, replace=False)
    sums = pd.DataFrame(counts[:, genes])[keep].groupby(cells["sample"]).sum().to_numpy()
    samples = cells[keep].groupby("sample").first()
    level = np.where(np.arange(len(samples)) % 4 == 0, 2, codes(samples["group"]))
    # The numeric covariate is standardised, as DESeq2 asks: its fallback optimiser stalls otherwise.
    adjusters = np.column_stack([level == 2, codes(samples["sex"]), rng.normal(size=len(samples))])
    return observations(sums, level == 1, codes(samples["batch"]), adjusters, unit="sums")


def real_cells(study, rng, n_genes=300):
    counts, cells = read_folder(SHARED / "data" / study)
    keep = rng.permutation(len(cells))[:300]
    counts, cells = counts[keep], cells.iloc[keep]
    genes = rng.choice(np.flatnonzero(counts.any(axis=0)), n_genes, replace=False)
    return observations(
        counts[:, genes], codes(cells["group"]), codes(cells["donor"]) if "donor" in cells else None
    )


BOTH_IN_R = """
    suppressMessages({library(edgeR); library(DESeq2)})
    colnames(x) <- paste0("x", 1:ncol(x))
    ql <- glmQLFTest(glmQLFit(estimateDisp(calcNormFactors(DGEList(y)), x), x))$table
    dds <- DESeqDataSetFromMatrix(y, data.frame(g = factor(x[, ncol(x)])), if (ncol(x) == 2) ~ g else x)
    wald <- results(DESeq(dds, sfType = if (cells) "poscounts" else "ratio", quiet = TRUE))
    rbind(data.frame(effect = ql$logFC, pvalue = ql$PValue, qvalue = NA),
          data.frame(effect = wald$log2FoldChange, pvalue = wald$pvalue, qvalue = wald$padj))
"""


@pytest.mark.shared
@pytest.mark.r("edgeR", "DESeq2")
@pytest.mark.parametrize("study", ["velmeshev_asd", "kang_bcells", "islam"])
def test_real_studies_match_r(study):
    rng = np.random.default_rng(0)
    given = real_sums_with_a_general_design(rng) if study == "velmeshev_asd" else real_cells(study, rng)
    both = run_r(BOTH_IN_R, y=given.counts.T.toarray(), x=given.model.matrix(), cells=[given.unit == "cells"])
    for method, theirs in ((edger, both[: len(both) // 2]), (deseq2, both[len(both) // 2 :])):
        ours = method.test(given, replace(STANDARD, deseq2_adjusts_itself=True))
        assert concordance(signed_log_p(as_table(ours)), signed_log_p(theirs)) > 0.999
        assert concordance(ours.effect, theirs["effect"]) > 0.999
    assert_array_equal(np.isnan(ours.qvalue), theirs["qvalue"].isna())
    assert_allclose(ours.qvalue, theirs["qvalue"], atol=0.01)


@pytest.mark.shared
@pytest.mark.r("monocle")
def test_monocle_as_intended_matches_r():
    given = real_cells("kang_bcells", np.random.default_rng(0), n_genes=120)
    theirs = run_r(
        """suppressMessages(library(monocle))
        dimnames(y) <- list(paste0("g", 1:nrow(y)), paste0("c", 1:ncol(y)))
        cells <- AnnotatedDataFrame(data.frame(group = factor(g), row.names = colnames(y)))
        genes <- AnnotatedDataFrame(data.frame(gene_short_name = rownames(y), row.names = rownames(y)))
        cds <- newCellDataSet(as(y, "CsparseMatrix"), cells, genes)
        cds <- estimateDispersions(estimateSizeFactors(cds))
        differentialGeneTest(cds, "~group")[, "pval", drop = FALSE]""",
        y=given.counts.T.toarray(),
        g=given.group,
    )
    ours = monocle.test(given, STANDARD)
    assert not ours.notes
    assert concordance(np.maximum(ours.log10_pvalue, -15), np.log10(theirs["pval"].clip(lower=1e-15))) > 0.995


def test_deseq2_does_not_depend_on_rounding():
    # Two of these genes' searches land so near the top that no further step can show a gain.
    given, rng = small("ZW_DESeq2"), np.random.default_rng(0)
    errors = []
    for _ in range(6):
        nudged = given.weights * (1 - rng.random(given.weights.shape) * 1e-13)
        fit = deseq2.test(replace(given, weights=nudged), replace(PAPER, deseq2_shrinks_effect=False))
        errors.append(fit.standard_error)
    assert_allclose(np.max(errors, axis=0), np.min(errors, axis=0), rtol=1e-5)
