"""The report of `power`, from its tables."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

import pandas as pd

from scverdict.report.blocks import Block, Figure, Link, Row, Section, Table, Tabs, Text
from scverdict.report.page import render
from scverdict.report.tables import notes_section
from scverdict.report.theme import LEGEND_ON_TOP, PALETTE, axis, line_across
from scverdict.report.words import fold, joined
from scverdict.verdict.power import CHANGED_SHARE, WANTED_POWER, WELL_EXPRESSED

_NONE = "no number"
_SHOWN_DONORS = (3, 5, 8, 12, 20)
_EXPRESSED = (
    f"well-expressed genes ({WELL_EXPRESSED} counts in a typical pilot sample, or else the top tenth)"
)
_MEANINGS = {
    "2-fold": "Twice as high, or half as high: a log2 fold change of 1. 1.5-fold is 0.58 in log2.",
    _NONE: "Not even 1,000 donors would do.",
}


def power_page(tables: Mapping[str, pd.DataFrame], record: Mapping[str, Any]) -> str:
    """`tables` has power and donors_needed, and `record` is run.json."""
    key, needed = ["cell_type", "contrast"], tables["donors_needed"]
    needed = needed.assign(name=(needed["cell_type"] + ": " + needed["contrast"]).str.removeprefix("all: "))
    curves = dict(list(tables["power"].groupby(key, sort=False)))
    pilots = {(one["cell_type"], one["contrast"]): one["description"] for one in record["designs"]}
    panels = {
        rows["name"].iloc[0]: [
            *_panel(rows, curves[labels], record),
            Text(f"The pilot. {pilots[labels]}", "aside"),
        ]
        for labels, rows in needed.groupby(key, sort=False)
    }
    assumptions = (
        f"Power is the share of changed genes that the default test, Mixed, would call at q < "
        f"{record['parameters']['fdr']:g}, among {_EXPRESSED}. It assumes that {CHANGED_SHARE:.0%} of the "
        "genes change by the given amount, half up and half down, in this cell type alone. The design, its "
        "covariates, the counts per cell and the differences between donors are taken to be the pilot's. A "
        "small pilot measures those differences roughly, so allow some donors to spare."
    )
    if size := record["parameters"]["min_log2fc"]:
        assumptions += f" The test is for a change beyond {fold(2**size)}."
    sections = [
        Section("Answer", list(_answer(needed))),
        Section("In detail", [Tabs("Comparison", panels)]),
        Section("Assumptions", [Text(assumptions)]),
        notes_section(record["notes"]),
    ]
    return render(
        "Donors and cells needed", f"scverdict {record['versions']['scverdict']}, from pilot data", sections
    )


def _unit(needed: pd.DataFrame) -> str:
    return "donors seen in both conditions" if needed["design"].iloc[0] == "paired" else "donors per group"


def _at_present(needed: pd.DataFrame) -> pd.DataFrame:
    return needed[needed["pilot_cells"]].sort_values("fold_change", ascending=False, kind="stable")


def _headline_rows(needed: pd.DataFrame) -> pd.DataFrame:
    """Of the pilot's own cell number: the rows for 2-fold and 1.5-fold among many, else all."""
    rows = _at_present(needed)
    usual = rows[rows["fold_change"].isin([2, 1.5])]
    return usual if rows["fold_change"].nunique() > 3 and len(usual) else rows


def _cells(row: Any) -> str:
    return "samples like the present ones" if pd.isna(row.cells) else f"{row.cells:,.0f} cells per sample"


def donors_in_words(needed: pd.DataFrame) -> str:
    """From one comparison's rows of donors_needed."""
    rows = _headline_rows(needed)
    solved, beyond = rows[rows["donors"].notna()], rows[rows["donors"].isna()]
    sentences = []
    if len(solved):
        first, *others = solved.itertuples()
        further = "".join(f", and {row.donors:,.0f} for {fold(row.fold_change)}" for row in others)
        sentences.append(
            f"With {_cells(first)}, finding {WANTED_POWER:.0%} of the well-expressed genes that change takes "
            f"{first.donors:,.0f} {_unit(rows)} for a {fold(first.fold_change)} change{further}."
        )
    if len(beyond):
        sentences.append(
            f"No number of donors would do for a change of {joined(map(fold, beyond['fold_change']))}."
        )
    if rows["more_cells_help"].any():
        sentences.append(
            "More cells would help: four times as many would save at least a fifth of the donors."
        )
    elif rows["cells"].count():
        sentences.append("More cells would help little: it is donors that count.")
    return " ".join(sentences)


def _donors_by_fold(needed: pd.DataFrame, by: str, column: str = "donors") -> pd.DataFrame:
    words = needed[column].map(lambda donors: _NONE if pd.isna(donors) else f"{donors:.0f}")
    wide = needed.assign(words=words).pivot_table("words", by, "fold_change", "first", sort=False)
    return wide.sort_index(axis=1).rename(columns=fold)


def _answer(needed: pd.DataFrame) -> Iterator[Block]:
    present = _at_present(needed)
    by_name = present.groupby("name", sort=False)
    if len(by_name) == 1:
        yield Text(donors_in_words(needed), "lead")
    else:
        ranges = (_range(rows) for _, rows in _headline_rows(needed).groupby("fold_change", sort=False))
        aim = (
            f"That finds {WANTED_POWER:.0%} of the well-expressed genes that change, with cells as in the "
            "pilot."
        )
        yield Text(" ".join([*ranges, aim]), "lead")
    table = _donors_by_fold(present, "name")
    table.insert(
        0, "Comparison", [Link(name, {"comparison": name, "at": "in-detail"}) for name in table.index]
    )
    table.insert(1, "Cells per sample", by_name["cells"].first())
    table["Would more cells help?"] = _headline_rows(needed).groupby("name")["more_cells_help"].any()
    meanings = _MEANINGS | {
        "Would more cells help?": "Whether four times the cells would save a fifth of the donors."
    }
    caption = f"The {_unit(needed)} needed, by the size of the change."
    yield Table(table.dropna(axis=1, how="all"), caption, 30, meanings)


def _range(rows: pd.DataFrame) -> str:
    change, solved = f"A {fold(rows['fold_change'].iloc[0])} change", rows.dropna(subset="donors")
    if solved.empty:
        return f"{change} cannot be found with any number of donors."
    least, most = (solved.iloc[at] for at in (solved["donors"].argmin(), solved["donors"].argmax()))
    text = f"{change} takes {least['donors']:,.0f} {_unit(rows)}"
    if most["donors"] > least["donors"]:
        text += f" in {least['cell_type']}, and up to {most['donors']:,.0f} in {most['cell_type']}"
    beyond = rows.loc[rows["donors"].isna(), "cell_type"].unique()
    return text + (f"; no number would do in {joined(beyond)}." if len(beyond) else ".")


def _grant(needed: pd.DataFrame, record: Mapping[str, Any]) -> Iterator[Block]:
    for row in _headline_rows(needed).dropna(subset="donors").itertuples():
        where = "" if row.cell_type == "all" else f" in {row.cell_type}"
        yield Text(
            f"With {row.donors:,.0f} {_unit(needed)} and {_cells(row)}, we expect {WANTED_POWER:.0%} power "
            f"to detect a {fold(row.fold_change)} change ({row.contrast}){where} at a false discovery rate "
            f"of {100 * record['parameters']['fdr']:g}%, among {_EXPRESSED}, if {CHANGED_SHARE:.0%} of "
            f"genes change (estimated from pilot data with scverdict {record['versions']['scverdict']}).",
            "good",
        )


def _panel(needed: pd.DataFrame, power: pd.DataFrame, record: Mapping[str, Any]) -> Iterator[Block]:
    unit, present = _unit(needed), _at_present(needed)
    yield Text(donors_in_words(needed))
    if grant := list(_grant(needed, record)):
        yield from (Text("For a grant", "heading"), *grant)
    yield Text("More donors, or more cells?", "heading")
    line = f"The dotted line is {WANTED_POWER:.0%}."
    caption = f"By the size of the change, with {_cells(next(present.itertuples()))}. {line}"
    is_listed = power["fold_change"].round(6).isin(needed["fold_change"].round(6))
    figures = [_curves(power[power["pilot_cells"] & is_listed], "donors", unit, "fold_change", caption)]
    if needed["cells"].count():
        table = _donors_by_fold(needed.sort_values("cells"), "cells")
        pilot = present["cells"].iloc[0]
        labels = [f"{cells:.0f}{' (the pilot)' if cells == pilot else ''}" for cells in table.index]
        table.insert(0, "Cells per sample", labels)
        yield Table(table, f"The {unit} needed for a power of {WANTED_POWER:.0%}.", meanings=_MEANINGS)
        change = _headline_rows(needed)["fold_change"].iloc[0]
        nearest = power["fold_change"].iloc[(power["fold_change"] - change).abs().argmin()]
        some = power[power["donors"].isin(_SHOWN_DONORS) & (power["fold_change"] == nearest)]
        caption = f"For a {fold(nearest)} change, by the number of {unit}. {line}"
        figures.append(_curves(some, "cells", "cells per sample", "donors", caption))
    yield Row(figures)
    every = _donors_by_fold(present, "name", "donors_all_genes")
    yield Table(
        every, f"The {unit} needed if all genes that the pilot tested count, the barely seen ones too."
    )


def _curves(rows: pd.DataFrame, x: str, title: str, by: str, caption: str) -> Figure:
    traces = [
        {
            "name": fold(level) if by == "fold_change" else f"{level:g} donors",
            "x": one[x],
            "y": one["power_expressed"],
            "mode": "lines+markers",
            "line": {"color": colour},
        }
        for (level, one), colour in zip(rows.groupby(by), cycle(PALETTE))
    ]
    layout = {
        "xaxis": axis(title, type="log", tickvals=[2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 5000]),
        "yaxis": axis("power: share of changed genes found", range=[0, 1.02], tickformat=".0%"),
        "shapes": [line_across("y", WANTED_POWER)],
        **LEGEND_ON_TOP,
    }
    return Figure(traces, layout, caption, f"power_by_{x}")
