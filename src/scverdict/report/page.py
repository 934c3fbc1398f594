"""One HTML file that needs no network."""

import base64
import gzip
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from urllib.parse import urlencode

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from scverdict.report.blocks import Explorer, Link, Section
from scverdict.report.theme import COLOURS, TEMPLATE, plotly_spec

_NUMBER = re.compile(r"[\d.,]*(-fold)?|no number")
#: Each may use what those before it define.
_PAGE_SCRIPTS = ("view", "store", "download", "figures", "tables", "tabs")
_EXPLORER_SCRIPTS = (
    "study",
    "labels",
    "volcano",
    "donors",
    "responses",
    "gene_list",
    "gene_card",
    "explorer",
)


def _cell(value: object) -> str:
    if isinstance(value, Link):
        return Markup('<a href="#{}" data-view>{}</a>').format(urlencode(value.view), value.text)
    if isinstance(value, float):
        return "" if value != value else f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None or value is pd.NA else str(value)


def _rows(frame: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(zip(*(map(_cell, column.tolist()) for _, column in frame.items()), strict=True))


def _style(column: pd.Series) -> str:
    """Numbers align on the right, and sentences get room to wrap in."""
    texts = list(map(str, column))
    if column.dtype.kind in "iuf" or all(map(_NUMBER.fullmatch, texts)):
        return "number"
    return "prose" if any(len(text) > 40 for text in texts) else ""


def _styles(frame: pd.DataFrame) -> list[str]:
    return [_style(column) for _, column in frame.items()]


def _as_text(packed: bytes) -> str:
    return Markup(base64.b64encode(packed).decode("ascii"))


@cache
def _plotly() -> str:
    return _as_text(
        gzip.compress(files("plotly").joinpath("package_data/plotly.min.js").read_bytes(), 4, mtime=0)
    )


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
        rows=_rows, styles=_styles, plotly_spec=plotly_spec, kind=lambda block: type(block).__name__
    )
    stores = [block.store for section in sections for block in section.blocks if isinstance(block, Explorer)]
    scripts = [f"page/{name}.js" for name in _PAGE_SCRIPTS]
    scripts += [f"explorer/{name}.js" for name in _EXPLORER_SCRIPTS if stores]
    assets = files("scverdict.report") / "assets"
    return environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections={one.title.lower().replace(" ", "-"): one for one in sections if one.blocks},
        store={"plotly": _plotly(), **{name: _as_text(data) for one in stores for name, data in one.items()}},
        theme={"template": TEMPLATE, "colours": COLOURS},
        scripts=[(assets / name).read_text(encoding="utf-8") for name in (*scripts, "page/start.js")],
    )
