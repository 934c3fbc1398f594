import numpy as np
import pandas as pd
import pytest
from support.reference import SHARED

from scverdict.score.truth import Calls, li_scores, null_counts, precision_at, truth_scores

TRUTH = np.array([1.0, 2.0, -1.0, -0.5, 0, 0, 0, 0])


@pytest.mark.shared
def test_the_authors_results_get_their_published_scores():
    folder = SHARED / "reference" / "published"
    truth = pd.read_csv(folder / "truth.tsv.gz", sep="\t")
    results = pd.read_csv(folder / "results.tsv.gz", sep="\t").merge(truth)
    expected = pd.read_csv(folder / "scores.tsv", sep="\t", index_col=["scenario", "workflow"])
    with np.errstate(divide="ignore"):
        scores = {
            key: truth_scores(
                Calls.of(rows["effect"].to_numpy(), np.log10(rows["pvalue"].to_numpy())),
                rows["true_log2fc"].to_numpy(),
            )
            for key, rows in results.groupby(["scenario", "workflow"])
        }
    ours = pd.DataFrame(scores).T.loc[expected.index, expected.columns]
    np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_scores_of_a_small_case_worked_by_hand():
    effect = np.array([1, -0.2, -1, np.nan, 1, 0.1, 0.1, -0.1])
    calls = Calls.of(effect, np.array([-9, -8, -7, np.nan, -10, -1.4, -0.1, -0.1]))
    assert truth_scores(calls, TRUTH) == pytest.approx(
        {
            "f05": 1.25 / 2.5,
            "paupr": 0.5,
            "fdp": 0.25,
            "power": 0.75,
            "sign_error_pct": 25,
            "sign_error_called_pct": 100 / 3,
            "sign_error_large_pct": 0,
        }
    )
    assert null_counts(calls, TRUTH) == {
        "false_positives": 2,
        "false_positive_pct": 50,
        "false_discoveries": 1,
    }
    assert set(li_scores(calls, TRUTH).values()) == {0.25, 0.75}
    np.testing.assert_allclose(precision_at(calls, TRUTH, np.array([0.5, 1])), [0.5, 0.25])


def test_a_null_has_no_power_to_score():
    scores = truth_scores(Calls.of(np.ones(3), np.array([-9.0, 0, 0])), np.zeros(3))
    assert scores["fdp"] == 1
    assert np.isnan([scores["f05"], scores["paupr"], scores["power"]]).all()
