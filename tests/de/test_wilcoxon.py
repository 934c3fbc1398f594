import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csc_array
from scipy.stats import mannwhitneyu
from support.observations import cells, draw_counts

from scverdict.de import wilcoxon
from scverdict.recipes import STANDARD
from scverdict.stats.normalise import per_ten_thousand


def scipy_log10_p(values, group):
    return np.log10(mannwhitneyu(values[group == 1], values[group == 0], method="asymptotic").pvalue)


@pytest.mark.parametrize(
    ("level", "multiplier"),
    [(-1, 1), (3, 1), (12, 1), (0, 0.25)],
    ids=["tied", "mixed", "huge", "fractional"],
)
def test_counts_tie_exactly_when_their_shares_are_equal(level, multiplier):
    counts, group, _ = draw_counts(600, 40, level)
    counts[:, 0] += 1
    counts[1::6], counts[3::6] = 3 * counts[::6], 7 * counts[::6]
    counts *= multiplier
    ours = wilcoxon.test(cells(counts, group, normalise=per_ten_thousand), STANDARD)
    assert_allclose(ours.log10_pvalue, scipy_log10_p(counts / counts.sum(axis=1)[:, None], group), atol=1e-10)


def test_shares_that_single_precision_would_merge_stay_apart():
    counts = np.column_stack([np.arange(20_000, 20_020), np.arange(20_001, 20_021)])
    group = np.arange(20) // 10
    ours = wilcoxon.test(cells(counts, group, normalise=per_ten_thousand), STANDARD)
    assert_allclose(ours.log10_pvalue, scipy_log10_p(counts / counts.sum(axis=1)[:, None], group))


def with_stored_zeros(values):
    matrix = csc_array(np.ones(values.shape))
    matrix.data[:] = values.ravel(order="F")
    return matrix


@pytest.mark.parametrize(
    "stored", [csc_array, with_stored_zeros, np.asfortranarray, lambda x: np.asfortranarray(x, np.float32)]
)
def test_corrected_values_rank_negatives_below_zeros(stored):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=90)
    values = np.round(4 * rng.normal(group[:, None] / 2, 1, (90, 30))) / 4 * (rng.random((90, 30)) < 0.6)
    values[:, 0] = -np.abs(values[:, 0])
    ours = wilcoxon.test(cells(np.ones(values.shape), group, corrected=stored(values)), STANDARD)
    assert_allclose(ours.log10_pvalue, scipy_log10_p(values, group), atol=1e-10)
    means = [np.exp(values[group == side]).mean(axis=0) for side in (0, 1)]
    assert_allclose(ours.effect, np.log2(means[1] / means[0]), atol=1e-12)
    assert ours.effect_scale == "corrected_log2_ratio"


def test_constant_genes_give_one_and_large_values_a_finite_effect():
    values = np.asfortranarray(np.column_stack([np.zeros(8), np.full(8, -2.5), np.arange(8) * 500.0]))
    ours = wilcoxon.test(cells(np.ones((8, 3)), np.arange(8) // 4, corrected=values), STANDARD)
    assert_allclose(ours.log10_pvalue[:2], 0)
    assert_allclose(ours.effect, [0, 0, 2000 / np.log(2)])


def test_strong_genes_among_many_cells_keep_their_order():
    rng = np.random.default_rng(0)
    group = np.arange(100_000) // 50_000
    counts = rng.poisson(np.where(group[:, None], [8, 4, 500], [1, 1, 500]))
    strong, weak, _ = wilcoxon.test(cells(counts, group, normalise=per_ten_thousand), STANDARD).log10_pvalue
    assert -np.inf < strong < weak < -400
