"""Each step of Mixed against a plain computation or a known truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csc_array

from scverdict.core.model import build_model
from scverdict.de.mixed.centre import find_mode
from scverdict.de.mixed.deletion import deletion_changes
from scverdict.de.mixed.levels import sample_levels
from scverdict.de.mixed.mixture import mixture_weights
from scverdict.de.mixed.rates import negative_binomial_rates
from scverdict.de.mixed.regression import regress, regress_candidates
from scverdict.de.mixed.tails import tail_and_interval


def test_regressions_match_dense_generalised_least_squares():
    rng = np.random.default_rng(0)
    model = build_model(np.arange(40) % 2, np.arange(40) // 8, rng.normal(size=(40, 2)))
    response, sampling, between = (
        rng.normal(size=(40, 150)),
        rng.lognormal(size=(40, 150)),
        rng.random((3, 40)),
    )
    fits, last = (
        regress_candidates(model, response, sampling, between),
        regress(model, response, sampling + between[2, :, None]),
    )
    matrix = model.matrix()
    for gene in (0, 127, 128, 149):
        for k in range(3):
            weight = 1 / (sampling[:, gene] + between[k])
            inverse = np.linalg.inv(matrix.T * weight @ matrix)
            coefficients = inverse @ matrix.T @ (weight * response[:, gene])
            residual = response[:, gene] - matrix @ coefficients
            restricted = (np.log(weight).sum() + np.linalg.slogdet(inverse)[1] - weight @ residual**2) / 2
            found = [values[k, gene] for values in (fits.effect, fits.variance, fits.log_likelihood)]
            np.testing.assert_allclose(found, [coefficients[-1], inverse[-1, -1], restricted])
        np.testing.assert_allclose(last.residual[:, gene], residual)
        np.testing.assert_allclose(last.leverage[:, gene], np.diag(matrix @ inverse @ matrix.T) * weight)


def negative_binomial_samples(mean, dispersion, n_cells, seed=0):
    rng = np.random.default_rng(seed)
    sample = np.repeat(np.arange(len(n_cells)), n_cells)
    size = rng.lognormal(0, 0.5, len(sample))
    counts = rng.poisson(rng.gamma(1 / dispersion, dispersion * mean * size[:, None], (len(sample), 2000)))
    return negative_binomial_rates(csc_array(counts.astype(float)), size, sample, len(n_cells))


@pytest.mark.parametrize(("mean", "dispersion"), [(0.3, 0.5), (5, 0.3), (50, 1.5)])
def test_rates_are_unbiased_and_know_their_variance(mean, dispersion):
    rates = negative_binomial_samples(mean, dispersion, [40, 100, 200])
    np.testing.assert_allclose(rates.rate.mean(axis=1), mean, rtol=0.02)
    claimed = rates.variance(np.log(mean)).mean(axis=1)
    np.testing.assert_allclose((rates.rate / mean).var(axis=1), claimed, rtol=0.12)
    assert np.median(rates.dispersion) == pytest.approx(dispersion, rel=0.2)


def test_samples_with_few_counts_do_not_look_lower():
    n_cells = np.array([10] * 6 + [100] * 6)
    rates = negative_binomial_samples(0.3, 0.5, n_cells)
    levels = sample_levels(rates, build_model(n_cells == 10))
    assert rates.rate[:6].min() == 0
    assert np.median(levels.expected[0] - levels.expected[-1]) == pytest.approx(0, abs=0.03)


def test_mixture_weights_are_recovered():
    rng = np.random.default_rng(0)
    centres, weights = np.array([0.0, 2, 4]), [0.7, 0.25, 0.05]
    values = rng.normal(rng.choice(centres, 20000, p=weights))
    found = mixture_weights(stats.norm.pdf(values, centres[:, None]), np.ones(3))
    np.testing.assert_allclose(found, weights, atol=0.01)


@pytest.mark.parametrize("n_genes", [20, 1000])
def test_the_mode_ignores_changed_genes_and_knows_its_error(n_genes):
    rng = np.random.default_rng(0)
    variance = rng.lognormal(-4.5, 0.5, n_genes)
    truth = np.where(np.arange(n_genes) < 0.3 * n_genes, 1.3, 0.3)
    modes, claimed = np.transpose(
        [find_mode(rng.normal(truth, np.sqrt(variance)), variance) for _ in range(300)]
    )
    assert modes.mean() == pytest.approx(0.3, abs=0.01)
    assert 0.8 < claimed.mean() / modes.var() < 2


def test_an_inverse_chi_squared_posterior_gives_students_t():
    df, t = 6, np.array([-8.0, -2.0, 0.0, 0.5, 3.0, 40.0])
    variance = np.geomspace(0.01, 1e5, 200)[:, None] * np.ones(len(t))
    mass = stats.invgamma.pdf(variance, df / 2, scale=df / 2) * variance
    log_p, interval = tail_and_interval(mass / mass.sum(axis=0), t + 0 * mass, variance, 0 * t, 1e12 + 0 * t)
    np.testing.assert_allclose(log_p, np.log(2) + stats.t.logsf(np.abs(t), df), atol=1e-3)
    np.testing.assert_allclose(interval, np.transpose(stats.t.interval(0.95, df, t)), atol=2e-3)


def test_tails_stay_exact_where_p_underflows():
    z = np.array([[10.0, 29.9, 30.1, 38.0, 500.0]])
    log_p, _ = tail_and_interval(1 + 0 * z, z, 1 + 0 * z, 0 * z[0], 1e15 + 0 * z[0])
    np.testing.assert_allclose(log_p, np.log(2) + stats.norm.logsf(z[0]), rtol=1e-5)


@pytest.mark.parametrize("paired", [False, True])
def test_deleting_a_donor_in_closed_form_matches_a_refit(paired):
    rng = np.random.default_rng(3)
    donor = np.array([0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 6]) if paired else np.arange(14)
    block = donor if paired else np.append(np.arange(13) // 4, 4)
    # The last sample alone fixes one adjuster.
    tested, adjusters = np.arange(14) % 2.0, np.column_stack([rng.normal(size=14), np.arange(14) == 13])
    response, variance = rng.normal(size=(14, 9)), rng.lognormal(0, 2, (14, 9))

    def effect(rows):
        model = build_model(tested[rows], block[rows], adjusters[rows])
        return regress(model, response[rows], variance[rows]).effect

    expected = [effect(donor != code) - effect(donor >= 0) for code in np.unique(donor)]
    found = deletion_changes(build_model(tested, block, adjusters), response, variance, donor)
    np.testing.assert_allclose(found, expected, atol=1e-7)
    only_first = build_model(np.arange(14) == 0, block)
    lost = np.isnan(deletion_changes(only_first, response, variance, donor))
    assert lost[0].all()
    assert not lost[1:].any()
