"""verdict.tsv: each workflow's verdict and the figures behind it."""

from collections.abc import Collection
from functools import cache

import numpy as np
import pandas as pd

from scverdict.catalog import Workflow
from scverdict.run.outcome import ONLY_AUDITIONED
from scverdict.run.results import Results
from scverdict.study.study import Study
from scverdict.verdict.audition import Audition
from scverdict.verdict.bounds import mean_interval
from scverdict.verdict.scorecard import NULLS, Evidence, Judgement, Null, Score, Scorecard, limits, per_trial

CRASHED = "The audition crashed"
_NULL_IN_WORDS: dict[Null | None, str] = {
    "relabelled": " with the samples' labels dealt at random",
    "redrawn": " with the differences between donors drawn afresh",
    "shuffled": " with the cells' labels shuffled",
    None: "",
}


def leaderboard(results: Results, audition: Audition, chosen: str) -> pd.DataFrame:
    study, blank = results.study, Scorecard(results.settings.fdr, NULLS)
    position = {index: at for at, hearing in enumerate(audition.hearings) for index in hearing.outlines}

    @cache
    def figures(at: int, name: str, judgement: Judgement) -> dict[str, object]:
        card = audition.hearings[at].cards.get(name, blank) if judgement.evidence.trials else blank
        tried = {score.outline for score in card.select(outline=judgement.outline)}
        return _figures(card, judgement) | {"covers": _covers(study, tried, audition.hearings[at].outlines)}

    rows, untried = [], blank.judge()
    for index, (outline, outcomes) in enumerate(zip(study.outlines, results.outcomes, strict=True)):
        hearing = audition.hearings[position[index]]
        for outcome in outcomes:
            name, judgement = outcome.workflow.name, untried
            card = hearing.cards.get(name, blank)
            if outcome.status != "ok" and outcome.reason != ONLY_AUDITIONED:
                verdict, reason = "undetermined", f"It was not tried ({outcome.status}): {outcome.reason}."
            elif cause := hearing.crashed or card.crashed:
                verdict, reason = "fail", f"{CRASHED}: {cause}."
            elif obstacle := hearing.obstacles.get(index):
                judgement = hearing.overall.get(name, untried)
                verdict, reason = "undetermined", f"{obstacle[0].upper()}{obstacle[1:]}."
                if judgement.verdict == "fail":
                    verdict, reason = "fail", _reason(outcome.workflow, card, judgement)
            else:
                judgement = card.judge_in(index, hearing.overall.get(name, untried))
                verdict, reason = judgement.verdict, _reason(outcome.workflow, card, judgement)
            labels = {"cell_type": outline.cell_type, "contrast": outline.contrast, "workflow": name}
            own = figures(position[index], name, judgement)
            rows.append(labels | {"chosen": name == chosen, "verdict": verdict, **own, "reason": reason})
    return pd.DataFrame(rows)


def _mean(scores: list[Score], figure: str) -> tuple[float, float, float]:
    return mean_interval(np.array(list(per_trial(scores, figure).values())))


def _figures(card: Scorecard, judgement: Judgement) -> dict[str, object]:
    evidence, outline = judgement.evidence, judgement.outline
    figures = {"fdp": evidence.mean, "fdp_low": evidence.low, "fdp_high": evidence.high}
    for name in ("power", "f05", "paupr", "sign_error_pct"):
        bounded = np.clip(_mean(card.select(outline=outline), name), 0, 100 if name.endswith("pct") else 1)
        figures |= dict(zip((name, f"{name}_low", f"{name}_high"), bounded.tolist(), strict=True))
    figures |= {f"fdp_{null}": _mean(card.select(null, outline=outline), "fdp")[0] for null in NULLS}
    for name in ("false_calls", "null_positive_rate"):
        figures[name] = _mean(card.select(card.nulls[0], outline=outline), name)[0]
    halves = pd.DataFrame(
        card.halves if outline is None else [],
        columns=["calls", "confirmed", "same_sign", "judged"],
        dtype=float,
    ).mean()
    return figures | {
        "trials": evidence.trials,
        "half_calls": halves["calls"],
        "half_confirmed": halves["confirmed"],
        "half_same_sign": halves["same_sign"] / halves["judged"] if halves["judged"] else np.nan,
    }


def _covers(study: Study, tried: Collection[int], family: Collection[int]) -> str:
    if not tried:
        return ""
    if len(tried) == 1:
        outline = study.outlines[next(iter(tried))]
        return f"{outline.contrast}{'' if outline.cell_type == 'all' else f' in {outline.cell_type}'} alone"
    parts = []
    for field, noun in (("cell_type", "cell types"), ("contrast", "contrasts")):
        some, every = (len({getattr(study.outlines[at], field) for at in own}) for own in (tried, family))
        if every > 1:
            parts.append(f"{some} {noun}" if some == every else f"{some} of {every:,} {noun}")
    return f"{' and '.join(parts)} together"


def _found(judgement: Judgement) -> str:
    where = "these data" if judgement.outline is None else "this comparison"
    trials, share = judgement.evidence.trials, judgement.evidence.mean
    return (
        f"In {trials} trials on {where}{_NULL_IN_WORDS[judgement.null]}, {share:.0%} of its genes were false"
    )


def _reason(workflow: Workflow, card: Scorecard, judgement: Judgement) -> str:
    evidence, (limit, ceiling) = judgement.evidence, limits(card.fdr)
    if not evidence.trials:
        return f"No trial could be scored ({card.skipped or 'too few counts'})."
    found, bar = _found(judgement), f"the limit of {limit:.0%}"
    if judgement.verdict == "pass":
        return f"{found}, which is within {bar}."
    if judgement.verdict == "undetermined" and evidence.mean > limit:
        return f"{found}. That is over {bar}, but the trials vary too much to be sure of it."
    if judgement.verdict == "undetermined":
        return f"{found}, but they came in bursts, so a true share of {ceiling:.0%} cannot be ruled out."
    if not workflow.sample_aware and evidence.mean - Evidence.of(card.select("shuffled")).mean > limit:
        return f"{found}: it counts cells as replicates, so it takes differences between donors for effects."
    return f"{found}, which is clearly over {bar}."
