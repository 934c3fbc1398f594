import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csc_array

from scverdict.core.kernel import use_threads
from scverdict.simulate.thinning import keep_for, thin


@pytest.mark.parametrize(("count", "keep"), [(1, 0.3), (7, 0.5), (41, 0.02), (60, 0.99), (100_000, 0.4)])
def test_thinned_counts_are_binomial(count, keep):
    counts = csc_array(np.full((2000, 20), count))
    rng = np.random.default_rng(1)
    thinned = thin(counts, np.zeros(2000, int), np.full((1, 20), keep), rng).toarray()
    law = stats.binom(count, keep)
    spread_evenly = law.cdf(thinned) - rng.random(thinned.shape) * law.pmf(thinned)
    assert stats.kstest(spread_evenly.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef(thinned.T) - np.eye(20)).max() < 0.1


def test_each_group_has_its_chance_whatever_the_threads():
    counts = csc_array(np.random.default_rng(0).gamma(0.5, 30, (4000, 3)))
    before, group = counts.toarray(), np.arange(4000) % 2
    keep = keep_for(np.array([[0, 0, 0], [-1, 2, -np.inf]]))
    thinned = thin(counts, group, keep, np.random.default_rng(2))
    with use_threads(3):
        assert (thin(counts, group, keep, np.random.default_rng(2)) != thinned).nnz == 0
    kept = [thinned.toarray()[group == side].sum(0) / before[group == side].sum(0) for side in (0, 1)]
    np.testing.assert_allclose(kept, [[1, 0.25, 1], [0.5, 1, 0]], atol=0.01)
    assert thinned.data.all()
    np.testing.assert_array_equal(counts.toarray(), before)
