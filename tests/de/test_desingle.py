import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln
from scipy.stats import nbinom
from support.observations import cells, draw_counts

from scverdict.de import desingle
from scverdict.errors import Skip
from scverdict.recipes import LI
from scverdict.stats.zinb_histogram import max_log_likelihood


@pytest.mark.parametrize(
    ("inflation", "mean", "size"),
    [(0, 0.3, 2), (0.6, 3, 1), (0.9, 5000, 4), (0, 80, 5), (0.3, 2, 1e5), (0, 2, 0.05)],
)
def test_the_profile_search_reaches_the_three_parameter_maximum(inflation, mean, size):
    rng = np.random.default_rng(0)
    counts = rng.negative_binomial(size, size / (size + mean), 400) * (rng.random(400) > inflation)

    def loss(point):
        share, (mean, size) = point[0], np.exp(point[1:])
        return -np.log(
            share * (counts == 0) + (1 - share) * nbinom.pmf(counts, size, size / (size + mean))
        ).sum()

    bounds = [(0, 0.999), (None, None), (-14, 14)]
    start = [inflation + 0.01, np.log(mean), np.log(size)]
    expected = -minimize(loss, start, bounds=bounds, method="Nelder-Mead").fun
    values, times = np.unique(counts[counts > 0], return_counts=True)
    ours = max_log_likelihood(values * 1.0, times * 1.0, 400.0) - gammaln(counts + 1).sum()
    assert ours == pytest.approx(expected, abs=1e-3)


def test_genes_absent_from_a_group_or_from_both():
    counts, group, _ = draw_counts(100, 30, level=2)
    counts[:, 1] = 0
    counts[:, 2], counts[:, 3] = 50 * group, np.arange(100) == 0
    estimates = desingle.test(cells(counts, group), LI)
    assert np.isnan(estimates.log10_pvalue).nonzero()[0].tolist() == [1]
    assert estimates.log10_pvalue[2] < -20
    assert 0 < estimates.effect[2] < 15
    assert estimates.effect[3] < 0


def test_a_group_of_one_cell_is_skipped():
    with pytest.raises(Skip, match="two cells"):
        desingle.test(cells(np.ones((4, 3)), [0, 1, 1, 1]), LI)
