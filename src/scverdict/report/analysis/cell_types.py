"""Questions across cell types: their shares, the size of their responses, and which genes they share."""

from collections.abc import Iterator

import pandas as pd

from scverdict.report.analysis.audition import check_in_words
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.analysis.study import by_level
from scverdict.report.blocks import Block, Figure, Link, Row, Tabs, Text
from scverdict.report.figures import intervals
from scverdict.report.tables import Glossary, output_table
from scverdict.report.theme import BLUE, LEGEND_ON_TOP, axis, rows_axis, rows_height
from scverdict.report.words import counted, joined

_LISTED = 100
_PROPORTIONS: Glossary = {
    "share": ("Share", "The cell type's mean share of a sample's cells."),
    "log2fc": (
        "log2 FC",
        "The change in its abundance, beside the cell types that did not change; 1 is a doubling.",
    ),
    "ci_low": ("95% from", "With the next column, the interval within which the true change probably lies."),
    "ci_high": ("to", ""),
    "qvalue": ("q", "The share of false calls to expect in a list that goes as far as this cell type."),
    "called": ("Called", "Whether its abundance counts as changed."),
    "reference": ("Yardstick", "Whether it is among the cell types that the others were measured against."),
}
_RESPONSES: Glossary = {
    "symbol": ("Gene", ""),
    "up_in": ("Higher in", "The cell types where the gene is called, and rises."),
    "down_in": ("Lower in", "Those where it is called, and falls."),
    "changed_in": ("Changed in", "The cell types where the gene is called."),
    "most_different": ("Most different", "The cell type that departs most from the others."),
    "qvalue": ("q, differs", "The q-value for: does its response differ between cell types?"),
}
_PATTERNS = {
    "shared": "Called in several cell types, with no difference shown between them.",
    "specific": "Called in one cell type, and shown to differ between them.",
    "differs": "Shown to respond differently in different cell types.",
    "unresolved": "Called in one cell type, but not shown to differ in the others.",
}


def blocks(outputs: Outputs) -> Iterator[Tabs]:
    if outputs.samples["cell_type"].nunique() < 2:
        return
    contrasts = dict.fromkeys(compared.contrast for compared in outputs.comparisons)
    yield Tabs("Contrast", {contrast: list(_of_contrast(outputs, contrast)) for contrast in contrasts})


def shifts_in_words(outputs: Outputs) -> Iterator[str]:
    table = outputs.tables.get("proportions", pd.DataFrame())
    if len(table) and len(called := table[table["called"]]):
        yield f"The abundance of {joined(called['cell_type'].unique())} changes too: see Cell types."
    if len(table := outputs.tables.get("subtypes", pd.DataFrame())):
        yield (
            f"Of the calls, {table['explained'].sum():,} may only reflect a shift of subtypes, and are "
            "flagged."
        )


def _of_contrast(outputs: Outputs, contrast: str) -> Iterator[Block]:
    def own(name: str) -> pd.DataFrame:
        table = outputs.tables.get(name, pd.DataFrame())
        return table[table["contrast"] == contrast] if len(table) else table

    if outputs.samples["cells"].max() > 1:
        compared = next(one for one in outputs.comparisons if one.contrast == contrast)
        yield from (Text("Did a cell type's share change?", "heading"), _shares(outputs, compared))
    if len(proportions := own("proportions")):
        yield output_table(proportions.reindex(columns=["cell_type", *_PROPORTIONS]), _PROPORTIONS, page=30)
        yield from check_in_words(outputs, "proportions", contrast)
    if len(sizes := own("response_sizes")):
        yield from (Text("Which cell types respond most?", "heading"), Row([_sizes(sizes)]))
    if len(responses := own("responses")):
        yield Text("Which responses are shared?", "heading")
        yield from _responses(responses)


def _shares(outputs: Outputs, compared: Compared) -> Figure:
    samples = outputs.samples.assign(**outputs.conditions(compared.columns))
    if compared.levels:
        samples = samples[samples["condition"].isin(compared.levels)]
    cells = samples.pivot_table(
        "cells", ["sample", "condition"], "cell_type", "sum", fill_value=0, observed=True, sort=False
    )
    table = cells.div(cells.sum(axis=1), axis=0).melt(value_name="share", ignore_index=False).reset_index()
    style = {
        "type": "box",
        "orientation": "h",
        "boxpoints": "all",
        "pointpos": 0,
        "jitter": 0.5,
        "line": {"width": 1},
    }
    traces = [
        style
        | {"name": level, "y": rows["cell_type"], "x": rows["share"], "text": rows["sample"]}
        | {"marker": {"color": colour, "size": 4}}
        for level, colour, rows in by_level(table, "condition")
    ]
    layout = {
        "boxmode": "group",
        "xaxis": axis("share of a sample's cells", tickformat=".0%"),
        "yaxis": rows_axis(cells.columns),
        "height": rows_height(cells.shape[1], 18 * len(traces)),
        **LEGEND_ON_TOP,
    }
    return Figure(
        traces, layout, "Each dot is a sample, and a box holds the middle half of them.", "proportions"
    )


def _sizes(sizes: pd.DataFrame) -> Figure:
    sizes = sizes.rename(columns={"ci_low": "rms_log2fc_low", "ci_high": "rms_log2fc_high"})
    sizes = sizes.sort_values("rms_log2fc", ascending=False)
    layout = {
        "xaxis": axis("typical log2 fold change", rangemode="tozero"),
        "yaxis": rows_axis(sizes["cell_type"]),
        "height": rows_height(len(sizes)),
    }
    caption = (
        "The root mean square change of each cell type's most abundant genes, with noise taken out, and "
        "its 95% interval. Unlike the number of called genes, it does not grow with the number of cells."
    )
    return Figure(
        [intervals(sizes, "rms_log2fc", "cell_type", {"color": BLUE})], layout, caption, "response_sizes"
    )


def _responses(responses: pd.DataFrame) -> Iterator[Block]:
    found = responses[responses["pattern"] != ""].sort_values("pvalue", kind="stable")
    if found.empty:
        yield Text("No gene is called in any cell type, or shown to differ between them.")
        return
    counts = found["pattern"].value_counts()
    tally = joined(f"{pattern} ({counts[pattern]:,})" for pattern in _PATTERNS if pattern in counts)
    yield Text(
        f"Of {counted(len(responses), 'gene')} tested in several cell types, the patterns are {tally}."
    )
    shown = found.groupby("pattern").head(_LISTED)
    links = [Link(row.symbol, {"gene": row.gene, "at": "gene-name"}) for row in shown.itertuples()]
    table = shown.assign(symbol=links).reindex(columns=["symbol", "pattern", *list(_RESPONSES)[1:]])
    caption = f"Up to {_LISTED} genes of each pattern; responses.tsv has them all. Click a gene to see it."
    yield output_table(table, _RESPONSES, caption, terms=_PATTERNS)
