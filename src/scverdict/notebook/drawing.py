"""A plotly figure of the kinds that the reports use, drawn by matplotlib."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from scverdict.arrays import Floats

_PIXELS_PER_INCH, _WIDTH = 96, 640
_SYMBOLS = {"square": "s", "diamond": "D", "triangle-up": "^", "cross": "P", "x": "X"}
#: Users' labels are not formulae, whatever dollar signs they have.
_STYLE: Any = {"font.size": 8, "text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


def draw(plot: go.Figure) -> Figure:
    layout = plot.layout
    size = (layout.width or _WIDTH) / _PIXELS_PER_INCH, (layout.height or 380) / _PIXELS_PER_INCH
    with rc_context(_STYLE):
        figure = Figure(size, layout="constrained")
        figure.suptitle(_text(layout.title.text), fontsize=10)
        traces = [trace for trace in plot.data if trace.visible in (None, True)]
        panels = {}
        for place, name in enumerate(dict.fromkeys(trace.xaxis or "x" for trace in traces), 1):
            axes = figure.add_subplot(layout.grid.rows or 1, layout.grid.columns or 1, place)
            panels[name] = _Panel(
                axes, layout, name[1:], [one for one in traces if (one.xaxis or "x") == name]
            )
        for note in layout.annotations:
            if note.xref == "paper":
                (figure.supylabel if note.textangle else figure.supxlabel)(_text(note.text), fontsize=8)
            else:
                panels[(note.xref or "x").split()[0]].annotate(note)
        for line in layout.shapes:
            axes = panels["x"].axes
            across, value = (axes.axvline, line.x0) if line.yref == "paper" else (axes.axhline, line.y0)
            across(value, color="black", linestyle=":", linewidth=0.8)
        if layout.showlegend:
            figure.legend(loc="outside right center", frameon=False)
    return figure


def _text(text: object) -> str:
    return html.unescape(str(text or "").replace("<br>", "\n"))


class _Panel:
    def __init__(self, axes: Axes, layout: go.Layout, number: str, traces: list[Any]) -> None:
        self.axes, self.traces = axes, traces
        self.settings = {name: layout[f"{name}axis{number}"] for name in "xy"}
        self.categories = {
            name: list(
                dict.fromkeys(
                    [*(axis.categoryarray or ()), *(one for trace in traces for one in trace[name])]
                )
            )
            for name, axis in self.settings.items()
            if axis.type == "category"
        }
        for trace in traces:
            getattr(self, trace.type)(trace)
        for name in "xy":
            self.label(name)

    def places(self, name: str, values: Any) -> Floats:
        if name in self.categories:
            return np.array([self.categories[name].index(value) for value in values], float)
        return np.array(values, float)

    def scatter(self, trace: go.Scatter) -> None:
        x, y, label = self.places("x", trace.x), self.places("y", trace.y), _text(trace.name)
        style: dict[str, Any]
        if trace.error_x.array is not None:
            ends = x - np.array(trace.error_x.arrayminus, float), x + np.array(trace.error_x.array, float)
            self.axes.hlines(y, *ends, color=trace.error_x.color, linewidth=1)
        if "lines" in trace.mode:
            style = {
                "marker": "." if "markers" in trace.mode else "",
                "linestyle": ":" if trace.line.dash == "dot" else "-",
            }
            self.axes.plot(
                x, y, color=trace.line.color, linewidth=(trace.line.width or 2) * 0.6, label=label, **style
            )
        elif len(x):
            marker = trace.marker
            style = {
                "marker": _SYMBOLS.get(marker.symbol, "o"),
                "alpha": marker.opacity,
                "linewidths": 0,
                "zorder": 3,
            }
            self.axes.scatter(x, y, (0.75 * marker.size) ** 2, marker.color, label=label, **style)

    def bar(self, trace: go.Bar) -> None:
        x, y = self.places("x", trace.x), self.places("y", trace.y)
        style = {"color": trace.marker.color, "label": _text(trace.name)}
        if trace.orientation == "h":
            self.axes.barh(y, x, **style)
        else:
            self.axes.bar(x, y, 0.8 if "x" in self.categories else x[1] - x[0], **style)

    def box(self, trace: go.Box) -> None:
        """Level boxes, from values or from their quantiles. Those of several traces share each row."""
        height, colour = 0.8 / len(self.traces), trace.marker.color
        rows = (
            self.places("y", trace.y)
            - 0.4
            + height * ([one is trace for one in self.traces].index(True) + 0.5)
        )
        style: dict[str, Any] = {
            "widths": 0.8 * height,
            "orientation": "horizontal",
            "manage_ticks": False,
            "showfliers": False,
        }
        style |= {f"{part}props": {"color": colour} for part in ("box", "whisker", "cap", "median")}
        if trace.x is None:
            ends = zip(trace.lowerfence, trace.q1, trace.median, trace.q3, trace.upperfence, strict=True)
            boxes = [dict(zip(("whislo", "q1", "med", "q3", "whishi"), one, strict=True)) for one in ends]
            self.axes.bxp(boxes, rows, **style)
        else:
            x = np.array(trace.x, float)
            self.axes.boxplot([x[rows == row] for row in np.unique(rows)], positions=np.unique(rows), **style)
            self.axes.scatter(x, rows, 6, colour, label=_text(trace.name))

    def heatmap(self, trace: go.Heatmap) -> None:
        image = self.axes.imshow(np.array(trace.z, float), cmap="cividis", aspect="auto")
        self.axes.figure.colorbar(image, label=_text(trace.colorbar.title.text))

    def label(self, name: str) -> None:
        settings, axis = self.settings[name], getattr(self.axes, f"{name}axis")
        axis.set_label_text(_text(settings.title.text))
        if settings.showticklabels is False:
            axis.set_ticks([])
        elif name in self.categories:
            labels = settings.ticktext or self.categories[name]
            axis.set_ticks(range(len(labels)), map(_text, labels), rotation=-(settings.tickangle or 0))
        elif settings.tickvals is not None:
            axis.set_ticks(
                settings.tickvals, list(map(_text, settings.ticktext)) if settings.ticktext else None
            )
        elif settings.tickformat == ".0%":
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        if settings.rangemode == "tozero":
            self.axes.set(**{f"{name}lim": (0, None)})
        if settings.range is not None:
            self.axes.set(**{f"{name}lim": settings.range})

    def annotate(self, note: go.layout.Annotation) -> None:
        if "domain" in (note.xref or ""):
            self.axes.set_title(_text(note.text), fontsize=8)
        else:
            self.axes.annotate(
                _text(note.text),
                (note.x, note.y),
                (0, 4),
                textcoords="offset points",
                ha="center",
                fontsize=7,
            )
