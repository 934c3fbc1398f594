"""The solver, against scipy's densities and statsmodels' fits on the uncompressed cells."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csc_array
from scipy.special import gammaln
from scipy.stats import nbinom
from statsmodels.genmod.families import NegativeBinomial
from statsmodels.genmod.generalized_linear_model import GLM
from support.count_models import gamma_poisson

from scverdict.core.kernel import use_threads
from scverdict.core.model import build_model
from scverdict.stats.nb import elementary
from scverdict.stats.nb import regression as regression_module
from scverdict.stats.nb.histogram import Histogram
from scverdict.stats.nb.pseudo_cells import WIDE, place_pseudo_cells
from scverdict.stats.nb.regression import POISSON, Regression
from scverdict.stats.nb.spline_peak import spline_peak
from scverdict.stats.nb.strata import Strata


def study(cells=600, genes=3, spread=0.6, varying=False):
    rng = np.random.default_rng(0)
    sample = rng.permutation(cells) % 12
    model = build_model(np.arange(12) % 2, np.arange(12) // 4, rng.normal(50, 10, (12, 1)), rows=sample)
    if varying:
        model = model.with_varying(rng.normal(size=cells))
    offset = rng.normal(0, spread, cells)
    mean = np.exp(offset + 0.5 * (sample % 2))[:, None] * np.geomspace(0.3, 300, genes)
    return gamma_poisson(rng, mean, 0.5), offset, model


def test_exp_and_log_are_good_to_rounding():
    x = np.random.default_rng(0).uniform(-290, 290, 500)
    assert_allclose([elementary.exp(value) for value in x], np.exp(x), rtol=1e-15)
    positive = np.append(np.exp(x), 1 + x * 1e-9)
    assert_allclose([elementary.log(value) for value in positive], np.log(positive), rtol=1e-15)


@pytest.mark.parametrize("spread", [0, 0.3, 2.5])
def test_pseudo_cells_give_the_likelihood_of_the_cells(spread):
    counts, offset, model = study(cells=24_000, spread=spread)
    strata = Strata.of(model)
    assert len(place_pseudo_cells(strata.stratum, offset, WIDE).offset) < len(offset) / 10
    regression = Regression(csc_array(counts), offset, strata)
    for dispersion in (1e-4, 0.5, 50):
        fit = regression.fit(dispersion)
        mean = np.exp(strata.predict(fit.coefficients)[strata.stratum] + offset[:, None])
        exact = nbinom.logpmf(counts, 1 / dispersion, 1 / (1 + dispersion * mean)) + gammaln(counts + 1)
        assert_allclose(fit.log_likelihood + regression.gamma_terms(dispersion), exact.sum(axis=0), rtol=1e-8)


@pytest.mark.parametrize("cells", [12, 600])
@pytest.mark.parametrize("varying", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_fits_match_statsmodels(cells, varying, weighted):
    counts, offset, model = study(cells, varying=varying)
    counts += cells == 12
    weights = np.random.default_rng(1).uniform(0.1, 1, counts.shape).astype(np.float32) if weighted else None
    strata, matrix = Strata.of(model), model.matrix()
    regression = Regression(csc_array(counts), offset, strata, weights)
    fit = regression.fit(0.4, keep_factor=True)
    deviance = 2 * (regression.histogram.saturated(np.full(3, 0.4)) - fit.log_likelihood)
    leverage = fit.leverage(strata, slice(None))[strata.stratum]
    assert fit.converged.all()
    for gene, y in enumerate(counts.T):
        own = weights[:, gene].astype(float) if weighted else None
        theirs = GLM(y, matrix, NegativeBinomial(alpha=0.4), offset=offset, var_weights=own).fit(tol=1e-13)
        covariance = theirs.normalized_cov_params
        assert_allclose(fit.coefficients[-1, gene], theirs.params[-1], atol=1e-5)
        assert_allclose(deviance[gene], theirs.deviance, rtol=1e-6)
        assert_allclose(fit.variance[gene], covariance[-1, -1], rtol=1e-5)
        assert_allclose(fit.log_determinant[gene], -np.linalg.slogdet(covariance)[1], atol=1e-5)
        assert_allclose(leverage[:, gene], ((matrix @ covariance) * matrix).sum(axis=1), rtol=1e-5)


def test_a_pseudocount_is_the_same_as_adding_it():
    counts, offset, model = study()
    implicit = Regression(csc_array(counts), offset, Strata.of(model), pseudocount=2)
    explicit = Regression(csc_array(counts + 2), offset, Strata.of(model))
    assert_allclose(implicit.fit(0.3).coefficients, explicit.fit(0.3).coefficients, atol=1e-10)
    assert_allclose(implicit.gamma_terms(0.3), explicit.gamma_terms(0.3))


def test_zeros_take_their_terms_with_them():
    counts, offset, model = study()
    in_block, in_group = model.block[model.stratum] == 1, model.columns[model.stratum, -1] == 0
    counts[in_block, 0] = counts[in_group, 2] = 0
    regression = Regression(csc_array(counts), offset, Strata.of(model))
    fit = regression.fit(POISSON)
    assert fit.converged.all()
    assert_array_equal(fit.rank, [4, 5, 4])
    assert_array_equal(fit.variance > 0, [True, True, False])
    assert_array_equal(regression.means_below(fit, 1e-4), [in_block.sum(), 0, in_group.sum()])


def test_a_gene_does_not_depend_on_threads_neighbours_or_memory(monkeypatch):
    counts, offset, model = study(genes=150)
    weights = np.random.default_rng(1).uniform(size=counts.shape)
    regression = Regression(csc_array(counts), offset, Strata.of(model), weights)
    expected = regression.fit(0.3).coefficients
    assert_array_equal(regression.of_genes(np.array([149, 3])).fit(0.3).coefficients, expected[:, [149, 3]])
    with use_threads(3):
        assert_array_equal(regression.fit(0.3).coefficients, expected)
    monkeypatch.setattr(regression_module, "_MOST_BYTES_KEPT", 0)
    assert_array_equal(regression.of_genes(np.arange(150)).fit(0.3).coefficients, expected)


def test_the_histogram_takes_whole_fractional_and_huge_counts():
    counts = np.array([[1, 1, 2.5, 2.5, 0, 3e9], [0, 0, 0, 0, 0, 0], [2, 1, 3e9, 0.25, 2, 70_000]]).T
    histogram = Histogram.of(csc_array(counts))
    assert_allclose(histogram.times @ np.sqrt(histogram.values), np.sqrt(counts).sum(axis=0))


def test_least_squares_by_elimination_is_ordinary_least_squares():
    counts, _, model = study()
    strata = Strata.of(model)
    means = np.array([counts[strata.stratum == stratum].mean(axis=0) for stratum in range(12)])
    for terms, matrix in ((strata, model.matrix()), (strata.without_tested(), model.matrix()[:, :-1])):
        fitted = terms.predict(terms.least_squares(means))[strata.stratum]
        assert_allclose(fitted, matrix @ np.linalg.lstsq(matrix, counts)[0])


def test_the_spline_finds_the_peak_of_a_cubic_or_the_end_of_the_grid():
    gap = np.arange(9.0)[:, None] - np.array([-1, 0.2, 3.7, 7.9, 10])
    assert_allclose(spline_peak(0.01 * gap**3 - gap**2), [0, 0.2, 3.7, 7.9, 8], atol=1e-12)
