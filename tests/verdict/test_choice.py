"""The rules of the verdict and of the choice, on made-up scores."""

import numpy as np
import pytest

from scverdict.catalog import select
from scverdict.verdict.audition import ROUNDS, Audition, Hearing
from scverdict.verdict.bounds import lower_bound, upper_bound
from scverdict.verdict.choice import choose
from scverdict.verdict.scorecard import Score, Scorecard

NULLS = ("relabelled", "redrawn")
RIVAL = "Pseudobulk_edgeR_Cov"


def card(fdp=(0.03, 0.03), f05=(0.7, 0.7), trials=12, confirmed=10, outline=0):
    """`fdp` and `trials` are per null, and `f05` for even and for odd trials."""
    rng = np.random.default_rng(round(1000 * (sum(fdp) + sum(f05))))
    scores = [
        Score(null, number, outline, {"fdp": mean, "f05": rng.normal(f05[number % 2], 0.005)}, np.zeros(20))
        for null, mean in zip(NULLS, fdp, strict=True)
        for number in range(trials)
    ]
    return Scorecard(0.05, NULLS, scores, [{"confirmed": confirmed}])


def chosen(obstacles=(), **cards):
    hearing = Hearing([0], dict(obstacles), {"Mixed": card()} | cards)
    return choose(Audition([hearing]), select(hearing.cards)).workflow


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        (card(), "pass"),
        (card(fdp=(0, 0), trials=4), "undetermined"),
        (card(fdp=(0, 0.2), trials=30), "fail"),
        (card(fdp=(0.11, 0.11), trials=20), "undetermined"),
        (card(fdp=(0.5, 0.5), trials=2), "fail"),
        (card(trials=0), "undetermined"),
    ],
)
def test_a_verdict_rests_on_the_bounds_and_either_null_can_fail_it(scores, verdict):
    assert scores.judge().verdict == verdict


def test_a_cell_type_whose_own_trials_are_bad_does_not_share_the_pass():
    parts = [card(fdp=(0, 0), outline=k) for k in range(1, 10)]
    whole = Scorecard(0.05, NULLS, [one for part in (*parts, card(fdp=(0.3, 0.3))) for one in part.scores])
    overall = whole.judge()
    assert [one.verdict for one in (overall, whole.judge_in(1, overall), whole.judge_in(0, overall))] == [
        "pass",
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    ("burst", "mean", "least", "most"), [(1, 0.2, 0, 0.05), (0.6, 0.2, 0, 0.05), (1, 0.05, 0.8, 1)]
)
def test_rare_bursts_seldom_pass_at_any_look_and_a_valid_rate_mostly_does(burst, mean, least, most):
    values = burst * (np.random.default_rng(0).random((400, ROUNDS[-1])) < mean / burst)
    passed = [any(own[:n].mean() <= 0.1 and upper_bound(own[:n]) < 0.2 for n in ROUNDS) for own in values]
    assert least <= np.mean(passed) <= most


def test_clean_trials_leave_doubt():
    assert lower_bound(np.zeros(8)) == 0
    assert upper_bound(np.zeros(8)) > 1 - 0.05 ** (1 / 8)


def test_the_default_yields_only_to_a_clear_and_confirmed_gain():
    assert chosen(**{RIVAL: card(f05=(0.8, 0.8))}) == RIVAL
    assert chosen(**{RIVAL: card(f05=(0.71, 0.71))}) == "Mixed"
    assert chosen(**{RIVAL: card(f05=(0.9, 0.7))}) == "Mixed"
    assert chosen(**{RIVAL: card(f05=(0.8, 0.8), confirmed=5)}) == "Mixed"
    assert chosen(**{RIVAL: card(fdp=(0.07, 0.07), f05=(0.8, 0.8), trials=20)}) == "Mixed"
    assert chosen(**{RIVAL: card(fdp=(0.3, 0.3), f05=(0.8, 0.8))}) == "Mixed"
    assert chosen(obstacles={0: "too few"}, **{RIVAL: card(f05=(0.8, 0.8))}) == "Mixed"


def test_a_failing_default_yields_to_a_workflow_that_passes():
    assert chosen(Mixed=card(fdp=(0.3, 0.3)), **{RIVAL: card(f05=(0.5, 0.5))}) == RIVAL


def test_a_workflow_with_cells_as_replicates_is_never_chosen():
    assert chosen(MAST=card(f05=(0.9, 0.9))) == "Mixed"
