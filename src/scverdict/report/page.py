"""One HTML file that needs no network."""

from collections.abc import Sequence
from importlib.resources import files

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from scverdict.report.blocks import Section
from scverdict.report.theme import plotly_spec


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
    if isinstance(value, bool):
        return "yes" if value else ""
    return "" if value is None or value is pd.NA else str(value)


def _rows(frame: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(zip(*(map(_cell, column.tolist()) for _, column in frame.items()), strict=True))


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]


def render(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    """The page. Sections without blocks are left out."""
    environment = Environment(
        loader=PackageLoader("scverdict.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters.update(
        rows=_rows, numeric=_numeric, plotly_spec=plotly_spec, kind=lambda block: type(block).__name__
    )
    return environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8"),
    )
