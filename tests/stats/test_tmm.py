import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import mmread
from scipy.sparse import csc_array
from support.reference import SMALL, r_step
from support.rscript import run_r

from scverdict.core.kernel import use_threads
from scverdict.core.sums import row_totals
from scverdict.stats.tmm import tmm_factors


def factors(counts):
    counts = csc_array(counts, dtype=float)
    return tmm_factors(counts, *row_totals(counts))


def draw(n_observations, level, seed=0):
    rng = np.random.default_rng(seed)
    means = np.outer(rng.lognormal(0, 0.5, n_observations), rng.lognormal(level, 1.5, 400))
    counts = rng.poisson(means * rng.gamma(2, 0.5, means.shape)).astype(float)
    counts[:, :5] = 0
    return counts


def test_cells_and_sums_match_the_stored_edger_factors():
    cells = mmread(SMALL / "counts.mtx.gz", spmatrix=False).T
    assert_allclose(factors(cells), r_step("edgeR.samples")["tmm_factor"], rtol=1e-7)
    sums = r_step("Pseudobulk.counts").to_numpy().T
    assert_allclose(factors(sums), r_step("Pseudobulk_edgeR.samples")["tmm_factor"], rtol=1e-7)


@pytest.mark.r("edgeR")
@pytest.mark.parametrize(
    "counts",
    [draw(600, -3), draw(600, -1), draw(7, 6), draw(40, 0) * 0.37],
    ids=["sparse", "tied", "deep", "fractional"],
)
def test_matches_edger(counts):
    size = counts.sum(axis=1)
    expected = run_r("data.frame(f = edgeR::calcNormFactors(t(y), size))", y=counts, size=size)["f"]
    assert_allclose(
        tmm_factors(csc_array(counts), size, (counts > 0).sum(axis=1) * 1.0), expected, rtol=1e-10
    )


def test_threads_change_nothing():
    counts = draw(600, -1)
    with use_threads(3):
        threaded = factors(counts)
    assert_array_equal(threaded, factors(counts))


@pytest.mark.parametrize("counts", [[[3], [5]], [[1, 0], [0, 2]], [[1, 2, 3]], [[1, 2, 4], [2, 4, 8]]])
def test_nothing_to_compare_gives_factors_of_one(counts):
    assert_allclose(factors(np.array(counts)), 1)
