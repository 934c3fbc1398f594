import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rscript import run_r

from scverdict.stats.lowess import lowess


@pytest.mark.r()
@pytest.mark.parametrize(("size", "decimals"), [(12, 9), (2000, 9), (2000, 1), (300, 0)])
def test_matches_r_with_ties_and_outliers(size, decimals):
    rng = np.random.default_rng(size)
    x = np.sort(rng.exponential(size=size).round(decimals))
    y = np.sin(x) + rng.standard_t(2, size) / 5
    expected = run_r("data.frame(lowess(x, y, f = 0.4))", x=x, y=y)["y"]
    shuffle = rng.permutation(size)
    assert_allclose(np.interp(x, *lowess(x[shuffle], y[shuffle], 0.4)), expected, atol=1e-9)


@pytest.mark.parametrize("x", [[1.0], [1.0, 2.0], [3.0, 3.0, 3.0], np.arange(50.0)])
def test_a_line_is_its_own_curve(x):
    x = np.array(x)
    assert_allclose(np.interp(x, *lowess(x, 2 * x + 1, 0.5)), 2 * x + 1)


@pytest.mark.r("limma")
def test_weights_match_limma_where_every_point_is_a_knot():
    rng = np.random.default_rng(0)
    x, weights = np.cumsum(rng.uniform(0.08, 0.12, 70)), rng.lognormal(0, 1, 70)
    y = np.sin(x) + rng.standard_t(3, 70) / np.sqrt(25 * weights)
    expected = run_r("data.frame(y = limma::loessFit(y, x, w)$fitted)", x=x, y=y, w=weights)["y"]
    assert_allclose(np.interp(x, *lowess(x, y, 0.3, weights=weights)), expected, atol=1e-5)
