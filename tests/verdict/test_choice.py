"""The rules of the verdict and of the choice, on made-up scores."""

import numpy as np
import pytest

from scverdict.catalog import select
from scverdict.verdict.audition import Audition
from scverdict.verdict.choice import choose
from scverdict.verdict.scorecard import Scorecard

NULLS = ("relabelled", "redrawn")
RIVAL = "Pseudobulk_edgeR_Cov"


def card(fdp=(0.03, 0.03), f05=(0.7, 0.7), spread=0.01):
    """`fdp` is per null, and `f05` for even and for odd trials."""
    rng = np.random.default_rng(round(1000 * (sum(fdp) + sum(f05))))
    return Scorecard(
        {
            (null, number): {"fdp": mean + spread * (-1) ** number, "f05": rng.normal(f05[number % 2], 0.005)}
            for null, mean in zip(NULLS, fdp, strict=True)
            for number in range(8)
        }
    )


def chosen(obstacle="", **cards):
    audition = Audition(None, NULLS, obstacle, {"Mixed": card()} | cards)
    return choose([audition], select(audition.cards)).workflow


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        (card(), "pass"),
        (card(fdp=(0.03, 0.3)), "fail"),
        (card(fdp=(0.08, 0.03), spread=0.08), "undetermined"),
        (card(fdp=(0.12, 0.03), spread=0.08), "undetermined"),
        (Scorecard(), "undetermined"),
    ],
)
def test_a_verdict_rests_on_the_bounds_under_every_null(scores, verdict):
    assert scores.verdict(NULLS) == verdict


def test_the_default_yields_only_to_a_clear_and_confirmed_gain():
    assert chosen(**{RIVAL: card(f05=(0.8, 0.8))}) == RIVAL
    assert chosen(**{RIVAL: card(f05=(0.71, 0.71))}) == "Mixed"
    assert chosen(**{RIVAL: card(f05=(0.9, 0.7))}) == "Mixed"
    assert chosen(**{RIVAL: card(fdp=(0.3, 0.3), f05=(0.8, 0.8))}) == "Mixed"
    assert chosen(obstacle="too few", **{RIVAL: card(f05=(0.8, 0.8))}) == "Mixed"


def test_a_failing_default_yields_to_a_workflow_that_passes():
    assert chosen(Mixed=card(fdp=(0.3, 0.3)), **{RIVAL: card(f05=(0.5, 0.5))}) == RIVAL


def test_a_workflow_with_cells_as_replicates_is_never_chosen():
    assert chosen(MAST=card(f05=(0.9, 0.9))) == "Mixed"


def test_the_null_that_is_shown_is_the_one_that_decides():
    vague, sure = card(fdp=(0.22, 0.22), spread=0.2), card(fdp=(0.2, 0.2))
    scores = Scorecard({key: (sure if key[0] == "redrawn" else vague).scores[key] for key in sure.scores})
    assert (scores.verdict(NULLS), scores.worst_null(NULLS)) == ("fail", "redrawn")
