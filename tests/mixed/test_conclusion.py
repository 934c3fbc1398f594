"""The zero, the sharing between cell types, and the q-values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.mixed import drawn, effect_of

from scverdict.errors import InputError
from scverdict.mixed import conclude
from scverdict.mixed.weighting import Expectation

PANEL = np.array([0, 0, 0, 2.0, 2.6, 3.4, 4.0, 4.7, 5.5, 6.2, 7.0])


def called(estimates):
    return estimates.qvalue < 0.05


def cell_types(seed, n_types=5, n_genes=600, size=0.6):
    """A fifth of the genes respond in all types but the first. Donors deviate much alike in all."""
    rng = np.random.default_rng(seed)
    log2fc = np.where(np.arange(n_genes) < n_genes // 5, size * rng.choice([-1, 1], n_genes), 0)
    spread = 0.15 * rng.lognormal(0, 0.5, n_genes)
    common = rng.normal(size=(12, n_genes))
    deviations = (spread * (0.9 * common + 0.44 * rng.normal(size=common.shape)) for _ in range(n_types))
    return log2fc, [effect_of(drawn(log2fc * (k > 0), rng, 6, 15, one)) for k, one in enumerate(deviations)]


def test_sharing_finds_more_and_an_unchanged_type_inherits_nothing():
    shared, own, false, inherited = [], [], [], []
    for seed in range(15):
        log2fc, effects = cell_types(seed)
        first, *rest = conclude(effects)
        right = np.array([np.sign(one.effect) == np.sign(log2fc) for one in rest])
        calls = np.array([called(one) for one in rest])
        shared.append((calls & right).sum())
        own.append((np.array([one.own_qvalue < 0.05 for one in rest]) & right).sum())
        false.append((calls & ~right).sum() / calls.sum())
        inherited.append(called(first).any())
    assert np.mean(shared) > 1.5 * np.mean(own)
    assert np.mean(false) <= 0.06
    assert sum(inherited) <= 2


def test_sharing_moves_only_what_it_says_and_the_order_of_types_nothing():
    effects = cell_types(0)[1]
    for shared, alone, back in zip(
        conclude(effects), conclude(effects, share=False), conclude(effects[::-1])[::-1], strict=True
    ):
        assert_array_equal(shared.own_qvalue, alone.qvalue)
        assert_array_equal(shared.interval, alone.interval)
        assert (shared.qvalue >= 10**alone.log10_pvalue).all()
        assert_array_equal(shared.log10_pvalue, alone.log10_pvalue)
        assert_allclose(shared.qvalue, back.qvalue, rtol=1e-6)
    assert_array_equal(conclude(effects)[1].own_qvalue, conclude(effects[1:2])[0].qvalue)


def test_shrunken_changes_lie_nearer_the_truth():
    log2fc, effects = cell_types(0)
    estimates = conclude(effects)[1]
    assert np.mean((estimates.shrunken_effect - log2fc) ** 2) < 0.4 * np.mean(
        (estimates.effect - log2fc) ** 2
    )


def test_a_large_change_ranks_before_a_small_sure_one():
    rng = np.random.default_rng(0)
    deviations = rng.normal(size=(12, 300)) * np.r_[0.03, 0.6, 0.1 * rng.lognormal(0, 0.7, 298)]
    sums = drawn(np.r_[1, 4, np.zeros(298)], rng, mean=2000, deviations=deviations)
    estimates = conclude([effect_of(sums)])[0]
    assert list(np.argsort(estimates.log10_pvalue)[:2]) == [0, 1]
    assert list(np.argsort(-estimates.priority)[:2]) == [1, 0]


def test_wrong_expectations_bring_no_false_calls():
    rng, any_call = np.random.default_rng(0), []
    reach, predicted = rng.lognormal(0, 1, 500), rng.normal(0, 3, 500) * (rng.random(500) < 0.1)
    expectation = Expectation.learned(predicted * reach + rng.normal(size=500), reach, predicted)
    for _ in range(2000):
        any_call.append(expectation.qvalues(rng.random(500), rng.choice([-1, 1], 500)).min() < 0.05)
    assert 0.03 < np.mean(any_call) < 0.065


def test_changes_of_just_the_least_size_are_not_called():
    log2fc, effects = cell_types(0, size=1)
    assert sum(called(one).sum() for one in conclude(effects, min_log2fc=1)) <= 1
    assert called(conclude(effects, min_log2fc=0.3)[1])[log2fc != 0].mean() > 0.3


@pytest.mark.parametrize(
    ("log2fc", "cells"),
    [(PANEL, None), (2.0 * (PANEL > 0), 50), (np.repeat([0, 2], [150, 450]), 50)],
)
def test_where_most_genes_rise_there_is_no_zero_without_reference_genes(log2fc, cells):
    effect = effect_of(drawn(log2fc, np.random.default_rng(0)), cells)
    with pytest.raises(InputError, match="--reference-genes"):
        conclude([effect])
    low, high = conclude([effect], reference=np.arange(3))[0].interval.T
    assert ((low < log2fc) & (log2fc < high)).mean() > 0.8
    assert (high - low).max() < 0.8


def test_counts_per_cell_give_the_zero_of_a_panel_that_mostly_rises():
    estimates = conclude([effect_of(drawn(PANEL, np.random.default_rng(0)), 50)])[0]
    assert_allclose(estimates.effect, PANEL, atol=0.3)
    assert_array_equal(called(estimates), PANEL > 0)


def test_a_type_without_a_zero_does_not_stop_the_others():
    rng = np.random.default_rng(0)
    lost, sound = conclude([effect_of(drawn(log2fc, rng)) for log2fc in (PANEL, PANEL * (PANEL > 6))])
    assert np.isnan(lost.qvalue).all()
    assert "--reference-genes" in lost.notes[0]
    assert list(np.flatnonzero(called(sound))) == [9, 10]


def test_deeper_cases_have_a_zero_all_the_same():
    log2fc = np.where(np.arange(400) < 40, 1.0, 0)
    estimates = conclude([effect_of(drawn(log2fc + 1.6, np.random.default_rng(0)), 50)])[0]
    assert abs(np.median(estimates.effect - log2fc)) < 0.02


def test_intervals_cover_where_every_gene_moves():
    rng = np.random.default_rng(0)
    log2fc = rng.gamma(2, 0.6, 1000) - 1
    sums = drawn(log2fc, rng)
    with pytest.raises(InputError, match="--reference-genes"):
        conclude([effect_of(sums)])
    low, high = conclude([effect_of(sums, 50)])[0].interval.T
    assert ((low < log2fc) & (log2fc < high)).mean() > 0.9
