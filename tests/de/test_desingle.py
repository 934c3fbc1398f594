import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln
from scipy.stats import nbinom
from support.observations import cells, draw_counts
from support.reference import DESIGN, SMALL, r_step

import scverdict
from scverdict.de import desingle
from scverdict.errors import Skip
from scverdict.recipes import LI
from scverdict.run.results import qvalues
from scverdict.stats.zinb_histogram import max_log_likelihood, with_one_abundance, with_one_inflation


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


@pytest.mark.parametrize(
    "truth", [((0.2, 5, 2), (0.6, 5, 2)), ((0.3, 2, 1), (0.3, 20, 5)), ((0, 0.5, 2), (0.8, 90, 3))]
)
def test_the_restricted_searches_reach_their_maxima(truth):
    rng = np.random.default_rng(0)
    counts = np.array(
        [rng.negative_binomial(r, r / (r + mu), 200) * (rng.random(200) > z) for z, mu, r in truth]
    )

    def loss(point, places):
        share, log_mean, log_size = point[places].T[..., None]
        mass = nbinom.pmf(counts, np.exp(log_size), 1 / (1 + np.exp(log_mean - log_size)))
        return -np.log(share * (counts == 0) + (1 - share) * mass + 1e-300).sum()

    values = np.unique(counts[counts > 0])
    times = (counts[..., None] == values).sum(axis=1) * 1.0
    cases = {with_one_inflation: [[0, 2, 3], [0, 4, 5]], with_one_abundance: [[0, 2, 3], [1, 2, 3]]}
    for search, places in cases.items():
        bounds = [(0, 0.999)] * 2 + [(-9, 9)] * 4
        expected = -min(
            minimize(loss, [z, z, 1, 0, 3, 0], (np.array(places),), bounds=bounds).fun for z in (0.1, 0.6)
        )
        ours = search(values * 1.0, times, np.full(2, 200.0)) - gammaln(counts + 1).sum()
        assert ours == pytest.approx(expected, abs=0.02)


def test_the_three_classes():
    rng, group = np.random.default_rng(0), np.arange(600) % 2
    mean, kept = np.full((600, 130), 20.0), np.full((600, 130), 0.7)
    kept[group == 1, :20], mean[group == 1, 10:30] = 0.3, 60
    counts = rng.negative_binomial(5, 5 / (5 + mean)) * (rng.random(mean.shape) < kept)
    found = desingle.test(cells(counts, group), LI)
    assert (found.classes[:30] == np.repeat(["DEs", "DEg", "DEa"], 10)).sum() >= 26
    assert ((found.classes != "") == (qvalues(found) < 0.05)).all()


def test_a_change_of_abundance_is_seen_where_the_original_sees_it():
    table = scverdict.test(SMALL, **DESIGN, workflow=["DEsingle", "Raw_Wilcox"], recipe="paper")
    assert set(table.query("workflow == 'Raw_Wilcox'")["de_class"]) == {""}
    theirs = r_step("DEsingle.genes")
    theirs = theirs[theirs["pvalue.adj.FDR"] < 0.05]
    ours = table.query("workflow == 'DEsingle'").set_index("gene")["de_class"][theirs.index]
    assert len(ours) > 20
    assert (ours.isin(["DEa", "DEg"]) == (theirs["pvalue_LR3"] < 0.05)).all()
    # The original's fit with one inflation stops short of the maximum, so it sees more changes of the zeros.
    assert (theirs["pvalue_LR2"][ours != "DEa"] < 0.05).all()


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
