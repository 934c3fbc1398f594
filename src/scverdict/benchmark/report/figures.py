"""The figures of a benchmark's report, after those of Nguyen 2023 and Li 2023."""

from itertools import cycle
from typing import Any

import pandas as pd

from scverdict import catalog
from scverdict.report.blocks import Figure
from scverdict.report.figures import heat_map
from scverdict.report.theme import (
    BLUE,
    GREEN,
    GREY,
    LEGEND_ON_TOP,
    ORANGE,
    PALETTE,
    PURPLE,
    SKY,
    VERMILION,
    axis,
    line_across,
    rows_axis,
    rows_height,
)

_FAMILY_COLOURS = {
    "sample-aware": VERMILION,
    "pseudobulk": ORANGE,
    "cells": SKY,
    "cells, adjusted": BLUE,
    "corrected": GREEN,
    "meta-analysis": PURPLE,
    "control": GREY,
}
FAMILIES = (
    "Colours are kinds of workflow. Sample-aware and pseudobulk ones take donors as the replicates, the "
    "latter by summing their cells. The others take cells: as they are, adjusted for batch, after a batch "
    "correction, or batch by batch in a meta-analysis."
)


def _family(name: str) -> str:
    row = catalog.all_workflows().get(name)
    if row is None:
        return "control"
    if row.sample_aware:
        return "pseudobulk" if row.input == "sums" else "sample-aware"
    if row.combination or row.correction:
        return "meta-analysis" if row.combination else "corrected"
    return "cells, adjusted" if row.adjusted else "cells"


def box_plot(
    scores: pd.DataFrame,
    score: str,
    title: str,
    caption: str,
    lower_is_better: bool = False,
    mark: float | None = None,
    **x_axis: Any,
) -> Figure:
    """One box per workflow, or a dot for one data set, the best first; `mark` draws a line across."""
    scores = scores.dropna(subset=score)
    order = scores.groupby("workflow")[score].median().sort_values(ascending=lower_is_better).index
    by_family = dict(list(scores.groupby(scores["workflow"].map(_family))))
    most = scores["workflow"].value_counts().max()
    box = {
        "type": "box",
        "orientation": "h",
        "line": {"width": 1.2},
        "boxpoints": "all" if most <= 6 else "outliers",
        "pointpos": 0,
    }
    style = box if most > 1 else {"mode": "markers"}
    traces = [
        {
            **style,
            "name": family,
            "x": rows[score],
            "y": rows["workflow"],
            "marker": {"color": colour, "size": 4 if most > 1 else 10},
        }
        for family, colour in _FAMILY_COLOURS.items()
        if (rows := by_family.get(family)) is not None
    ]
    layout = {
        "xaxis": axis(title, **x_axis),
        "yaxis": rows_axis(order),
        **LEGEND_ON_TOP,
        "shapes": [] if mark is None else [line_across("x", mark)],
        "height": rows_height(len(order), 20) + 30,
    }
    caption += " Each dot is a data set." if most <= 6 else " A box holds the middle half of the data sets."
    return Figure(traces, layout, caption, score)


def tsne(cells: pd.DataFrame, by: str) -> Figure:
    label = "Batch {:.0f}" if by == "batch" else "{}"
    traces = [
        {
            "name": label.format(level),
            "x": rows["x"],
            "y": rows["y"],
            "mode": "markers",
            "marker": {"size": 5, "color": colour},
        }
        for (level, rows), colour in zip(cells.groupby(by), cycle(PALETTE))
    ]
    layout = {
        "xaxis": {"visible": False},
        "yaxis": {"visible": False},
        "height": 300,
        "showlegend": len(traces) <= len(PALETTE),
    }
    return Figure(traces, layout, f"t-SNE of up to 400 cells of the first data set, by {by}.", f"tsne_{by}")


def variance_shares(profiles: pd.DataFrame) -> Figure:
    parts = {"batch": BLUE, "group": VERMILION, "batch_by_group": ORANGE, "residual": GREY}
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": part.replace("_by_", " × "),
            "y": profiles["regime"],
            "x": profiles[f"pvca_{part}"],
            "marker": {"color": colour},
        }
        for part, colour in parts.items()
    ]
    layout = {
        "barmode": "stack",
        "xaxis": axis("Share of variance"),
        "yaxis": rows_axis(profiles["regime"]),
        **LEGEND_ON_TOP,
        "height": rows_height(len(profiles)),
    }
    return Figure(
        traces,
        layout,
        "What the cells' main variation goes with (principal variance component analysis). Without batches, "
        "the donor is the batch.",
        "pvca",
    )


def grade_map(grades: pd.DataFrame) -> Figure:
    words = grades.set_index("workflow").dropna(axis=1, how="all")
    numbers = words.map({"Poor": 0, "Intermediate": 1, "Good": 2}.get)
    return heat_map(
        numbers.rename(columns=lambda name: name.replace("_", " ")),
        "Grades by the rules of Nguyen 2023: blue is Good, grey Intermediate and orange Poor.",
        "grades",
        colorscale=[[0, VERMILION], [0.5, GREY], [1, BLUE]],
        zmin=0,
        zmax=2,
        showscale=False,
        xgap=2,
        ygap=2,
        text=words.fillna("").to_numpy(),
        hovertemplate="%{y}, %{x}: %{text}<extra></extra>",
    )
