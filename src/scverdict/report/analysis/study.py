"""The study itself: its samples, and what might confound them."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from natsort import natsorted

from scverdict.report.analysis.audition import limits
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Block, Figure, Row, Text
from scverdict.report.tables import Glossary, output_table
from scverdict.report.theme import BLUE, LEGEND_ON_TOP, PALETTE, axis, rows_axis, rows_height
from scverdict.report.words import joined

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
_MOST_NAMED = 24
_TIES: Glossary = {
    "explained": (
        "R² with the condition",
        "Near 1, the two go together, and their effects are hard to tell apart.",
    ),
    "pvalue": ("p", "How often chance alone would tie them as closely."),
}


def blocks(outputs: Outputs, compared: Compared) -> Iterator[Block]:
    samples = outputs.used_samples(compared.cell_type)
    if len(positions := _labelled(outputs, compared, "sample_positions")):  # in a screen, those of its model
        samples = samples[samples["sample"].isin(positions["sample"])]
    yield Text(compared.description)
    figures = [_cells_per_sample(samples)] if samples["cells"].max() > 1 else []
    if len(positions):
        figures.append(_sample_pca(positions))
    yield Row(figures)
    unit = "batch" if samples["batch"].nunique() > 1 else "donor"
    if len(cells := _labelled(outputs, compared, "cell_positions")):
        yield Row(
            [_embedding(cells, column) for column in (unit, "condition") if cells[column].nunique() > 1]
        )
    last: list[Block] = []
    if len(shares := outputs.rows("cell_variance", compared)):
        last.append(_cell_variance(shares, unit))
    if len(ties := outputs.rows("ties", compared)):
        caption = "What is tied to the condition, across samples."
        last.append(output_table(ties[["variable", "explained", "pvalue"]], _TIES, caption))
    yield Row(last)
    for profile in outputs.rows("cell_profile", compared).itertuples():
        text = (
            f"The mean nonzero count is {profile.depth:.3g}, and {profile.zero_rate:.0%} of counts are zero."
        )
        yield Text(text + _advice(outputs, compared, profile.advice.split(", ")), "aside")


def _advice(outputs: Outputs, compared: Compared, advised: list[str]) -> str:
    """The paper's simulations have no differences between donors, so its advice is for studies without."""
    board = outputs.rows("verdict", compared)
    unsafe = set(board.loc[board["fdp"] > limits(outputs)[0], "workflow"])
    if compared.kind != "cells" or not (advised := [name for name in advised if name not in unsafe]):
        return ""
    return (
        f" For such data, with cells as the replicates, Nguyen 2023 advises {joined(advised, len(advised))}."
    )


def whole_study(outputs: Outputs) -> Iterator[Block]:
    if len(table := outputs.tables.get("sex", ())):
        yield from (Text("Recorded sex", "heading"), Row([_sex(table)]))


def _labelled(outputs: Outputs, compared: Compared, name: str) -> pd.DataFrame:
    """A table's rows, with the labels of each one's sample."""
    if (table := outputs.rows(name, compared)).empty:
        return table
    labels = outputs.samples.assign(**outputs.conditions(compared.columns))
    return table.merge(labels.drop_duplicates(["cell_type", "sample"]), on=["cell_type", "sample"])


def by_level(table: pd.DataFrame, column: str) -> list[tuple[str, str, pd.DataFrame]]:
    """Each level's name, colour and rows. A number with many values is cut at its quartiles."""
    values = table[column]
    if pd.api.types.is_numeric_dtype(values) and values.nunique() > len(PALETTE):
        values = pd.qcut(values, 4, duplicates="drop")
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(pd.CategoricalDtype(natsorted(values.unique())))
    groups = table.groupby(values.cat.codes.to_numpy())
    return [(str(values.cat.categories[k]), PALETTE[k % len(PALETTE)], rows) for k, rows in groups if k >= 0]


def _points(
    table: pd.DataFrame, x: str, y: str, column: str, size: int, label: str = ""
) -> list[dict[str, Any]]:
    return [
        {
            "name": level,
            "x": rows[x],
            "y": rows[y],
            "mode": "markers",
            "marker": {"color": colour, "size": size, "symbol": _SYMBOLS[k // len(PALETTE) % len(_SYMBOLS)]},
            **(
                {"text": rows[label], "hovertemplate": "%{text}<extra></extra>"}
                if label
                else {"hoverinfo": "name"}
            ),
        }
        for k, (level, colour, rows) in enumerate(by_level(table, column))
    ]


def _cells_per_sample(samples: pd.DataFrame) -> Figure:
    levels = by_level(samples, "condition")
    traces = [
        {"type": "bar", "name": level, "x": rows["sample"], "y": rows["cells"], "marker": {"color": colour}}
        for level, colour, rows in levels
    ]
    names = [name for _, _, rows in levels for name in natsorted(rows["sample"])]
    order = {"type": "category", "categoryorder": "array", "categoryarray": names}
    ticks = {"tickangle": -90, "dtick": 1, "tickfont": {"size": 10}}
    if len(names) > _MOST_NAMED:
        ticks = axis("samples", showticklabels=False)
    layout = {"xaxis": order | ticks, "yaxis": axis("cells"), "barmode": "stack", **LEGEND_ON_TOP}
    return Figure(traces, layout, "Cells per sample.", "cells_per_sample")


def _sample_pca(samples: pd.DataFrame) -> Figure:
    named = [
        {"x": row.pc1, "y": row.pc2, "text": row.sample} for row in samples[samples["outlier"]].itertuples()
    ]
    layout = {"xaxis": axis("PC 1"), "yaxis": axis("PC 2"), "annotations": named, **LEGEND_ON_TOP}
    caption = "The samples on their principal components (PC): those with like expression lie close. "
    caption += "Outliers are named." if named else "None was found to be an outlier."
    return Figure(_points(samples, "pc1", "pc2", "condition", 10, "sample"), layout, caption, "sample_pca")


def _embedding(cells: pd.DataFrame, column: str) -> Figure:
    traces = _points(cells, "x", "y", column, 4)
    layout = {
        "xaxis": axis("PC 1", showticklabels=False),
        "yaxis": axis("PC 2", showticklabels=False),
        "showlegend": len(traces) <= 2 * len(PALETTE),
        "legend": {"itemsizing": "constant"},
    }
    caption = f"{len(cells):,} cells on their principal components, coloured by {column}."
    return Figure(traces, layout, caption, f"cells_by_{column}")


def _cell_variance(shares: pd.DataFrame, batch_name: str) -> Figure:
    names = shares["factor"].str.replace("batch", batch_name).str.replace(":", " × ")
    bars = {"type": "bar", "orientation": "h", "x": shares["share"], "y": names, "marker": {"color": BLUE}}
    layout = {
        "xaxis": axis("share of variance", range=[0, 1], tickformat=".0%"),
        "yaxis": rows_axis(names),
        "height": rows_height(len(names)),
    }
    caption = "What the cells' main variation goes with. Residual is how the cells of one sample differ."
    return Figure([bars], layout, caption, "pvca")


def _sex(table: pd.DataFrame) -> Figure:
    points = table.assign(recorded=table["recorded"].replace("", "not recorded"))
    layout = {"xaxis": axis("XIST, summed counts"), "yaxis": axis("Y genes, summed counts"), **LEGEND_ON_TOP}
    caption = "Each donor, by recorded sex. Females express XIST and males the Y genes, so a swap stands out."
    return Figure(_points(points, "xist", "y_genes", "recorded", 9, "donor"), layout, caption, "sex")
