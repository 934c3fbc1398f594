"""One workflow for the whole study. How many genes a workflow calls on the real labels plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats
from scverdict.catalog import DEFAULT, Workflow
from scverdict.verdict.audition import Audition, Hearing
from scverdict.verdict.bounds import mean_interval
from scverdict.verdict.scorecard import Verdict, per_trial

#: The gain in F0.5 that is worth leaving the default for, and the rise in false calls that it may come with.
_WORTHWHILE, _MORE_FALSE = 0.02, 0.01


@dataclass(frozen=True)
class Choice:
    workflow: str
    #: Completes "... was chosen because".
    reason: str


def choose(audition: Audition, candidates: Sequence[Workflow]) -> Choice:
    """`candidates` are the workflows that gave results wherever the default did."""
    judged = [one for one in audition.hearings if not one.obstacles and DEFAULT in one.cards]
    if not judged:
        return Choice(DEFAULT, "it is the default, and the audition could not judge between workflows")
    verdicts = {row.name: _verdicts(row.name, judged) for row in candidates if row.sample_aware}
    rivals = [
        name
        for name, own in verdicts.items()
        if name != DEFAULT and "fail" not in own and 2 * own.count("pass") > len(own)
    ]
    gains = {name: _gains(name, judged) for name in rivals}
    failures = [at for at, verdict in enumerate(_verdicts(DEFAULT, judged)) if verdict == "fail"]
    # A failure in a few comparisons costs their calls, and the others keep the default.
    if 4 * len(failures) >= sum(len(one.outlines) for one in judged) and (
        rescuers := [name for name in rivals if any(verdicts[name][at] == "pass" for at in failures)]
    ):
        best = max(
            rescuers, key=lambda name: np.nan_to_num(mean_interval(np.concatenate(gains[name]))[0], nan=-1)
        )
        return Choice(best, f"{DEFAULT}, the default, failed its audition, and it passed")
    # The best on half of the trials must win again on the other half, which had no part in picking it.
    ahead = [name for name in rivals if _beats(gains[name][0]) and _is_as_sound(name, judged)]
    if ahead and _beats(gains[best := max(ahead, key=lambda name: np.nanmean(gains[name][0]))][1]):
        return Choice(
            best, f"it passed, and found the planted genes better than {DEFAULT}, the default, twice over"
        )
    return Choice(DEFAULT, "it is the default, and no valid workflow did clearly better in the trials")


def _verdicts(name: str, judged: list[Hearing]) -> list[Verdict]:
    return [
        one.cards[name].judge_in(index, one.overall[name]).verdict if name in one.cards else "undetermined"
        for one in judged
        for index in one.outlines
    ]


def _gains(name: str, judged: list[Hearing]) -> tuple[Floats, Floats]:
    """F0.5 less the default's on the same trials, for the even and for the odd ones."""
    halves: tuple[list[float], list[float]] = [], []
    for one in judged:
        if name in one.cards and one.cards[name].nulls == one.cards[DEFAULT].nulls:
            rival, default = (per_trial(one.cards[which].select(), "f05") for which in (name, DEFAULT))
            for null, number in sorted(rival.keys() & default.keys()):
                halves[number % 2].append(rival[null, number] - default[null, number])
    return np.array(halves[0]), np.array(halves[1])


def _beats(gains: Floats) -> bool:
    mean, low, _ = mean_interval(gains)
    return low > 0 and mean > _WORTHWHILE


def _is_as_sound(name: str, judged: list[Hearing]) -> bool:
    """A gain must not be bought with false calls, nor with real genes that other donors would confirm."""
    heard = [one for one in judged if name in one.cards]
    rival, default = (
        sum(half["confirmed"] for one in heard for half in one.cards[which].halves)
        for which in (name, DEFAULT)
    )
    return rival >= default and all(
        one.overall[name].evidence.mean <= one.overall[DEFAULT].evidence.mean + _MORE_FALSE for one in heard
    )
