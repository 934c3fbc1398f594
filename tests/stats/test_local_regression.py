import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rscript import run_r

from scverdict.stats.local_regression import local_means, local_quadratic


@pytest.mark.r("locfit")
@pytest.mark.parametrize(("points", "span"), [(40, 1.0), (500, 0.4)])
def test_both_degrees_match_locfit_within_and_beyond_the_data(points, span):
    rng = np.random.default_rng(0)
    x, weights = rng.gamma(2, size=points), rng.lognormal(size=points)
    y, at = np.sin(x) + rng.normal(0, 0.3, points), np.linspace(-2, x.max() + 2, points)
    theirs = run_r(
        """library(locfit)
        data.frame(constant = fitted(locfit(y ~ x, alpha = span, deg = 0)),
                   quadratic = predict(locfit(y ~ x, weights = w, alpha = span), data.frame(x = at)))""",
        x=x,
        y=y,
        w=weights,
        at=at,
        span=[span],
    )
    assert_allclose(local_means(x, y[None], span)[0], theirs["constant"], atol=1e-6)
    assert_allclose(local_quadratic(x, y, weights, span)(at), theirs["quadratic"], atol=1e-6)


@pytest.mark.parametrize("x", [np.ones(1), np.ones(20), np.append(np.ones(17), [2, 3, 4])])
def test_ties_leave_a_constant_as_it_is(x):
    y = np.full(len(x), 3.0)
    assert_allclose(local_means(x, y[None], 0.5)[0], y)
    assert_allclose(local_quadratic(x, y, np.ones(len(x)), 0.5)(x), y)
