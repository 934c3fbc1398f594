"""The report of `power`."""

from dataclasses import asdict

import pandas as pd

from scverdict.report.blocks import Block, Figure, Row, Section, Table, Tabs, Text
from scverdict.report.page import render
from scverdict.report.tables import notes_section
from scverdict.report.theme import axis
from scverdict.study.study import Outline, Study
from scverdict.verdict.power import CHANGED_SHARE, WANTED_POWER

_TITLES = {"donors": "donors per group", "cells": "cells per sample", "log2fc": "log2 fold change"}
_SHOWN_DONORS, _SHOWN_LOG2FC = (3, 5, 8, 12, 20), 1.0


def power_page(study: Study, table: pd.DataFrame) -> str:
    groups = table.groupby(["cell_type", "contrast"], sort=False)
    panels = {
        f"{outline.cell_type}: {outline.contrast}": _panel(outline, rows)
        for outline, (_, rows) in zip(study.outlines, groups, strict=True)
    }
    meaning = (
        f"Power is the share of changed genes that Mixed would call at q < 0.05, if {CHANGED_SHARE:.0%} of "
        "the genes tested in the pilot change by the given amount, half up and half down. It assumes the "
        "pilot's design, depth and differences between donors. In a paired design each is in both groups."
    )
    sections = [
        Section("Power", [Text(meaning), Tabs("Comparison", panels)]),
        notes_section([asdict(note) for note in study.notes]),
    ]
    return render("Donors and cells needed", "scverdict, from pilot data", sections)


def _panel(outline: Outline, rows: pd.DataFrame) -> list[Block]:
    pilot, some = rows[rows["pilot_cells"]], rows[rows["donors"].isin(_SHOWN_DONORS)]
    cells = f"at the pilot's {pilot['cells'].iloc[0]} cells per sample"
    enough = (
        rows["donors"].where(rows["power"] >= WANTED_POWER).groupby([rows["cells"], rows["log2fc"]]).min()
    )
    needed = enough.map(
        lambda donors: f"over {rows['donors'].max()}" if pd.isna(donors) else f"{donors:.0f}"
    ).unstack()
    needed = needed.add_prefix("log2 FC ").rename_axis("Cells per sample").reset_index()
    return [
        Table(needed, f"Donors per group for a power of {WANTED_POWER:.0%}, among the sizes in power.tsv."),
        Row(
            [
                _curves(pilot, "donors", "log2fc", f"Power against donors, {cells}."),
                _curves(
                    some[some["log2fc"] == _SHOWN_LOG2FC],
                    "cells",
                    "donors",
                    "Power against cells, for a doubling.",
                ),
                _curves(
                    some[some["pilot_cells"]], "log2fc", "donors", f"Power against effect size, {cells}."
                ),
            ]
        ),
        Text(f"The pilot. {outline.description}", "aside"),
    ]


def _curves(rows: pd.DataFrame, x: str, by: str, caption: str) -> Figure:
    traces = [
        {"name": f"{level:g}", "x": one[x], "y": one["power"], "mode": "lines+markers"}
        for level, one in rows.groupby(by)
    ]
    layout = {
        "xaxis": axis(
            _TITLES[x],
            type="linear" if x == "log2fc" else "log",
            tickvals=None if x == "log2fc" else [2, 5, 10, 20, 50, 200, 1000],
        ),
        "yaxis": axis("power", range=[0, 1.02]),
        "legend": {"title": {"text": _TITLES[by]}},
    }
    return Figure(traces, layout, caption, f"power_by_{x}")
