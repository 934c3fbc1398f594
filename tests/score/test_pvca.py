import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_array, csr_array

from scverdict.score.pvca import leading_components, pvca, variance_components
from scverdict.simulate.splatter import SplatterSettings, simulate


def test_components_are_those_of_the_dense_correlation_matrix():
    rng = np.random.default_rng(0)
    values = rng.poisson(np.exp(rng.normal(size=(60, 3)) @ rng.normal(size=(3, 80)) / 2)).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(np.corrcoef(values - values.mean(axis=0)))
    shares, components = leading_components(csr_array(values), 3)
    np.testing.assert_allclose(shares, eigenvalues[:-4:-1] / 60, rtol=1e-4)
    np.testing.assert_allclose(np.abs(components @ eigenvectors[:, :-4:-1]), np.eye(3), atol=1e-2)


def test_variances_agree_with_statsmodels():
    from statsmodels.formula.api import mixedlm

    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": rng.integers(5, size=200), "b": rng.integers(4, size=200)})
    table["y"] = rng.normal(0, 2, 5)[table["a"]] + rng.normal(size=4)[table["b"]] + rng.normal(size=200)
    terms = {"a": "0 + C(a)", "b": "0 + C(b)"}
    fit = mixedlm("y ~ 1", table, groups=np.zeros(200), re_formula="0", vc_formula=terms).fit()
    expected = np.append(fit.vcomp, fit.scale)
    ours = variance_components(table["y"].to_numpy(), [table["a"].to_numpy(), table["b"].to_numpy()])
    np.testing.assert_allclose(ours, expected / expected.sum(), atol=2e-3)


@pytest.mark.parametrize(("batch_effect", "published", "within"), [(0.4, 0.55, 0.1), (0.04, 0.03, 0.03)])
def test_batch_shares_are_near_those_of_nguyen_2023(batch_effect, published, within):
    study = simulate(SplatterSettings(batch_effect=batch_effect), 1)
    shares = pvca(csc_array(study.X), {name: study.obs[name].cat.codes for name in ("batch", "group")})
    assert shares["batch"] == pytest.approx(published, abs=within)
    assert sum(shares.values()) == pytest.approx(1)


def test_factors_that_say_nothing_get_no_share():
    counts = csc_array(np.random.default_rng(0).poisson(2, (40, 30)))
    side = np.arange(40) % 2
    shares = pvca(counts, {"batch": np.zeros(40, int), "group": side, "twin": 1 - side})
    assert shares["batch"] == shares["twin"] == shares["batch:group"] == 0
    assert pvca(csc_array(np.ones((40, 30))), {"group": side})["residual"] == 1
