"""How the workflows did in the audition, and how far their results agree."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scverdict.report.analysis.meanings import verdict_meanings
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Block, Figure, Row, Table, Text
from scverdict.report.figures import intervals, similarity_map
from scverdict.report.tables import Glossary, output_table
from scverdict.report.theme import (
    BLUE,
    GREY,
    LEGEND_ON_TOP,
    VERMILION,
    axis,
    line_across,
    rows_axis,
    rows_height,
    small_multiples,
)
from scverdict.report.words import counted, with_interval

_MARKS = {"pass": (BLUE, "circle"), "undetermined": (GREY, "diamond"), "fail": (VERMILION, "x")}
_BOARD: Glossary = {
    "workflow": (
        "Workflow",
        "A way to test genes. Pseudobulk sums each sample's cells; Cov adjusts for the design.",
    ),
    "fdp": ("False share", "The share of its called genes that had not changed, in the trials."),
    "power": (
        "Power",
        "The share of the planted changes that it found. Planting costs counts, so this runs low.",
    ),
    "f05": ("F0.5", "One score of both, which weighs false genes more; 1 is best."),
    "false_calls": (
        "False genes",
        "How many unchanged genes it called in a trial with the labels dealt at random.",
    ),
    "called": ("Genes called", "In your study, with the real labels. This plays no part in the verdict."),
    "confirmed": ("Confirmed", "Of its calls on half of your donors, how many the other half confirms."),
    "reason": ("Why", ""),
}


def introduction(outputs: Outputs) -> Iterator[Block]:
    yield Text(
        "Different tests give different gene lists, so each was tried on copies of your data in which the "
        "truth is known: the real differences were taken out or shuffled away, and known changes planted. "
        + rule(outputs)
    )
    if reason := outputs.record.get("chosen_because"):
        yield Text(f"The genes of this report are from the test named {outputs.chosen}, because {reason}.")


def limits(outputs: Outputs) -> tuple[float, float]:
    """The false share that a workflow must keep to, and the one that its interval must stay under."""
    limit, ceiling = outputs.record.get("limits", (0.1, 0.1))
    return limit, ceiling


def rule(outputs: Outputs) -> str:
    limit, ceiling = limits(outputs)
    on_average = f" on average at most {limit:.0%} of its calls were false, and" if ceiling > limit else ""
    return (
        f"A workflow passes if{on_average} the true share of false calls is, with 95% confidence, under "
        f"{ceiling:.0%}. It fails if that share is, with 95% confidence, over {limit:.0%}."
    )


def check_in_words(outputs: Outputs, question: str, contrast: str) -> Iterator[Text]:
    """How the test of gene sets, or of proportions, did on the study's own donors."""
    checks = outputs.tables.get("answer_checks")
    if (
        checks is None
        or (checks := checks[(checks["question"] == question) & (checks["contrast"] == contrast)]).empty
    ):
        return
    splits, with_calls = checks[["splits", "splits_with_calls"]].sum()
    found = (
        f"with the labels dealt at random, it called something in {with_calls:,} of "
        f"{counted(splits, 'trial')}"
    )
    if (checks["verdict"] == "fail").any():
        yield Text(f"This test failed its check on your data: {found}. Do not rely on it.", "bad")
    elif (checks["verdict"] == "pass").all():
        yield Text(f"This test passed its check on your data: {found}.", "aside")
    else:
        yield Text(f"This test could not be judged on your data{f': {found}' if splits else ''}.", "aside")


def blocks(outputs: Outputs, compared: Compared) -> Iterator[Block]:
    board = outputs.rows("verdict", compared)
    yield _leaderboard(board, outputs.rows("status", compared))
    figures = [_false_share(outputs, board)] if board["fdp"].count() else []
    if len(histograms := outputs.rows("null_pvalues", compared)):
        figures.append(_null_pvalues(histograms, board))
    yield Row(figures)
    if len(pairs := outputs.rows("similarity", compared)):
        caption = "How alike the workflows rank the genes of your study, by their signed p-values."
        yield similarity_map(pairs, caption, "agreement")


def _leaderboard(board: pd.DataFrame, status: pd.DataFrame) -> Table:
    status = status.set_index("workflow").loc[board["workflow"]]
    table = pd.DataFrame(
        {
            "workflow": board["workflow"] + np.where(board["chosen"], " (used)", ""),
            "verdict": board["verdict"],
            **{
                score: [
                    with_interval(*row) for row in board[[score, f"{score}_low", f"{score}_high"]].to_numpy()
                ]
                for score in ("fdp", "power", "f05")
            },
            "called": (status["called"] if "called" in status else status["up"] + status["down"]).array,
        }
    )
    if "half_calls" in board:
        table.insert(5, "false_calls", board["false_calls"].round(1))
        halves = board[["half_confirmed", "half_calls"]].to_numpy(float, na_value=np.nan)
        table["confirmed"] = [f"{found:.0f} of {calls:.0f}" if calls >= 0 else "" for found, calls in halves]
    reasons = board["reason"].where(board["verdict"] != "pass", "")
    table["reason"] = reasons.mask((reasons != "") & (reasons == reasons.shift()), "As above.")
    covers = board.loc[board["chosen"], "covers"].iloc[0] if "covers" in board else ""
    caption = "Means over the trials, with 95% bounds." + (f" The trials cover {covers}." if covers else "")
    return output_table(table, _BOARD, caption, 60, verdict_meanings(board["verdict"]))


def _false_share(outputs: Outputs, board: pd.DataFrame) -> Figure:
    limit, ceiling = limits(outputs)
    board = board.dropna(subset="fdp")
    traces = [
        {"name": verdict, **intervals(rows, "fdp", "workflow", {"color": colour, "symbol": symbol})}
        for verdict, (colour, symbol) in _MARKS.items()
        if len(rows := board[board["verdict"] == verdict])
    ]
    layout = {
        "xaxis": axis("share of calls that were false", rangemode="tozero", tickformat=".0%"),
        "yaxis": rows_axis(board["workflow"]),
        "shapes": [line_across("x", limit)],
        **LEGEND_ON_TOP,
        "height": max(300, rows_height(len(board))),
    }
    caption = (
        f"Each workflow's false share, with its 95% bounds. The dotted line is the limit of {limit:.0%}."
    )
    if ceiling > limit:
        caption += f" For a pass, the upper bound must be under {ceiling:.0%}."
    unjudged = board[board["verdict"] == "undetermined"]
    if (unjudged["fdp_low"] > limit).any() or (
        (unjudged["fdp"] <= limit) & (unjudged["fdp_high"] <= ceiling)
    ).any():
        caption += " A grey workflow got no verdict, wherever it lies: the table says why."
    return Figure(traces, layout, caption, "leaderboard")


def _null_pvalues(histograms: pd.DataFrame, board: pd.DataFrame) -> Figure:
    verdicts = board.set_index("workflow")["verdict"]
    panels = {
        name.replace("Pseudobulk_", "Pseudobulk\n"): [
            {
                "type": "bar",
                "x": rows["pvalue"],
                "y": rows["genes"] / rows["genes"].mean(),
                "marker": {"color": _MARKS.get(verdicts[name], (GREY,))[0]},
            }
        ]
        for name, rows in histograms.groupby("workflow", sort=False)
    }
    ticks = {"tickvals": [0, 1], "range": [0, 1]}
    traces, layout = small_multiples(panels, 4, ticks, {}, ("p-value", "density"))
    caption = "The p-values of unchanged genes in the trials. Flat is right; a peak at 0 means false genes."
    return Figure(traces, layout | {"bargap": 0}, caption, "null_pvalues")
