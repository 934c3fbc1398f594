"""Who wins and who is invalid over all regimes, and how sure that is."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from scverdict.benchmark.ranking import VALID_FDP
from scverdict.benchmark.report.meanings import CONTROLS, SCORES
from scverdict.report.blocks import Block, Figure, Text
from scverdict.report.figures import intervals
from scverdict.report.tables import output_table
from scverdict.report.theme import (
    BLUE,
    GREY,
    LEGEND_ON_TOP,
    VERMILION,
    axis,
    line_across,
    rows_axis,
    rows_height,
)
from scverdict.report.words import counted, joined, with_interval

_SCORES = ("f05", "fdp", "power", "paupr")
#: With fewer data sets than the first, nobody wins. With fewer per regime than the second, it is provisional.
_LEAST, _ENOUGH = 3, 5
_SHARE = {"range": [-0.05, 1.05], "tickvals": [0, 0.5, 1]}
_MARKS = {"valid": (BLUE, "circle"), "invalid": (VERMILION, "x"), "control": (GREY, "diamond")}


def mean_over_regimes(values: pd.Series) -> tuple[float, float, float]:
    """The mean of the regimes' means, with Welch's 95% interval. The first level of the index is the regime.

    Where a regime has one data set, the spread between regimes stands in, which is wider.
    """
    by_regime = values.dropna().groupby(level=0)
    means, sizes = by_regime.mean(), by_regime.size()
    if sizes.sum() < 2:
        return float(means.mean()), np.nan, np.nan
    if sizes.min() < 2:
        variance, df = means.var() / len(means), len(means) - 1
    else:
        parts = by_regime.var() / sizes / len(means) ** 2
        variance = parts.sum()
        df = variance**2 / (parts**2 / (sizes - 1)).sum() if variance else 1
    margin = stdtrit(df, 0.975) * np.sqrt(variance)
    return float(means.mean()), float(means.mean() - margin), float(means.mean() + margin)


def _board(scores: pd.DataFrame) -> pd.DataFrame:
    """Per workflow, the best first, of those that ran in the most regimes."""
    rows = []
    for name, own in scores.set_index("regime").groupby("workflow", sort=False):
        fdp = own["fdp"].groupby(level=0).mean()
        row = {"workflow": name, "regimes": len(fdp), "valid_in": int((fdp <= VALID_FDP).sum())}
        for score in _SCORES:
            ends = np.clip(mean_over_regimes(own[score]), 0, 1)
            row |= dict(zip((score, f"{score}_low", f"{score}_high"), ends, strict=True))
        rows.append(
            row
            | {"kind": "control" if name in CONTROLS else "valid" if fdp.mean() <= VALID_FDP else "invalid"}
        )
    return pd.DataFrame(rows).sort_values(["regimes", "f05"], ascending=False, kind="stable")


def _leaders(scores: pd.DataFrame, board: pd.DataFrame) -> list[str]:
    """The best valid workflow, and then those that it is not shown to beat on the same data sets."""
    valid = board[board["kind"] == "valid"]
    names = valid.loc[valid["regimes"] == valid["regimes"].max(), "workflow"].tolist()
    wide = scores.pivot(index=["regime", "scenario", "replicate"], columns="workflow", values="f05")
    if len(wide) < _LEAST:
        return list(names)
    return [name for name in names if not mean_over_regimes(wide[names[0]] - wide[name])[1] > 0]


def _data_sets(scores: pd.DataFrame) -> pd.Series:
    return scores.drop_duplicates(["scenario", "replicate"]).groupby("regime", sort=False).size()


def _in_words(scores: pd.DataFrame, board: pd.DataFrame) -> Iterator[str]:
    sizes = _data_sets(scores)
    scope = f"Over {counted(len(sizes), 'regime')} and {counted(sizes.sum(), 'data set')}"
    if leaders := _leaders(scores, board):
        best = board.set_index("workflow").loc[leaders[0]]
        score = with_interval(best["f05"], best["f05_low"], best["f05_high"])
        if (board["kind"] == "valid").sum() == 1:
            yield f"{scope}, {leaders[0]} is the only valid workflow, with an F0.5 of {score}."
        elif len(leaders) > 1:
            yield (
                f"{scope}, no single workflow wins: {leaders[0]} has the best F0.5 of the valid ones, "
                f"{score}, but these data do not tell it from {joined(leaders[1:])}."
            )
        else:
            yield f"{scope}, {leaders[0]} wins among the valid workflows, with an F0.5 of {score}."
        if beyond := best["regimes"] - best["valid_in"]:
            yield f"{leaders[0]} is over the limit on false calls in {counted(beyond, 'regime')}."
    else:
        yield f"{scope}, no workflow is valid."
    invalid = board[board["kind"] == "invalid"].sort_values("fdp", ascending=False)
    limit = f"over {VALID_FDP:.0%} of the calls false"
    for sure, words in ((True, "Invalid, with"), (False, "Perhaps invalid, with a mean but not an interval")):
        if len(rows := invalid[(invalid["fdp_low"] > VALID_FDP) == sure]):
            named = joined((f"{row.workflow} ({row.fdp:.0%})" for row in rows.itertuples()), 5)
            yield f"{words} {limit}: {named}."
    if invalid.empty:
        yield f"None is invalid: that would take {limit}."


def _figure(board: pd.DataFrame) -> Figure:
    traces = [
        {
            "name": kind,
            "legendgroup": kind,
            **intervals(rows, score, "workflow", {"color": colour, "symbol": symbol}),
        }
        | {"xaxis": name, "showlegend": name == "x"}
        for kind, (colour, symbol) in _MARKS.items()
        if len(rows := board[board["kind"] == kind])
        for score, name in (("f05", "x"), ("fdp", "x2"))
    ]
    layout = {
        "xaxis": axis("F0.5", domain=[0, 0.46], **_SHARE),
        "xaxis2": axis("FDP", domain=[0.54, 1], **_SHARE),
        "yaxis": rows_axis(board["workflow"]),
        "shapes": [line_across("x", VALID_FDP) | {"xref": "x2"}],
        "height": rows_height(len(board), 20),
        **LEGEND_ON_TOP,
    }
    caption = (
        "Means over the regimes with changed genes, each counting once, with 95% intervals. On the left, "
        f"higher is better. On the right, a workflow whose mean is beyond the dotted line at {VALID_FDP} is "
        "invalid."
    )
    return Figure(traces, layout, caption, "standing")


def _per_regime(scores: pd.DataFrame) -> Iterator[dict[str, object]]:
    for regime, own in scores.groupby("regime", sort=False):
        board = _board(own)
        leaders, f05 = _leaders(own, board), board.set_index("workflow")["f05"]
        yield {
            "regime": regime,
            "data_sets": _data_sets(own).sum(),
            "best": f"{leaders[0]} ({f05[leaders[0]]:.2f})" if leaders else "none is valid",
            "level": joined(leaders[1:]),
            "invalid": joined(board.loc[board["kind"] == "invalid", "workflow"]),
        }


def standing(scores: pd.DataFrame) -> Iterator[Block]:
    """From the scores of the data sets with changed genes."""
    board, sizes = _board(scores), _data_sets(scores)
    yield Text(" ".join(_in_words(scores, board)), "lead")
    if sizes.min() < _ENOUGH:
        few = (
            f"{'Some regimes have' if len(sizes) > 1 else 'The regime has'} only "
            f"{counted(sizes.min(), 'data set')}"
        )
        yield Text(f"{few}, so take the order as provisional. More replicates would settle it.", "caution")
    yield _figure(board)
    words = {
        score: [with_interval(*row) for row in board[[score, f"{score}_low", f"{score}_high"]].to_numpy()]
        for score in _SCORES
    }
    table = board[["workflow", "regimes", "valid_in"]].assign(**words)
    yield output_table(table, SCORES, "The figure's numbers: means, with 95% intervals.", 15, CONTROLS)
    yield Text("In each regime", "heading")
    glossary = {
        **SCORES,
        "best": ("Best valid", "The valid workflow with the highest mean F0.5."),
        "level": (
            "Level with it",
            "Valid ones that it is not shown to beat, at 95% confidence on the same data sets.",
        ),
        "invalid": ("Invalid", f"Their mean FDP is over {VALID_FDP}."),
    }
    yield output_table(pd.DataFrame(_per_regime(scores)), glossary, page=30)


def nulls_in_words(scores: pd.DataFrame) -> str:
    """From the scores of the data sets in which no gene changes."""
    medians = (
        scores[~scores["workflow"].isin(list(CONTROLS))].groupby("workflow")["false_discoveries"].median()
    )
    opening = f"In the {counted(_data_sets(scores).sum(), 'data set')} where no gene changes,"
    if (bold := medians[medians > 0].sort_values(ascending=False)).empty:
        return f"{opening} every workflow calls a median of no gene."
    named = joined((f"{name} ({median:g})" for name, median in bold.items()), 5)
    return f"{opening} these call genes, by their median: {named}."
