"""Figures of workflows that the reports of a study and of a benchmark share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.report.blocks import Figure
from scverdict.report.theme import (
    BLACK,
    BLUE,
    GREEN,
    GREY,
    LEGEND_ON_TOP,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    YELLOW,
    axis,
)

_LINE_COLOURS = (BLUE, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
_CONTROLS = ("Oracle", "Shuffled", "Chance")
_MOST_WITH_NUMBERS = 12


def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    shown: Sequence[str],
    titles: tuple[str, str],
    caption: str,
    **x_axis: Any,
) -> Figure:
    """One line per workflow. Those that are not `shown` appear on a click in the legend."""
    lines = dict(list(table.groupby("workflow", sort=False)))
    colours, traces = cycle(_LINE_COLOURS), []
    for name in dict.fromkeys([*(name for name in shown if name in lines), *lines]):
        control = name in _CONTROLS
        colour = GREY if control else VERMILION if name == catalog.DEFAULT else next(colours)
        traces.append(
            {
                "name": name,
                "x": lines[name][x],
                "y": lines[name][y],
                "mode": "lines" if len(lines[name]) > 8 else "lines+markers",
                "line": {"color": colour, "dash": "dot" if control else "solid"},
                "visible": True if name in shown or control else "legendonly",
            }
        )
    layout = {"xaxis": axis(titles[0], **x_axis), "yaxis": axis(titles[1]), **LEGEND_ON_TOP, "height": 440}
    return Figure(traces, layout, caption, y)


def known_gene_curves(table: pd.DataFrame, shown: Sequence[str]) -> Figure:
    chance = table.drop_duplicates("rank")
    lines = pd.concat([table, chance.assign(workflow="Chance", score=chance["chance"])])
    caption = "How early each workflow ranks the known genes. Click a name in the legend to show or hide it."
    figure = curves(lines, "rank", "score", shown, ("Rank", "Cumulative score of known genes"), caption)
    return replace(figure, name="known_genes")


def heat_map(values: pd.DataFrame, caption: str, name: str, cell: int = 14, **trace: Any) -> Figure:
    """`cell` is the least size of a cell, in pixels."""
    ticks = {"type": "category", "dtick": 1, "tickfont": {"size": 10}, "showgrid": False}
    data = {
        "type": "heatmap",
        "z": values.to_numpy(float),
        "x": values.columns,
        "y": values.index,
        "hoverongaps": False,
        **trace,
    }
    layout = {
        "xaxis": {**ticks, "tickangle": -90},
        "yaxis": {**ticks, "autorange": "reversed"},
        "height": 200 + cell * len(values),
    }
    return Figure([data], layout, caption, name, least_width=min(240 + cell * values.shape[1], 1000))


def similarity_map(pairs: pd.DataFrame, caption: str, name: str) -> Figure:
    order = pairs["workflow"].unique()
    square = pairs.pivot(index="workflow", columns="other", values="spearman").loc[order, order].round(2)
    style: dict[str, Any] = {
        "colorscale": "Cividis",
        "colorbar": {"title": {"text": "Spearman", "side": "right"}, "thickness": 10},
    }
    if len(square) > _MOST_WITH_NUMBERS:
        return heat_map(square, caption, name, **style)
    return heat_map(square, caption, name, cell=32, texttemplate="%{z:.2f}", **style)


def intervals(rows: pd.DataFrame, score: str, label: str, marker: Mapping[str, Any]) -> dict[str, Any]:
    """A trace of dots at `score`, with bars from `<score>_low` to `<score>_high`, in the rows of `label`."""
    return {
        "x": rows[score],
        "y": rows[label],
        "error_x": {
            "array": rows[f"{score}_high"] - rows[score],
            "arrayminus": rows[score] - rows[f"{score}_low"],
            "color": marker["color"],
            "width": 0,
        },
        "mode": "markers",
        "marker": {"size": 9, **marker},
    }
