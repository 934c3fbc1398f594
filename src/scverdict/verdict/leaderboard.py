"""verdict.tsv: each workflow's verdict and the figures behind it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scverdict.run.outcome import Outcome
from scverdict.run.results import Results
from scverdict.verdict.audition import Audition
from scverdict.verdict.scorecard import FDP_LIMIT, Scorecard, mean_interval
from scverdict.verdict.trials import NULLS, Null

LOST = "the audition did not finish"
_NULL_IN_WORDS = {
    "relabelled": "with the samples' labels shuffled",
    "redrawn": "with the differences between samples drawn afresh",
    "shuffled": "with the cells' labels shuffled",
}


def leaderboard(results: Results, auditions: Sequence[Audition | None], chosen: str) -> pd.DataFrame:
    rows = []
    for outline, outcomes, audition in zip(results.study.outlines, results.outcomes, auditions, strict=True):
        for outcome in outcomes:
            name = outcome.workflow.name
            card = audition.cards.get(name) if audition else None
            figures = _figures(card or Scorecard(), (audition and audition.nulls) or NULLS)
            rows.append(
                {
                    "cell_type": outline.cell_type,
                    "contrast": outline.contrast,
                    "workflow": name,
                    "chosen": name == chosen,
                    "verdict": audition.verdict(name) if audition else "undetermined",
                    **figures,
                    "reason": _reason(outcome, audition, figures),
                }
            )
    return pd.DataFrame(rows)


def _figures(card: Scorecard, nulls: tuple[Null, ...]) -> dict[str, float]:
    worst = card.worst_null(nulls)
    figures: dict[str, float] = {}
    for score in ("fdp", "power", "f05", "paupr", "sign_error_pct"):
        found = mean_interval(card.values(score, *((worst,) if score == "fdp" else nulls)))
        bounded = np.clip(found, 0, 100 if score.endswith("pct") else 1).tolist()
        figures |= dict(zip((score, f"{score}_low", f"{score}_high"), bounded, strict=True))
    figures |= {f"fdp_{null}": mean_interval(card.values("fdp", null))[0] for null in NULLS}
    figures |= {
        score: mean_interval(card.values(score, worst))[0] for score in ("false_calls", "null_positive_rate")
    }
    return figures | {"trials": len(card.values("fdp", *nulls))}


def _reason(outcome: Outcome, audition: Audition | None, figures: dict[str, float]) -> str:
    name = outcome.workflow.name
    if outcome.status != "ok":
        return f"It was not tried ({outcome.status}): {outcome.reason}."
    if audition is None:
        return f"{LOST.capitalize()}."
    obstacle = f"{audition.obstacle[:1].upper()}{audition.obstacle[1:]}."
    if not figures["trials"]:
        problem = audition.cards[name].problem if name in audition.cards else ""
        return obstacle if audition.obstacle else f"No trial could be scored ({problem or 'too few counts'})."
    null = audition.cards[name].worst_null(audition.nulls)
    found = f"In trials on these data {_NULL_IN_WORDS[null]}, {figures['fdp']:.0%} of its genes were false"
    if audition.obstacle:
        return f"{obstacle} {found}." if figures["fdp_low"] > FDP_LIMIT else obstacle
    limit = f"the limit of {FDP_LIMIT:.0%}"
    match audition.verdict(name):
        case "pass":
            return f"{found}, which is within {limit}."
        case "undetermined":
            return f"{found}, but the trials vary too much to say that it stays within {limit}."
    if not outcome.workflow.sample_aware and figures["fdp"] - figures["fdp_shuffled"] > FDP_LIMIT:
        return f"{found}: it counts cells as replicates, so it takes differences between donors for effects."
    return f"{found}, which is clearly over {limit}."
