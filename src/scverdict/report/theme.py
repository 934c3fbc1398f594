"""The look of every figure."""

import html
from typing import Any, Literal

import numpy as np
import pandas as pd

from scverdict.report.blocks import Figure

#: Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW, BLACK = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#000000",
)
GREY = "#B4BAC1"
COLOURS = {"higher": VERMILION, "lower": BLUE, "quiet": GREY, "palette": PALETTE}
LEGEND_ON_TOP = {
    "showlegend": True,
    "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
}

_AXIS = {
    "automargin": True,
    "gridcolor": "#ECEEF1",
    "zerolinecolor": "#C9CED4",
    "title": {"standoff": 8},
    "ticklabelstandoff": 5,
}
TEMPLATE = {
    "layout": {
        "colorway": PALETTE,
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": "#1F2933"},
        "margin": {"l": 55, "r": 15, "t": 30, "b": 45},
        "hovermode": "closest",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def plotly_spec(figure: Figure) -> dict[str, Any]:
    """The figure as JSON-ready data. plotly reads markup in any string, so users' text is escaped."""
    layout = {"height": 380, **figure.layout}
    return {"data": _plain(figure.data), "layout": _plain(layout)}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "hovertemplate" else _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series | pd.Index):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        return html.escape(value, quote=False).replace("\n", "<br>")
    if isinstance(value, float):
        return float(f"{value:.5g}") if np.isfinite(value) else None
    return None if value is pd.NA else value


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **settings}


def line_across(along: Literal["x", "y"], value: float) -> dict[str, Any]:
    """A dotted line through the whole plot, at this value of one axis."""
    other = "y" if along == "x" else "x"
    ends = {f"{along}0": value, f"{along}1": value, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
    return {"type": "line", "line": {"dash": "dot", "width": 1}, **ends}


def small_multiples(
    panels: dict[str, list[dict[str, Any]]],
    columns: int,
    xaxis: dict[str, Any],
    yaxis: dict[str, Any],
    titles: tuple[str, str],
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Traces and a layout that set titled panels in a grid, with one title for all x axes and one for y."""
    columns = max(min(columns, len(panels)), 1)
    rows = max(-(-len(panels) // columns), 1)
    heading = 15 * max((title.count("\n") + 1 for title in panels), default=1)
    on_paper = {"xref": "paper", "yref": "paper", "showarrow": False}
    layout: dict[str, Any] = {
        "grid": {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.3, "ygap": 0.45},
        "showlegend": False,
        "margin": {"t": heading + 15, "b": 55, "l": 60},
        "height": 110 + (135 + heading) * rows,
        "annotations": [
            {"text": titles[0], "x": 0.5, "y": 0, "yanchor": "top", "yshift": -28, **on_paper},
            {
                "text": titles[1],
                "x": 0,
                "y": 0.5,
                "xanchor": "right",
                "xshift": -36,
                "textangle": -90,
                **on_paper,
            },
        ],
    }
    traces = []
    for number, (title, panel) in enumerate(panels.items(), 1):
        x, y = (f"{name}{number if number > 1 else ''}" for name in "xy")
        traces += [trace | {"xaxis": x, "yaxis": y} for trace in panel]
        layout |= {f"xaxis{x[1:]}": xaxis, f"yaxis{y[1:]}": yaxis}
        place = {"xref": f"{x} domain", "yref": f"{y} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
        layout["annotations"].append({"text": title, "showarrow": False, "font": {"size": 11}, **place})
    return traces, layout


def rows_axis(names: Any, **settings: Any) -> dict[str, Any]:
    """A y axis with one row per name, from the top. Rows suit any number of names and any window."""
    names = list(names)
    order = {"categoryorder": "array", "categoryarray": names, "range": [len(names) - 0.5, -0.5]}
    return {"type": "category", **order, "dtick": 1, "tickfont": {"size": 11}, **settings}


def rows_height(count: int, each: int = 22) -> int:
    return 130 + each * count
