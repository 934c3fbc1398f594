"""Figures of the study itself."""

from typing import Any

import pandas as pd
from natsort import natsorted

from scverdict.report.blocks import Figure
from scverdict.report.theme import BLUE, LEGEND_ON_TOP, PALETTE, axis
from scverdict.verdict.profile import Profile

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")


def _by_level(table: pd.DataFrame, column: str) -> list[tuple[str, str, pd.DataFrame]]:
    """Each level's name, colour and rows. A number with many values is cut at its quartiles."""
    values = table[column]
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > len(PALETTE):
        values = pd.qcut(values, 4, duplicates="drop")
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(pd.CategoricalDtype(natsorted(values.unique())))
    levels = enumerate(values.cat.categories)
    groups = ((str(level), PALETTE[k % len(PALETTE)], table[values == level]) for k, level in levels)
    return [group for group in groups if len(group[2])]


def _points(
    table: pd.DataFrame, x: str, y: str, column: str, size: int, label: str = "sample"
) -> list[dict[str, Any]]:
    return [
        {
            "name": level,
            "x": rows[x],
            "y": rows[y],
            "mode": "markers",
            "marker": {"color": colour, "size": size, "symbol": _SYMBOLS[k // len(PALETTE) % len(_SYMBOLS)]},
            **(
                {"text": rows[label], "hovertemplate": "%{text}<extra></extra>"}
                if label in rows
                else {"hoverinfo": "name"}
            ),
        }
        for k, (level, colour, rows) in enumerate(_by_level(table, column))
    ]


def cells_per_sample(samples: pd.DataFrame) -> Figure:
    traces = [
        {"type": "bar", "name": level, "x": rows["sample"], "y": rows["cells"], "marker": {"color": colour}}
        for level, colour, rows in _by_level(samples, "condition")
    ]
    order = {"type": "category", "categoryorder": "array", "categoryarray": natsorted(samples["sample"])}
    layout = {"xaxis": order, "yaxis": axis("cells"), "barmode": "stack", **LEGEND_ON_TOP}
    return Figure(traces, layout, "Cells per sample.", "cells_per_sample")


def sample_pca(samples: pd.DataFrame) -> Figure:
    named = [
        {"x": row.pc1, "y": row.pc2, "text": row.sample} for row in samples[samples["outlier"]].itertuples()
    ]
    layout = {"xaxis": axis("PC 1"), "yaxis": axis("PC 2"), "annotations": named, **LEGEND_ON_TOP}
    caption = "The samples' sums on their principal components. " + (
        "Outliers are named." if named else "None is an outlier."
    )
    return Figure(_points(samples, "pc1", "pc2", "condition", 10), layout, caption, "sample_pca")


def embedding(profile: Profile, samples: pd.DataFrame, column: str) -> Figure:
    cells = profile.embedding[["x", "y"]].round(4)
    cells[column] = samples[column].array.take(profile.embedding["sample"].to_numpy())
    layout = {"xaxis": axis("PC 1", showticklabels=False), "yaxis": axis("PC 2", showticklabels=False)}
    caption = f"{len(cells):,} cells on their principal components, by {column}."
    return Figure(
        _points(cells, "x", "y", column, 4),
        layout | {"showlegend": True, "legend": {"itemsizing": "constant"}},
        caption,
        f"cells_by_{column}",
    )


def variance_shares(profile: Profile, batch_name: str) -> Figure:
    names = [name.replace("batch", batch_name).replace(":", " × ") for name in profile.variance]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(profile.variance.values()),
        "y": names,
        "marker": {"color": BLUE},
    }
    layout = {"xaxis": axis("share of variance", range=[0, 1]), "yaxis": {"autorange": "reversed"}}
    return Figure([bars], layout, "Where the cells' main variation comes from (PVCA).", "pvca")


def proportions(table: pd.DataFrame) -> Figure:
    style = {"type": "box", "boxpoints": "all", "pointpos": 0, "jitter": 0.5, "line": {"width": 1}}
    traces = [
        style
        | {
            "name": level,
            "x": rows["cell_type"],
            "y": rows["share"],
            "text": rows["sample"],
            "marker": {"color": colour, "size": 4},
        }
        for level, colour, rows in _by_level(table, "condition")
    ]
    layout = {
        "boxmode": "group",
        "xaxis": {"type": "category"},
        "yaxis": axis("share of a sample's cells"),
        **LEGEND_ON_TOP,
    }
    return Figure(traces, layout, "Cell types per condition; each point is a sample.", "proportions")


def sex(table: pd.DataFrame) -> Figure:
    points = table.assign(recorded=table["recorded"].replace("", "not recorded"))
    layout = {"xaxis": axis("XIST, summed counts"), "yaxis": axis("Y genes, summed counts"), **LEGEND_ON_TOP}
    traces = _points(points, "xist", "y_genes", "recorded", 9, "donor")
    return Figure(traces, layout, "Each donor's XIST and Y genes, by recorded sex.", "sex")
