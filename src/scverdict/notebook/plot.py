"""The figures that a notebook gets."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from scverdict.report.blocks import Figure
from scverdict.report.theme import TEMPLATE, plotly_spec

if TYPE_CHECKING:
    import matplotlib.figure


class Plot(go.Figure):
    """A plotly figure that also saves as a picture, which plotly itself needs a browser for."""

    def to_matplotlib(self) -> "matplotlib.figure.Figure":
        """Redrawn by matplotlib, to be restyled or saved."""
        from scverdict.notebook.drawing import draw

        return draw(self)

    def save(self, path: str | PathLike[str]) -> None:
        """As PDF, SVG, PNG or whatever else the name ends in. Text stays editable."""
        from matplotlib import rc_context

        with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):
            self.to_matplotlib().savefig(Path(path), dpi=300, bbox_inches="tight")

    def write_image(self, file: Any, *args: Any, **kwargs: Any) -> None:
        """With only a file's name, the same as `save`. With more, plotly's own, which needs Kaleido."""
        if args or kwargs or not isinstance(file, str | PathLike):
            super().write_image(file, *args, **kwargs)
        else:
            self.save(file)


def plot_of(figure: Figure, title: str) -> Plot:
    margin = figure.layout.get("margin", {})
    layout = figure.layout | {
        "title": {"text": title, "font": {"size": 14}, "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 10}},
        "margin": margin | {"t": margin.get("t", 30) + 45},
        "height": figure.layout.get("height", 380) + 45,
        # That button would upload the figure's data. Set in the layout, it stays off however it is shown.
        "modebar": {"remove": ["sendChartToCloud"]},
    }
    spec = plotly_spec(replace(figure, layout=layout))
    return Plot(spec["data"], spec["layout"] | {"template": TEMPLATE})
