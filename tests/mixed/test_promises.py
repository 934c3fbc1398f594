"""Mixed as a user meets it: its promises, and awkward data."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from support.mixed import CELLS, DONORS, effect_of, estimated, fitted
from support.reference import DESIGN, SMALL

from scverdict.core.kernel import use_threads
from scverdict.mixed import conclude
from scverdict.simulate.donors import DonorSettings, simulate


def flat_study(fold_changes, n_flat=200, cells=50, donors=4, mean=5.0, seed=0):
    """Poisson counts in nested donors that don't differ. The first genes change by `fold_changes`."""
    donor = np.repeat(np.arange(2 * donors), cells)
    is_case = donor >= donors
    fold = np.where(is_case[:, None], np.append(fold_changes, np.ones(n_flat)), 1)
    obs = pd.DataFrame({"donor": donor.astype(str), "group": np.where(is_case, "case", "control")})
    return AnnData(np.random.default_rng(seed).poisson(mean * fold).astype(float), obs.rename(index=str))


def n_calls(estimates):
    return (estimates.qvalue < 0.05).sum()


@pytest.fixture(scope="module", params=["nested", "paired", "dropouts"])
def study(request):
    if request.param == "dropouts":
        return SMALL, DESIGN
    return simulate(DonorSettings(request.param, 5, 4, genes=1000, cells=50, case_sd_ratio=1.5), 0), DONORS


def test_swapping_the_reference_negates_the_effect_and_keeps_p(study):
    forward, back = (estimated(*study, reference=level) for level in ("control", "case"))
    np.testing.assert_allclose(forward.effect, -back.effect, atol=1e-8)
    np.testing.assert_allclose(forward.interval, -back.interval[:, ::-1], atol=1e-8)
    np.testing.assert_allclose(forward.log10_pvalue, back.log10_pvalue, atol=1e-8)
    np.testing.assert_allclose(forward.qvalue, back.qvalue, atol=1e-8)


def test_threads_change_nothing(study):
    with use_threads(1):
        one = estimated(*study)
    with use_threads(3):
        three = estimated(*study)
    np.testing.assert_array_equal(one.log10_pvalue, three.log10_pvalue)
    np.testing.assert_array_equal(one.interval, three.interval)


def test_the_interval_agrees_with_p_and_the_effect(study):
    estimates = estimated(*study)
    low, high = estimates.interval.T
    assert ((low < estimates.effect) & (estimates.effect < high)).all()
    pvalue = 10**estimates.log10_pvalue
    clear = np.abs(pvalue - 0.05) > 0.0005
    np.testing.assert_array_equal(((low > 0) | (high < 0))[clear], pvalue[clear] < 0.05)


def test_donor_differences_alone_give_no_calls():
    adata = simulate(DonorSettings("nested", 4, 4, genes=500, cells=500, de_share=0), 0)
    assert n_calls(estimated(adata)) <= 1
    assert n_calls(estimated(adata[:, :], CELLS)) > 100


def test_one_gene_taking_half_the_reads_moves_no_other():
    estimates = estimated(flat_study([200]))
    assert estimates.effect[0] == pytest.approx(np.log2(200), abs=0.15)
    assert abs(estimates.effect[1:].mean()) < 0.02
    assert n_calls(estimates) <= 2


@pytest.mark.parametrize("options", [DONORS, CELLS])
@pytest.mark.parametrize("n_flat", [4, 20, 200])
def test_a_doubling_reads_one_in_a_panel_of_any_size(n_flat, options):
    estimates = estimated(flat_study([2], n_flat, mean=20), options)
    assert estimates.effect[0] == pytest.approx(1, abs=0.08)
    assert estimates.log10_pvalue[0] < -4


@pytest.mark.parametrize("n_genes", [5, 30])
def test_small_panels_are_calibrated(n_genes):
    settings = DonorSettings("nested", 4, 4, genes=n_genes, cells=40, depth=20, de_share=0)
    studies = (simulate(settings, seed) for seed in range(600 // n_genes if n_genes > 10 else 60))
    pvalues = 10 ** np.concatenate([estimated(adata).log10_pvalue for adata in studies])
    assert 0.015 < (pvalues < 0.05).mean() < 0.075


@pytest.mark.parametrize("options", [DONORS, CELLS])
def test_a_gene_that_one_side_lacks_has_a_finite_effect_and_a_small_p(options):
    estimates = estimated(flat_study([0], mean=1), options)
    assert -13 < estimates.effect[0] < -7
    assert estimates.log10_pvalue[0] < -6
    assert -30 < estimates.interval[0, 0] < estimates.interval[0, 1] < -3


@pytest.mark.parametrize("options", [DONORS, CELLS])
def test_stronger_genes_rank_first_beyond_underflow(options):
    estimates = estimated(flat_study([40, 8, 2], cells=500), options)
    assert np.isfinite(estimates.log10_pvalue).all()
    assert list(np.argsort(-estimates.priority)[:3]) == [0, 1, 2]


@pytest.mark.parametrize("options", [DONORS, CELLS])
def test_one_extreme_cell_makes_no_call(options):
    adata = flat_study([], n_flat=1000, mean=0.5)
    adata.X[-1, 0] = 300
    assert estimated(adata, options).log10_pvalue[0] > -2


@pytest.mark.parametrize("from_cells", [False, True])
@pytest.mark.parametrize("n_genes", [1, 2, 300])
def test_constant_counts_give_no_effect(n_genes, from_cells):
    adata = flat_study([], n_genes)
    adata.X[:] = 3
    estimates = (
        estimated(adata, CELLS) if from_cells else conclude([effect_of(np.full((8, n_genes), 150))])[0]
    )
    np.testing.assert_allclose(estimates.effect, 0, atol=1e-6)
    np.testing.assert_allclose(estimates.log10_pvalue, 0, atol=1e-4)


@pytest.mark.parametrize("factor", [0.37, 1e3, 1e8])
def test_scaled_counts_give_the_same_genes(factor):
    adata = flat_study([2, 0.5], n_flat=300)
    adata.X *= factor
    estimates = estimated(adata, estimated_counts=True)
    np.testing.assert_allclose(estimates.effect[:2], [1, -1], atol=0.15)
    assert 2 <= n_calls(estimates) <= 3


def test_samples_of_one_cell_are_tested_like_bulk():
    adata = flat_study([3], cells=1, donors=6, mean=100)
    estimates = estimated(adata, min_cells=1)
    assert estimates.effect[0] == pytest.approx(np.log2(3), abs=0.2)
    assert 1 <= n_calls(estimates) <= 2


def test_a_weak_gene_is_tested_and_one_without_counts_is_not():
    adata = flat_study([1, 1])
    adata.X[:, :2] = 0
    adata.X[200::10, 1] = 1
    assert list(fitted(adata)[0].gene_rows[:2]) == [1, 2]


def test_the_fit_finds_the_condition_that_varies_more():
    fit = fitted(simulate(DonorSettings("nested", 10, 5, genes=800, case_sd_ratio=2), 0))[0]
    variance = (
        pd.Series(fit.model.terms[0].matrix.diagonal() ** 2)
        .groupby(fit.design.samples["group"].to_numpy())
        .mean()
    )
    assert np.sqrt(variance["case"] / variance["control"]) == pytest.approx(2, rel=0.2)


def test_contributions_show_who_carries_an_effect():
    adata = flat_study([1])
    adata.X[adata.obs["donor"] == "7", 0] *= 10
    fit, hypotheses = fitted(adata)
    effect = fit.estimate(hypotheses)[0]
    assert effect.donors[effect.contributions[:, 0].argmax()] == "7"
    assert effect.estimate[0, 0] - effect.contributions[:, 0].max() < 0.35 * effect.estimate[0, 0]
