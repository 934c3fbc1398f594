"""What a report is made of. All strings are plain text: the page escapes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import pandas as pd


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "heading", "aside", "good", "caution", "bad"] = "plain"


@dataclass(frozen=True)
class Table:
    """Sorts by any column; one with more rows than `page` also searches and pages."""

    frame: pd.DataFrame
    caption: str = ""
    page: int = 15


@dataclass(frozen=True)
class Figure:
    """plotly traces and layout, as dicts that may hold arrays. Only a hovertemplate may hold markup."""

    data: Sequence[dict[str, Any]]
    layout: dict[str, Any]
    caption: str = ""
    #: The name of the exported SVG file.
    name: str = "figure"


@dataclass(frozen=True)
class Row:
    """Blocks side by side, where the window is wide enough."""

    blocks: "Sequence[Block]"


@dataclass(frozen=True)
class Tabs:
    """One panel at a time. Tabs with the same label switch together."""

    label: str
    panels: "Mapping[str, Sequence[Block]]"
    #: The position of the panel that shows at first.
    opened: int = 0


Block: TypeAlias = Text | Table | Figure | Row | Tabs


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
