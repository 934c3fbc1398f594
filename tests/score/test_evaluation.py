"""The single measures, each against another implementation or a case worked by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.spatial.distance import squareform

from scverdict.recipes import PAPER, STANDARD
from scverdict.score.distortion import (
    angular_distortion,
    correction_distortion,
    nonzero_log2fc,
    pooled_log_fc,
)
from scverdict.score.gsea import enrichment
from scverdict.score.known_genes import Recovery, gene_ranks
from scverdict.score.prognostic import cox
from scverdict.score.similarity import bakers_gamma, clusters, signed_evidence, similarity
from scverdict.score.truth import Calls


def calls_from(z):
    return Calls.of(z, np.log10(2 * stats.norm.sf(np.abs(z))))


def test_distortion_is_the_cosine_distance_from_the_diagonal():
    before = np.array([1.0, -2.0])
    assert angular_distortion(before, before) == pytest.approx(0)
    assert angular_distortion(before, -before) == pytest.approx(1)
    assert angular_distortion(before, 0 * before) == pytest.approx(1 - np.sqrt(0.5))
    counts, group = np.array([[1.0, 9999], [0, 5], [3, 9997], [3, 9997]]), np.array([0, 0, 1, 1])
    first = np.array([True, False])
    assert nonzero_log2fc(counts, group, first) == pytest.approx(1)
    assert pooled_log_fc(np.log1p(counts), group, first) == pytest.approx(np.log(4 / 1.5))


def test_scvi_is_not_logged_twice_for_its_distortion():
    counts, group, first = np.array([[10.0, 9990], [40, 9960]]), np.array([0, 1]), np.array([True, False])
    assert correction_distortion(counts, counts / 1e4, group, first, "scVI", PAPER) == pytest.approx(0)
    logged = correction_distortion(counts, np.log1p(counts), group, first, "scVI", STANDARD)
    assert logged == pytest.approx(angular_distortion(np.ones(1), np.log([2.0])))


def test_ties_are_broken_by_effect_and_then_take_their_last_rank():
    calls = Calls.of(np.array([1, -2, 1, 1, 1.0]), np.array([-9, -9, -0.1, -0.1, -20]))
    assert gene_ranks(calls).tolist() == [3, 2, 5, 5, 1]
    assert gene_ranks(calls, called_only=True).tolist() == [3, 2, np.inf, np.inf, 1]


def test_pauc_of_a_small_case():
    recovery = Recovery(np.arange(1.0, 21), np.bincount([0, 2, 10], [2, 1, 1], 20))
    assert recovery.cumulative(np.arange(5)).tolist() == [0, 2, 2, 3, 3]
    assert (recovery.pauc(), recovery.pauc_by_chance()) == pytest.approx((8.5, 1.6))


def test_the_truncated_test_is_scipys_once_late_genes_are_spread():
    known = np.array([3, 20, 21, 90, 150, 400, 401, 402, 999])
    recovery = Recovery(np.arange(1.0, 1001), np.bincount(known - 1, minlength=1000).astype(float))
    spread = np.array([3, 20, 21, 90, 150, 400, 600, 800, 1000]) / 1000
    expected = stats.kstest(spread, "uniform", alternative="greater")
    assert recovery.truncated_ks() == pytest.approx((expected.statistic, expected.pvalue))
    assert Recovery(np.full(1000, np.inf), recovery.weights).truncated_ks() == pytest.approx((0, 1))


def test_cox_agrees_with_statsmodels_under_ties():
    from statsmodels.duration.hazard_regression import PHReg

    rng = np.random.default_rng(0)
    expression, covariates = rng.normal(5, 2, (90, 4)), np.c_[rng.normal(60, 9, 90), rng.integers(2, size=90)]
    expression[:, 3] = 1
    time, event = np.ceil(rng.exponential(200 * np.exp(-expression[:, 0] / 2))), rng.random(90) < 0.7
    effect, standard_error = cox(time, event, expression, np.c_[covariates, 1 - covariates[:, 1]])
    for gene in range(3):
        fit = PHReg(
            time, np.c_[stats.zscore(expression[:, gene], ddof=1), covariates], event, ties="efron"
        ).fit()
        assert (effect[gene], standard_error[gene]) == pytest.approx((fit.params[0], fit.bse[0]), rel=1e-5)
    assert np.isnan(effect[3])


def test_similar_workflows_cluster_and_trees_are_compared_by_their_cuts():
    rng = np.random.default_rng(0)
    families = rng.normal(size=(2, 300))
    runs = [
        {f"w{k}": calls_from(families[k % 2] + rng.normal(0, 0.5, 300)) for k in range(8)} for _ in range(2)
    ]
    first, second = map(similarity, runs)
    expected = stats.spearmanr(*(signed_evidence(runs[0][name], 1e-3) for name in ("w0", "w1")))
    assert first.loc["w0", "w1"] == pytest.approx(expected.statistic)
    found = clusters(first).sort_index()
    assert found.tolist() == [found["w0"], 3 - found["w0"]] * 4

    def cuts_together(table):
        cuts = cut_tree(ward(squareform(1 - table.sort_index().sort_index(axis=1), checks=False)))
        return (cuts[:, None] == cuts[None]).sum(axis=2)[np.triu_indices(8, 1)]

    gamma, pvalue = bakers_gamma(first, second)
    assert gamma == pytest.approx(stats.spearmanr(cuts_together(first), cuts_together(second)).statistic)
    assert pvalue < 0.05


def test_enrichment_is_the_extreme_of_the_walk():
    rng = np.random.default_rng(0)
    z, names = rng.normal(size=400), pd.Index([f"gene;{k}" for k in range(400)])
    z[:25] -= 2
    sets = {"falls": list(names[:25]), "random": list(names[100:130]), "small": list(names[:5])}
    found = enrichment(calls_from(z), names, sets, 0).set_index("gene_set")
    order = np.argsort(-z)
    member, size = order < 25, np.abs(signed_evidence(calls_from(z), 1e-5))[order]
    walk = np.cumsum(np.where(member, size / size[member].sum(), -1 / 375))
    assert list(found.index) == ["falls", "random"]
    assert found.loc["falls", "enrichment"] == pytest.approx(walk.min(), abs=1e-6)
    assert 0 < found.loc["falls", "pvalue"] < 0.01 < found.loc["random", "pvalue"]
    assert set(found.loc["falls", "leading_genes"].split()) <= set(sets["falls"])
