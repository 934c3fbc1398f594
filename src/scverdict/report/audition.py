"""How the workflows did in the audition, and how far their results agree."""

import numpy as np
import pandas as pd

from scverdict.report.blocks import Figure, Table
from scverdict.report.figures import heat_map
from scverdict.report.theme import BLUE, GREY, LEGEND_ON_TOP, VERMILION, axis, line_across, small_multiples
from scverdict.run.execute import Outcome
from scverdict.score.similarity import similarity
from scverdict.score.truth import Calls
from scverdict.verdict.audition import Audition
from scverdict.verdict.scorecard import FDP_LIMIT, PVALUE_BINS

_UNBROKEN_DASH = "–\N{WORD JOINER}"
_MOST_WITH_NUMBERS = 12
_MARKS = {"pass": (BLUE, "circle"), "undetermined": (GREY, "diamond"), "fail": (VERMILION, "x")}


def _with_interval(board: pd.DataFrame, score: str) -> list[str]:
    figures = board[[score, f"{score}_low", f"{score}_high"]].to_numpy()
    return [
        "" if np.isnan(low) else f"{mean:.2f} ({low:.2f}{_UNBROKEN_DASH}{high:.2f})"
        for mean, low, high in figures
    ]


def leaderboard_table(board: pd.DataFrame, calls: pd.Series) -> Table:
    table = pd.DataFrame(
        {
            "Workflow": board["workflow"] + np.where(board["chosen"], " (chosen)", ""),
            "Verdict": board["verdict"],
            "False share": _with_interval(board, "fdp"),
            "Power": _with_interval(board, "power"),
            "F0.5": _with_interval(board, "f05"),
            "False genes per trial": board["false_calls"].round(1),
            "Genes called in your study": calls.to_numpy(),
            "Why": board["reason"].where(board["verdict"] != "pass", ""),
        }
    )
    caption = (
        "Means over the trials, with 95% intervals. False share is the share of called genes that had not "
        f"changed; the limit is {FDP_LIMIT}. Power is the share of planted changes that were found, and is "
        "lower than the study's own, since planting costs counts. F0.5 joins the two, and 1 is best. The "
        "genes called in your study play no part in the verdict."
    )
    return Table(table, caption, page=60)


def false_share(board: pd.DataFrame) -> Figure:
    traces = [
        {
            "name": verdict,
            "x": rows["fdp"],
            "y": rows["workflow"],
            "error_x": {
                "array": rows["fdp_high"] - rows["fdp"],
                "arrayminus": rows["fdp"] - rows["fdp_low"],
                "color": colour,
            },
            "mode": "markers",
            "marker": {"color": colour, "symbol": symbol, "size": 9},
        }
        for verdict, (colour, symbol) in _MARKS.items()
        if len(rows := board[board["verdict"] == verdict])
    ]
    layout = {
        "xaxis": axis("share of called genes that are false", rangemode="tozero"),
        "yaxis": {"type": "category", "categoryorder": "array", "categoryarray": board["workflow"][::-1]},
        "shapes": [line_across("x", FDP_LIMIT)],
        **LEGEND_ON_TOP,
        "height": max(380, 20 * len(board) + 80),
    }
    caption = "A workflow passes if its whole interval is left of the line, and fails if it is right of it."
    return Figure(traces, layout, caption, "leaderboard")


def null_pvalues(audition: Audition) -> Figure:
    centres = (np.arange(PVALUE_BINS) + 0.5) / PVALUE_BINS
    panels = {}
    for name, card in audition.cards.items():
        counts = card.null_pvalues.get(audition.nulls[0], np.zeros(1))
        if counts.any():
            colour = _MARKS[audition.verdict(name)][0]
            bars = {"type": "bar", "x": centres, "y": counts / counts.mean(), "marker": {"color": colour}}
            panels[name.replace("Pseudobulk", "PB")] = [bars]
    traces, layout = small_multiples(panels, 4, {"tickvals": [0, 1], "range": [0, 1]}, {})
    caption = "p-values of unchanged genes. Flat is right; a peak at 0 means false genes. PB is pseudobulk."
    return Figure(traces, layout | {"bargap": 0}, caption, "null_pvalues")


def agreement(outcomes: list[Outcome]) -> Figure:
    calls = {
        one.workflow.name: Calls.of(one.estimates.effect, one.estimates.log10_pvalue)
        for one in outcomes
        if one.estimates
    }
    table = similarity(calls).round(2)
    caption = "Rank correlation of the workflows' signed p-values, on the real labels."
    if len(table) > _MOST_WITH_NUMBERS:
        return heat_map(table, caption, "agreement", colorscale="Cividis")
    return heat_map(table, caption, "agreement", row_height=28, colorscale="Cividis", texttemplate="%{z:.2f}")
