from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csc_array
from support.observations import cells, draw_counts
from support.reference import DESIGN, SMALL, r_step
from support.rscript import run_r

import scverdict
from scverdict.de import limma_trend, limma_voom
from scverdict.errors import Skip
from scverdict.recipes import PAPER, STANDARD
from scverdict.stats.normalise import log_cpm, per_ten_thousand

REPORT = """
    k <- ncol(X); top <- topTable(fit, k, Inf, sort.by = 'none', confint = TRUE)
    data.frame(top, se = fit$stdev.unscaled[, k] * sqrt(fit$s2.post))"""
TMM = "library(edgeR); y <- calcNormFactors(DGEList(t(counts)))"
TREND = f"{TMM}; fit <- eBayes(lmFit(cpm(y, log = TRUE, prior.count = 3), X), trend = TRUE); {REPORT}"
VOOM = f"{TMM}; fit <- eBayes(lmFit(voom(y, X), X)); {REPORT}"


def general_design(unit):
    """Sums with a numeric condition and two covariates, or cells with two covariates of their own."""
    rng = np.random.default_rng(1)
    counts, group, batch = (
        draw_counts(15, 600, level=3) if unit == "sums" else draw_counts(150, 600, level=-1)
    )
    counts[:, 1] = counts[group == 0, 2] = counts[batch == 1, 3] = 0
    covariates = rng.normal(2000, 3, (len(group), 2))
    if unit == "sums":
        return cells(counts, rng.normal(size=15), batch, covariates, normalise=log_cpm, unit=unit)
    return cells(counts, group, batch, varying=covariates.T, normalise=log_cpm)


@pytest.mark.r("edgeR")
@pytest.mark.parametrize("unit", ["sums", "cells"])
@pytest.mark.parametrize(
    ("method", "code"), [(limma_trend, TREND), (limma_voom, VOOM)], ids=["trend", "voom"]
)
def test_matches_limma_on_a_general_design(unit, method, code):
    observations = general_design(unit)
    r = run_r(code, counts=observations.counts.toarray(), X=observations.model.matrix())
    ours = method.test(observations, STANDARD)
    assert_allclose(ours.effect, r["logFC"], atol=1e-9)
    assert_allclose(ours.standard_error, r["se"], rtol=1e-7)
    assert_allclose(ours.log10_pvalue, np.log10(r["P.Value"]), atol=1e-6)
    assert_allclose(ours.interval, r[["CI.L", "CI.R"]], atol=1e-7)
    assert ours.effect_scale == ("log2fc" if unit == "sums" else "mean_log2_difference")


@pytest.mark.r("edgeR")
def test_adjusted_pseudobulk_trend_matches_limma():
    sums = r_step("Pseudobulk.counts")
    batch = np.unique(sums.columns.str.split("_").str[0], return_inverse=True)[1]
    matrix = np.column_stack([np.eye(4)[batch], sums.columns.str.endswith("case")])
    r = run_r(TREND, counts=sums.to_numpy().T, X=matrix)
    ours = scverdict.test(SMALL, **DESIGN, workflow=["Pseudobulk_limmatrend_Cov"], recipe="paper")
    assert_allclose(ours.set_index("gene").loc[sums.index, "pvalue"], r["P.Value"], rtol=1e-7)


def test_trend_reads_sparse_and_dense_corrected_values_alike():
    counts, group, _ = draw_counts(80, 600)
    plain = cells(counts, group, normalise=per_ten_thousand)
    expected = limma_trend.test(plain, PAPER)
    dense = np.asfortranarray(plain.values.toarray())
    for corrected, close in ((csc_array(dense), 1e-8), (dense - 3, 1e-8), (dense.astype(np.float32), 1e-4)):
        ours = limma_trend.test(replace(plain, scale=None, corrected=corrected), PAPER)
        assert_allclose(ours.log10_pvalue, expected.log10_pvalue, atol=close)
        assert ours.effect_scale == "corrected_difference"


@pytest.mark.parametrize("method", [limma_trend, limma_voom])
def test_a_doubling_in_sums_reads_one(method):
    group = np.arange(8) % 2
    counts = np.random.default_rng(0).poisson(np.geomspace(5e4, 100, 200), (8, 200))
    counts[group == 1, 0] *= 2
    assert method.test(cells(counts, group, normalise=log_cpm, unit="sums"), STANDARD).effect[
        0
    ] == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("method", [limma_trend, limma_voom])
def test_two_samples_are_skipped(method):
    with pytest.raises(Skip, match="no residual degrees of freedom"):
        method.test(cells([[1, 2, 3], [4, 1, 9]], [0, 1], normalise=log_cpm, unit="sums"), STANDARD)


@pytest.mark.parametrize("method", [limma_trend, limma_voom])
@pytest.mark.parametrize("n_genes", [2, 3, 8])
def test_a_few_genes_and_huge_counts_give_p_values(method, n_genes):
    counts, group, _ = draw_counts(4, n_genes, level=25)
    estimates = method.test(cells(counts, group, normalise=log_cpm, unit="sums"), PAPER)
    assert np.isfinite(estimates.log10_pvalue).all()
