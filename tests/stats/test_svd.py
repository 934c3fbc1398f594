import numpy as np
import pytest

from scverdict.stats.svd import truncated_svd


@pytest.mark.parametrize("shape", [(300, 200), (200, 300), (40, 500), (500, 3)])
@pytest.mark.parametrize("true_rank", [0, 2, 200])
@pytest.mark.parametrize("rank", [5, 30])
def test_best_approximation_of_its_rank(shape, true_rank, rank):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(shape[0], true_rank)) @ rng.normal(size=(true_rank, shape[1]))
    left, values, right = truncated_svd(matrix, rank, seed=0)
    u, d, vt = np.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(values, d[:rank], atol=1e-4)
    np.testing.assert_allclose(left * values @ right.T, u[:, :rank] * d[:rank] @ vt[:rank], atol=0.02)
