"""The random-effect solver, against dense algebra and against lme4."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from support.rscript import run_r

from scverdict.core.design import Design, RandomTerm
from scverdict.mixed.fitting import strata_at
from scverdict.mixed.gls import LinearMixedModel, Solution

N_GENES = 12


@pytest.fixture(scope="module")
def cohort():
    """One to four visits of 24 donors, with slopes of their own, crossed with six pools."""
    rng = np.random.default_rng(0)
    donor = np.repeat(np.arange(24), np.arange(24) % 4 + 1)
    time, pool = rng.normal(size=len(donor)), rng.integers(6, size=len(donor))
    own = np.eye(24)[donor]
    within = RandomTerm("donor", csr_array(own)), RandomTerm("slope", csr_array(own * time[:, None]))
    across = (RandomTerm("pool", csr_array(np.eye(6)[pool])),)
    matrix = np.column_stack([np.ones(len(donor)), donor % 2, time])
    model = LinearMixedModel.of(Design("", pd.DataFrame(), matrix, (), donor, donor % 2, within, across))
    weights = rng.uniform(0.3, 3, len(donor))
    levels = rng.normal(size=(len(donor), N_GENES)) / np.sqrt(weights)[:, None]
    for term in model.terms[1:]:
        # Some genes have none of a term, so that their fits are singular.
        size = rng.choice([0, 0.5, 1.5], N_GENES)
        levels += term.matrix @ (rng.normal(size=(term.matrix.shape[1], N_GENES)) * size)
    return model, levels, weights, pool


def test_it_agrees_with_dense_algebra(cohort):
    model, levels, weights, _ = cohort
    variances = np.random.default_rng(1).uniform(0.1, 2, (4, N_GENES))
    solution = Solution(model, levels, np.outer(1 / weights, np.ones(N_GENES)), variances)
    squares, traces, information = solution.reml_moments()
    kernels = np.array([(term.matrix @ term.matrix.T).toarray() for term in model.terms])
    for gene, (y, x) in enumerate((column, model.fixed) for column in levels.T):
        precision = np.linalg.inv(np.diag(1 / weights) + np.tensordot(variances[:, gene], kernels, 1))
        covariance = np.linalg.inv(x.T @ precision @ x)
        projection = precision - precision @ x @ covariance @ x.T @ precision
        assert_allclose(solution.covariance[:3, :3, gene], covariance, atol=1e-10)
        assert_allclose(solution.coefficients[:3, gene], covariance @ x.T @ precision @ y, atol=1e-10)
        parts = projection @ kernels
        assert_allclose(squares[:, gene], y @ parts @ projection @ y)
        assert_allclose(traces[:, gene], np.trace(parts, axis1=1, axis2=2))
        assert_allclose(information[..., gene], np.einsum("kij,lji->kl", parts, parts))


@pytest.mark.r("lme4")
def test_without_moderation_it_agrees_with_lme4(cohort):
    model, levels, weights, pool = cohort
    # lme4's weights divide the residual variance, which is here the samples' own term.
    own = RandomTerm("sample", csr_array(np.diag(weights**-0.5)))
    model = LinearMixedModel(model.fixed, model.donor, (own, *model.terms[1:]), model.n_within)
    sampling, variances = np.zeros_like(levels), np.ones((4, N_GENES))
    for _ in range(60):
        variances = strata_at(model, levels, sampling, variances).step(0 * variances, 0 * variances)
    solution = Solution(model, levels, sampling, variances)
    theirs = run_r(
        """
        control <- lme4::lmerControl(optimizer = "bobyqa", check.conv.singular = "ignore")
        as.data.frame(t(apply(y, 2, function(level) {
            fit <- lme4::lmer(level ~ group + time + (1 | donor) + (0 + time | donor) + (1 | pool),
                              data.frame(level, group, time, donor, pool, w), weights = w, control = control)
            parts <- as.data.frame(lme4::VarCorr(fit))$vcov
            c(b = unname(lme4::fixef(fit)), se = sqrt(diag(as.matrix(vcov(fit)), names = FALSE)), v = parts)
        })))
        """,
        y=levels,
        group=model.fixed[:, 1],
        time=model.fixed[:, 2],
        donor=model.donor,
        pool=pool,
        w=weights,
    ).to_numpy()
    order = [[term.name for term in model.terms].index(name) for name in ("donor", "slope", "pool", "sample")]
    assert (theirs[:, 6:] < 1e-8).any()
    assert_allclose(solution.coefficients[:3].T, theirs[:, :3], atol=1e-5)
    assert_allclose(np.sqrt(np.einsum("ppg->gp", solution.covariance)[:, :3]), theirs[:, 3:6], rtol=1e-4)
    assert_allclose(variances[order].T, theirs[:, 6:], atol=1e-4, rtol=1e-4)
