import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest
from support.reference import r_result, r_step

from scverdict.combine import pooled_effect, wfisher
from scverdict.combine.batch_fits import BatchFits
from scverdict.stats.tails import log10_chi2_p, log10_normal_p

COMBINATIONS = [wfisher.combine, pooled_effect.fixed, pooled_effect.random]


def fits(effect, standard_error=1.0, detected=1.0):
    effect, standard_error, detected = np.broadcast_arrays(np.array(effect, float), standard_error, detected)
    return BatchFits(effect, "log2fc", standard_error, log10_normal_p(effect / standard_error), detected)


@pytest.mark.parametrize(("name", "combine"), list(zip(["wFisher", "FEM", "REM"], COMBINATIONS, strict=True)))
def test_combining_the_stored_deseq2_fits_matches_r(name, combine):
    table = r_step("DESeq2.per_batch")
    effect, variance, pvalue, detected = (
        table[column].to_numpy(float).reshape(4, -1)
        for column in ("effect", "variance", "pvalue", "nonzero_cells")
    )
    ours = combine(BatchFits(effect, "log2fc", np.sqrt(variance), np.log10(pvalue), detected))
    expected = r_result("small_4b", f"DESeq2_{name}")
    assert_allclose(ours.effect, expected["effect"], atol=1e-6)
    assert_allclose(10**ours.log10_pvalue, expected["pvalue"], rtol=1e-5, atol=1e-15)


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_missing_batches_are_left_out(combine):
    some = combine(fits([[1, 2, np.nan], [np.nan, np.nan, np.nan], [4, np.nan, np.nan]]))
    assert some.log10_pvalue[0] == pytest.approx(combine(fits([[1], [4]])).log10_pvalue[0])
    assert some.log10_pvalue[1] == pytest.approx(log10_normal_p(2))
    assert np.isnan(some.log10_pvalue[2])


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_evidence_beyond_underflow_keeps_its_order_and_sign(combine):
    strength = np.geomspace(20, 2000, 50)
    estimates = combine(fits([-strength, -strength], detected=[[1], [300]]))
    assert np.isfinite(estimates.log10_pvalue).all()
    assert np.all(np.diff(estimates.log10_pvalue) < 0)
    assert np.all(estimates.effect < 0)


def test_equal_weights_give_fishers_method():
    given = fits([[3, 50, 400], [1, 45, 2]], detected=0)
    statistic = -2 * (given.log10_pvalue * np.log(10) - np.log(2)).sum(axis=0)
    assert_allclose(wfisher.combine(given).log10_pvalue, log10_chi2_p(statistic, 4) + np.log10(2), rtol=1e-10)


def test_null_p_values_of_the_fixed_effect_are_uniform():
    rng = np.random.default_rng(0)
    standard_error = rng.uniform(0.1, 2, (5, 4000))
    estimates = pooled_effect.fixed(fits(rng.normal(0, standard_error), standard_error))
    assert kstest(10**estimates.log10_pvalue, "uniform").pvalue > 0.01
