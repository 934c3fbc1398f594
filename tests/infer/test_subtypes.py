import numpy as np
import pandas as pd
import pytest
from answers.subtypes import monocytes
from support.answers import answered
from support.studies import PAIRED, make_study, nested, with_counts

MARKERS, CHANGED = {f"g{k:03}" for k in range(10, 30)}, {f"g{k:03}" for k in range(6)}


def shifted(shares=(0.1, 0.4)):
    """Twenty genes are six times as high in a subtype that grows in "stim", and six others really change."""
    rng, study = np.random.default_rng(0), make_study(nested(6), cells=100, genes=200, sample_sd=0.03)
    inside = rng.random(study.n_obs) < np.where(study.obs["group"] == "stim", shares[1], shares[0])

    def edit(counts):
        counts[inside, 10:30] = rng.poisson(6 * counts[inside, 10:30])

    return with_counts(study, edit), inside


def flagged(answers):
    genes = answers.tables["genes"]
    return set(genes.loc[genes["flags"].str.contains("subtype shift"), "gene"])


@pytest.mark.parametrize("labels", [("plain", "=grown"), (0, 7), (0.0, 1.0), (False, True), (None, "grown")])
def test_any_column_that_explains_calls_is_found(labels):
    study, inside = shifted()
    study.obs["x_12"] = [labels[int(one)] for one in inside]
    others = {
        "barcode": study.obs_names,
        "depth": study.X.sum(axis=1).A1 / 7,
        "when": pd.Timestamp(0),
        "empty": np.nan,
    }
    study.obs = study.obs.assign(**others, lane=np.resize([1, 2], study.n_obs), lists=[[0]] * study.n_obs)
    answers = answered(study, **PAIRED)
    assert flagged(answers) >= MARKERS
    assert not flagged(answers) & CHANGED
    assert answers.tables["subtypes"]["label"].tolist() == ["x_12"]
    assert "in column 'x_12' changes" in answers.notes[0].message


def test_adjusting_for_the_label_leaves_the_real_changes():
    study, inside = shifted()
    study.obs["fine"] = np.where(inside, "grown", "plain")
    answers = answered(study, **PAIRED, covariate=["fine"])
    called = set(answers.tables["genes"].query("called")["gene"])
    assert called >= CHANGED
    assert len(called - CHANGED) <= 2
    assert not answers.notes


def test_clusters_that_only_follow_the_condition_explain_nothing():
    study, rng = make_study(nested(6), cells=100, genes=200), np.random.default_rng(0)
    score = np.log1p(study.X[:, :6].toarray()) @ (-1.0) ** np.arange(6)
    study.obs["cluster"] = 2 * (score > np.median(score)) + rng.integers(2, size=study.n_obs)
    assert not flagged(answered(study, **PAIRED))


@pytest.mark.shared
def test_more_fcgr3a_monocytes_are_told_from_a_change_of_expression():
    data, changed = monocytes(0, 100)
    options = {"condition": "arm", "reference": "a", "donor": "donor"}
    plain, adjusted = answered(data, **options), answered(data, **options, covariate=["fine"])
    called = set(plain.tables["genes"].query("called")["gene"])
    assert len(flagged(plain) - changed) > 0.8 * len(called - changed) > 50
    assert len(flagged(plain) & changed) <= 3
    assert plain.tables["subtypes"]["subtype"].item() == "FCGR3A+ Monocytes"
    found = adjusted.tables["genes"].query("called")["gene"].isin(changed)
    assert found.sum() >= 95
    assert found.mean() > 0.9
