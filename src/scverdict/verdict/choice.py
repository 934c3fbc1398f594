"""One workflow for the whole study. How many genes a workflow calls on the real labels plays no part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats
from scverdict.catalog import DEFAULT, Workflow
from scverdict.verdict.audition import Audition
from scverdict.verdict.scorecard import mean_interval

#: The gain in F0.5 that is worth leaving the default for.
_WORTHWHILE = 0.02


@dataclass(frozen=True)
class Choice:
    workflow: str
    #: Completes "... was chosen because".
    reason: str


def choose(auditions: Sequence[Audition], candidates: Sequence[Workflow]) -> Choice:
    """`candidates` are the workflows that gave results wherever the default did."""
    judged = [one for one in auditions if not one.obstacle and DEFAULT in one.cards]
    if not judged:
        return Choice(DEFAULT, "it is the default, and the audition could not judge between workflows")
    rivals = [
        row.name
        for row in candidates
        if row.name != DEFAULT and row.sample_aware and _is_safe(row.name, judged)
    ]
    gains = {name: _gains(name, judged) for name in rivals}
    failures = [one for one in judged if one.verdict(DEFAULT) == "fail"]
    if rescuers := [name for name in rivals if any(one.verdict(name) == "pass" for one in failures)]:
        best = max(rescuers, key=lambda name: np.nan_to_num(mean_interval(np.concatenate(gains[name]))[0]))
        return Choice(
            best, f"{DEFAULT}, the default, reported too many false genes in the trials, and it did not"
        )
    # The best on half of the trials must win again on the other half, which had no part in picking it.
    ahead = [name for name in rivals if _beats(gains[name][0])]
    if ahead and _beats(gains[best := max(ahead, key=lambda name: np.nanmean(gains[name][0]))][1]):
        return Choice(
            best, f"it passed, and found the planted genes better than {DEFAULT}, the default, twice over"
        )
    return Choice(DEFAULT, "it is the default, and no valid workflow did clearly better in the trials")


def _is_safe(name: str, judged: list[Audition]) -> bool:
    verdicts = [one.verdict(name) for one in judged]
    return "fail" not in verdicts and 2 * verdicts.count("pass") > len(verdicts)


def _gains(name: str, judged: list[Audition]) -> tuple[Floats, Floats]:
    """F0.5 less the default's on the same trials, for the even and for the odd ones."""
    halves: tuple[list[float], list[float]] = [], []
    for one in judged:
        rival, default = one.cards[name].scores if name in one.cards else {}, one.cards[DEFAULT].scores
        for null, number in sorted(rival.keys() & default.keys()):
            if null in one.nulls:
                halves[number % 2].append(rival[null, number]["f05"] - default[null, number]["f05"])
    return np.array(halves[0]), np.array(halves[1])


def _beats(gains: Floats) -> bool:
    mean, low, _ = mean_interval(gains)
    return low > 0 and mean > _WORTHWHILE
