"""ZINB-WaVE's likelihood against scipy's, and its fit against a known truth."""

import numpy as np
import pytest
from scipy.sparse import csc_array
from scipy.special import expit, gammaln
from scipy.stats import nbinom

from scverdict.correct.zinb_factors import fit
from scverdict.correct.zinb_likelihood import SCRATCH_ROWS, STRETCH, evaluate


def test_likelihood_and_derivatives():
    rng = np.random.default_rng(0)
    n = STRETCH + 77
    terms = rng.normal(0, 1, (6, n)).astype(np.float32)
    counts = (rng.poisson(rng.gamma(1, 8, n)) * (rng.random(n) < 0.6)).astype(np.float32)
    point = np.array([1.5, 0.3, -0.4, -0.5, 0.2, 0.6, 0.7])

    def likelihood(at):
        y, size = counts.astype(float), np.exp(at[6])
        mean = np.exp(terms[0] + at[0] + at[1:3] @ terms[1:3])
        dropout = expit(terms[3] + at[3] + at[4:6] @ terms[4:6])
        probability = dropout * (y == 0) + (1 - dropout) * nbinom.pmf(y, size, size / (size + mean))
        return (np.log(probability) - gammaln(y + size) + gammaln(size) + gammaln(y + 1)).sum()

    def slopes(function, at):
        return np.array([(function(at + step) - function(at - step)) / 2e-3 for step in 1e-3 * np.eye(7)])

    totals, score, information = np.zeros(3), np.zeros(6), np.zeros((6, 6))
    scratch = np.empty((SCRATCH_ROWS, STRETCH), np.float32)
    evaluate(counts, terms, 0, n, point[:6], point[6], scratch, totals, score, information)
    gradient, hessian = slopes(likelihood, point), slopes(lambda at: slopes(likelihood, at), point)
    np.testing.assert_allclose(totals, [likelihood(point), gradient[6], -hessian[6, 6]], rtol=1e-5)
    np.testing.assert_allclose(score, gradient[:6], atol=1e-3)
    np.testing.assert_allclose(information, -hessian[:6, :6], atol=1e-3)


def test_fit_recovers_size_factor_and_batch_effects():
    rng = np.random.default_rng(0)
    batch = np.repeat([0, 1], 200)
    factor, effect = rng.normal(0, 1, 400), rng.normal(0, 0.5, 200)
    log_mean = rng.normal(3, 0.5, 200) + np.outer(factor, rng.normal(0, 0.3, 200)) + np.outer(batch, effect)
    counts = rng.poisson(rng.gamma(6, np.exp(log_mean) / 6)) * (rng.random(log_mean.shape) < 0.6)
    model = fit(csc_array(counts.astype(np.float32)), batch, seed=0)
    intercepts = model.gene_intercepts
    assert np.exp(model.log_size) == pytest.approx(6, rel=0.1)
    assert abs(np.corrcoef(model.factors[:, 0], factor)[0, 1]) > 0.98
    assert np.corrcoef(intercepts[:, 1, 0] - intercepts[:, 0, 0], effect)[0, 1] > 0.98
    dropout = expit(intercepts[:, batch, 1] + model.cell_intercepts[:, 1])
    assert dropout.mean() == pytest.approx(0.4, abs=0.01)
