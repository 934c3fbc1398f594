"""Figures of workflows that the reports of a study and of a benchmark share."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.report.blocks import Figure
from scverdict.report.theme import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, SKY, VERMILION, YELLOW, axis

_LINE_COLOURS = (BLUE, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)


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
        control = name in ("Oracle", "Shuffled", "Chance")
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
    return Figure(traces, {"xaxis": axis(titles[0], **x_axis), "yaxis": axis(titles[1])}, caption, y)


def known_gene_curves(table: pd.DataFrame, shown: Sequence[str]) -> Figure:
    chance = table.drop_duplicates("rank")
    lines = pd.concat([table, chance.assign(workflow="Chance", score=chance["chance"])])
    caption = "How early each workflow ranks the known genes. Click a name in the legend to show or hide it."
    figure = curves(lines, "rank", "score", shown, ("Rank", "Cumulative score of known genes"), caption)
    return replace(figure, name="known_genes")


def heat_map(values: pd.DataFrame, caption: str, name: str, row_height: int = 14, **trace: Any) -> Figure:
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
        "xaxis": {**ticks, "tickangle": -60},
        "yaxis": {**ticks, "autorange": "reversed"},
        "height": 220 + row_height * len(values),
    }
    return Figure([data], layout, caption, name)
