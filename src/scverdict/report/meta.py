"""The report of `meta`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scverdict.report.blocks import Block, Figure, Section, Tabs, Text
from scverdict.report.figures import intervals
from scverdict.report.page import render
from scverdict.report.tables import Glossary, notes_section, output_table
from scverdict.report.theme import LEGEND_ON_TOP, axis, rows_axis, rows_height
from scverdict.report.words import counted, joined

_DRAWN, _LISTED = 20, 200
_COLUMNS: Glossary = {
    "symbol": ("Gene", ""),
    "cohorts": ("Cohorts", "How many of them tested the gene."),
    "same_direction": ("Agree", "How many of those move the way that they do together."),
    "log2fc": ("log2 FC", "Their combined log2 fold change."),
    "ci_low": ("95% from", "With the next column, the interval within which that change probably lies."),
    "ci_high": ("to", ""),
    "qvalue": ("q", "The share of false calls to expect in a list that goes as far as this gene."),
    "i2": ("I²", "The share of the spread between cohorts that is more than chance."),
    "heterogeneity_qvalue": ("q, differs", "The q-value for: does the change differ between cohorts?"),
}
_METHOD = (
    "Each cohort was tested by Mixed, with donors as the replicates. Its t-statistics were turned into "
    "normal scores and summed, with weights that follow the cohort's precision (Stouffer's method). The "
    "estimate and interval invert that test, and hold for these cohorts. Heterogeneity was tested as by "
    "Welch (1951)."
)


def meta_page(table: pd.DataFrame, record: Mapping[str, Any]) -> str:
    runs, fdr = record["parameters"]["runs"], record["parameters"]["fdr"]
    panels = {
        f"{cell_type}: {contrast}": list(_panel(rows, runs, fdr))
        for (cell_type, contrast), rows in table.groupby(["cell_type", "contrast"], sort=False)
    }
    sections = [
        Section("Genes", [Tabs("Comparison", panels)]),
        Section("Methods", [Text(_METHOD)]),
        notes_section(record["notes"]),
    ]
    return render("Cohorts combined", f"scverdict, from {joined(runs)}", sections)


def _panel(rows: pd.DataFrame, runs: list[str], fdr: float) -> Iterator[Block]:
    differing = (rows["heterogeneity_qvalue"] < fdr).sum()
    yield Text(
        f"Of {counted(len(rows), 'gene')} tested in two cohorts or more, {rows['called'].sum():,} are "
        f"called, and {differing:,} change differently from cohort to cohort (q < {fdr:g})."
    )
    yield _forest(rows.head(_DRAWN), runs)
    yield output_table(
        rows.head(_LISTED)[list(_COLUMNS)], _COLUMNS, "The strongest genes; meta.tsv has them all."
    )


def _forest(rows: pd.DataFrame, runs: list[str]) -> Figure:
    rows = rows.rename(columns={"ci_low": "pooled_low", "ci_high": "pooled_high", "log2fc": "pooled"})
    marker = {"symbol": "circle-open", "size": 7}
    cohorts = [
        {"name": run, "x": rows[f"log2fc_{run}"], "y": rows["gene"], "mode": "markers", "marker": marker}
        for run in runs
        if np.isfinite(rows.get(f"log2fc_{run}", np.nan)).any()
    ]
    layout = {
        "xaxis": axis("log2 fold change", rangemode="tozero"),
        "yaxis": rows_axis(rows["gene"], tickmode="array", tickvals=rows["gene"], ticktext=rows["symbol"]),
        "height": rows_height(len(rows)),
        **LEGEND_ON_TOP,
    }
    pooled = intervals(rows, "pooled", "gene", {"color": "black"}) | {"name": "combined"}
    caption = "The strongest genes: each cohort's change, and the combined one with its 95% interval."
    return Figure([*cohorts, pooled], layout, caption, "cohorts")
