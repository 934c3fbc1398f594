"""Contrasts, joint tests and least sizes of the sample-level models, and voom's donor blocks, beside R."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.count_models import gamma_poisson
from support.observations import cells
from support.rscript import run_r

from scverdict.de import deseq2, edger, limma_trend, limma_voom
from scverdict.engines import tests as originals
from scverdict.recipes import STANDARD
from scverdict.stats.normalise import log_cpm

#: The columns are an age, and the second and third of three levels.
CONTRAST, JOINT = np.array([[0, -0.5, 1]]), np.array([[0, 1, 0], [0, 1, -1.0]])
QUESTIONS = {"contrast": (CONTRAST, 0.0), "joint": (JOINT, 0.0), "least": (CONTRAST, 0.5)}
MODELS = {"edger": edger, "deseq2": deseq2, "limma_voom": limma_voom, "limma_trend": limma_trend}


@cache
def study(n_genes=300, repeated=False, changed=0.2):
    """24 sums in two batches. With `repeated`, eleven donors give one to four of them."""
    rng = np.random.default_rng(3)
    donor = np.repeat(np.arange(11), [1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4]) if repeated else np.arange(24)
    level, batch, age = np.arange(24) % 3, donor % 2, rng.normal(size=24)[donor]
    logs = (
        rng.normal(4, 1.5, n_genes) + rng.normal(0, 0.3, (24, 1)) + rng.normal(0, 0.3, (24, n_genes))[donor]
    )
    logs += (rng.normal(0, 1, (3, n_genes)) * (rng.random(n_genes) < changed))[level]
    counts = gamma_poisson(rng, np.exp(logs), rng.lognormal(-3, 0.5, n_genes))
    if repeated:
        counts[level == 1, :5] = counts[:, 5] = 0
    adjusters = np.column_stack([age, level == 1])
    blocks = donor if repeated else None
    return cells(counts, level == 2, batch, adjusters, normalise=log_cpm, unit="sums", repeated=blocks)


@cache
def fitted(name, **kind):
    return MODELS[name].fit(study(**kind), STANDARD)


IN_R = """
    suppressMessages({library(edgeR); library(DESeq2)})
    colnames(x) <- paste0("x", 1:5); k <- c(0, 0, 0, -0.5, 1); d <- calcNormFactors(DGEList(y))
    ql <- glmQLFit(estimateDisp(d, x), x); one <- glmQLFTest(ql, contrast = k)$table
    edger <- data.frame(effect = one$logFC, contrast = one$PValue, joint = glmQLFTest(ql, 4:5)$table$PValue,
                        least = glmTreat(ql, contrast = k, lfc = 0.5)$table$PValue)
    dds <- DESeq(DESeqDataSetFromMatrix(y, data.frame(x), x), quiet = TRUE); one <- results(dds, contrast = k)
    deseq2 <- data.frame(effect = one$log2FoldChange, contrast = one$pvalue,
                         joint = results(nbinomLRT(dds, full = x, reduced = x[, 1:3]))$pvalue,
                         least = results(dds, contrast = k, lfcThreshold = 0.5)$pvalue)
    spread <- sqrt(attr(dispersionFunction(dds), "varLogDispEsts"))
    deseq2$on_edge <- abs(log(mcols(dds)$dispGeneEst / mcols(dds)$dispFit) - 2 * spread) < 0.005
    # With weights, only a coefficient's test is exact in limma. F is then taken from the residual squares.
    linear <- function(v, ...) {
        fit <- lmFit(v, contrastAsCoef(x, k)$design); one <- eBayes(fit, ...); less <- lmFit(v, x[, 1:3])
        f <- (less$sigma^2 * less$df.residual - fit$sigma^2 * fit$df.residual) / 2 / one$s2.post
        data.frame(effect = fit$coefficients[, 1], contrast = one$p.value[, 1],
                   joint = pf(f, 2, one$df.total, lower.tail = FALSE),
                   least = treat(fit, lfc = 0.5, ...)$p.value[, 1])
    }
    data.frame(edger = edger, deseq2 = deseq2, limma_voom = linear(voom(d, x)),
               limma_trend = linear(cpm(d, log = TRUE, prior.count = 3), trend = TRUE))
"""


@cache
def in_r():
    return run_r(IN_R, y=study().counts.T.toarray(), x=study().model.matrix())


@pytest.mark.r("edgeR", "DESeq2")
@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    ("name", "close"), [("edger", 1e-3), ("deseq2", 0.01), ("limma_voom", 1e-6), ("limma_trend", 1e-6)]
)
def test_questions_match_r(name, close, question):
    ours = fitted(name).test(*QUESTIONS[question])
    # DESeq2's dispersion jumps at two SDs above its trend, and a gene on that edge may fall either way.
    keep = ~(in_r()["deseq2.on_edge"] & (name == "deseq2"))
    theirs = in_r()[keep]
    assert len(theirs) >= 298
    assert_allclose(ours.log10_pvalue[keep], np.log10(theirs[f"{name}.{question}"]), rtol=close, atol=close)
    assert_allclose(
        ours.effect[keep], np.nan if question == "joint" else theirs[f"{name}.effect"], atol=close
    )


@pytest.mark.r("edgeR")
def test_voom_with_donor_blocks_matches_voomlmfit():
    given = study(repeated=True)
    theirs = run_r(
        """library(edgeR); fit <- eBayes(voomLmFit(calcNormFactors(DGEList(y)), x, block = donor))
        data.frame(effect = fit$coefficients[, 5], p = fit$p.value[, 5], df = fit$df.total,
                   r = fit$correlation)""",
        y=given.counts.T.toarray(),
        x=given.model.matrix(),
        donor=given.repeated,
    )
    ours = limma_voom.test(given, STANDARD)
    assert f"{theirs['r'][0]:.2f}" in ours.notes[0]
    assert_allclose(fitted("limma_voom", repeated=True).df, theirs["df"], rtol=0.005)
    assert_allclose(ours.effect, theirs["effect"], atol=0.002)
    assert_allclose(ours.log10_pvalue, np.log10(theirs["p"]), rtol=0.005, atol=0.005)


@pytest.mark.r("edgeR", "DESeq2")
@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(("name", "repeated"), [*((name, False) for name in MODELS), ("limma_voom", True)])
def test_the_r_engine_takes_the_same_questions(name, repeated, question):
    kind = {"n_genes": 100, "repeated": repeated}
    ours = fitted(name, **kind).test(*QUESTIONS[question])
    theirs = getattr(originals, f"fit_{name}")(study(**kind), STANDARD).test(*QUESTIONS[question])
    assert_allclose(theirs.effect, ours.effect, atol=0.01)
    assert theirs.notes == ours.notes
    if (name, question) == ("limma_voom", "joint"):  # limma's F takes the correlation of unweighted estimates
        assert np.median(np.abs(theirs.log10_pvalue - ours.log10_pvalue)) < 0.02
    else:
        assert_allclose(theirs.log10_pvalue, ours.log10_pvalue, rtol=0.02, atol=0.02)


@pytest.mark.parametrize(("name", "repeated"), [*((name, False) for name in MODELS), ("limma_voom", True)])
def test_answers_do_not_depend_on_how_a_question_is_written(name, repeated):
    fit = fitted(name, repeated=repeated)
    one, mirrored = fit.test(CONTRAST, 0.5), fit.test(-2 * CONTRAST, 1.0)
    assert_allclose(mirrored.effect, -2 * one.effect, atol=1e-6)
    assert_allclose(mirrored.log10_pvalue, one.log10_pvalue, atol=1e-5)
    joint = fit.test(np.eye(3)[1:], 0.5)
    assert_allclose(joint.log10_pvalue, fit.test(JOINT).log10_pvalue, atol=1e-5)
    assert "does not apply" in joint.notes[-1]


@pytest.mark.parametrize(
    ("name", "repeated"), [("edger", False), ("limma_voom", False), ("limma_voom", True)]
)
def test_joint_and_least_size_tests_hold_their_level(name, repeated):
    fit = fitted(name, n_genes=3000, repeated=repeated, changed=0)
    assert 0.035 < np.mean(fit.test(JOINT).log10_pvalue < np.log10(0.05)) < 0.065
    assert np.mean(fit.test(CONTRAST, 0.5).log10_pvalue < np.log10(0.05)) < 0.02


def test_donors_that_the_model_already_holds_have_no_correlation():
    given = study()
    blocked = limma_voom.test(replace(given, repeated=np.arange(24) % 2), STANDARD)
    assert "0.00" in blocked.notes[0]
    assert_allclose(blocked.log10_pvalue, limma_voom.test(given, STANDARD).log10_pvalue, atol=1e-6)
