"""SCTransform's smoothers against R's."""

import numpy as np
import pytest
from support.rscript import run_r

from scverdict.correct.smoothing import kernel_smooth, outlying, running_median, sheather_jones


@pytest.mark.r
def test_bandwidth_and_kernel_smoother():
    rng = np.random.default_rng(0)
    x = np.sort(np.append(rng.normal(-1, 0.3, 500), rng.normal(0.5, 0.5, 300)))
    y = np.sin(3 * x) + rng.normal(0, 0.2, len(x))
    code = "data.frame(bandwidth = bw.SJ(x, tol = 1e-9), y = ksmooth(x, y, 'normal', 0.4, x.points = x)$y)"
    theirs = run_r(code, x=x, y=y)
    assert sheather_jones(x) == pytest.approx(theirs["bandwidth"][0], rel=1e-5)
    np.testing.assert_allclose(kernel_smooth(x, y[None], x, 0.4)[0], theirs["y"], atol=1e-3)


def test_one_wild_value_is_an_outlier_and_leaves_the_running_median():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 1000)
    y = x + rng.normal(0, 0.05, len(x))
    y[7] = 50
    assert np.flatnonzero(outlying(x, y[None])).tolist() == [7]
    inner = np.abs(x - 1) < 0.8
    np.testing.assert_allclose(running_median(x, y, 100)[inner], x[inner], atol=0.05)
