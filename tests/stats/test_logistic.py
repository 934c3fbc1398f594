import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import csc_array
from scipy.special import expit

from scverdict.core.model import build_model
from scverdict.stats.logistic import LogisticModel
from scverdict.stats.quadrature import gauss_nodes


def dense_deviance(matrix, outcome):
    spread = [np.ptp(x) if len(set(x)) == 2 else 2 * x.std(ddof=1) for x in matrix.T]
    prior = np.diag(np.square(spread) / 2.5**2) + np.outer(matrix.mean(axis=0), matrix.mean(axis=0)) / 100

    def half_deviance(beta):
        return np.sum(np.logaddexp(0, matrix @ beta) - outcome * (matrix @ beta))

    best = minimize(
        lambda beta: half_deviance(beta) + beta @ prior @ beta / 2,
        np.zeros(matrix.shape[1]),
        jac=lambda beta: matrix.T @ (expit(matrix @ beta) - outcome) + prior @ beta,
        hess=lambda beta: matrix.T * (expit(matrix @ beta) * expit(-matrix @ beta)) @ matrix + prior,
        method="trust-exact",
        options={"gtol": 1e-9},
    )
    return 2 * half_deviance(best.x)


@pytest.mark.parametrize("n_varying", [0, 1, 2])
def test_deviance_matches_a_dense_fit_even_where_genes_separate(n_varying):
    rng = np.random.default_rng(0)
    n = 4000
    block, group, axes = (
        rng.choice(4, n, p=[0.01, 0.1, 0.3, 0.59]),
        rng.integers(2, size=n),
        rng.gamma(2, size=(2, n)),
    )
    model = build_model(group, block, rng.normal(size=(4, 2))[block, group][:, None])
    for axis in axes[:n_varying]:
        model = model.with_varying(axis)
    smooth = [
        rng.random(n) < expit(level + slope * axes[0]) for level in (-6, 0) for slope in (0, 0.5, 3, 12)
    ]
    separated = [np.ones(n), np.zeros(n), np.arange(n) == 0, group, block == 0, axes[0] > 2, axes[0] > 8]
    outcomes = np.array([*smooth, *separated], float)
    logistic = LogisticModel(model)
    detected = logistic.linear.nonzero_moments(csc_array(outcomes.T), None, slice(0, len(outcomes)))
    expected = [dense_deviance(model.matrix(), outcome) for outcome in outcomes]
    assert_allclose(logistic.deviance(detected), expected, atol=1e-4)


def test_gauss_nodes_keep_the_moments_of_every_stratum():
    axis = np.concatenate([np.random.default_rng(0).gamma(2, size=500), [3.0], [1.0, 1.0, 2.0], [4.0] * 9])
    stratum = np.repeat(np.arange(4), [500, 1, 3, 9])
    node_stratum, positions, weights = gauss_nodes(axis, stratum, 5)
    assert np.bincount(node_stratum).tolist() == [5, 1, 2, 1]
    for power in range(10):
        assert_allclose(
            np.bincount(node_stratum, weights * positions**power), np.bincount(stratum, axis**power)
        )
