"""What a report is made of. All strings are plain text: the page escapes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import pandas as pd


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["plain", "lead", "heading", "aside", "good", "caution", "bad"] = "plain"


@dataclass(frozen=True)
class Link:
    """A table's cell that changes the view, as the page's address would: {"gene": "IFIT1", "at": "genes"}."""

    text: str
    view: Mapping[str, str]

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """Sorts by any column; one with more rows than `page` also searches and pages."""

    frame: pd.DataFrame
    caption: str = ""
    page: int = 15
    #: By heading, or by a word that the cells use. They stand under the table.
    meanings: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Figure:
    """plotly traces and layout, as dicts that may hold arrays. Only a hovertemplate may hold markup."""

    data: Sequence[dict[str, Any]]
    layout: dict[str, Any]
    caption: str = ""
    #: Starts the name of the saved picture.
    name: str = "figure"
    #: In pixels. In a narrower window the figure scrolls sideways, so that its labels stay apart.
    least_width: int = 0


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


@dataclass(frozen=True)
class Explorer:
    """Figures and tables of genes, which the page's scripts make from a store of data."""

    #: Named pieces in gzip format, each unpacked when it is first needed.
    store: Mapping[str, bytes]
    #: Of the gene table's headings and flags.
    meanings: Mapping[str, str]


Block: TypeAlias = Text | Table | Figure | Row | Tabs | Explorer


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
