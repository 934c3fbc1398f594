"""The chosen workflow's genes."""

from typing import Any

import numpy as np
import pandas as pd

from scverdict.core.fixed_design import REFERENCE, TARGET, FixedDesign
from scverdict.report.blocks import Figure, Table
from scverdict.report.theme import BLUE, GREY, LEGEND_ON_TOP, PALETTE, VERMILION, axis, small_multiples
from scverdict.study.study import Outline, Study

_LABELLED, _TOP_GENES = 10, 8
#: Points that fall in one cell of a grid this fine would hide each other, so one stands for all.
_GRID = 120
_COLUMNS = {
    "symbol": "Gene",
    "gene": "ID",
    "log2fc": "log2 FC",
    "log2fc_low": "95% from",
    "log2fc_high": "to",
    "pvalue": "p",
    "qvalue": "q",
    "qvalue_all_cell_types": "q, all types",
    "mean_expression": "Mean count",
    "detected_reference": "Detected in {reference}",
    "detected_target": "Detected in {target}",
    "edger_log2fc": "edgeR log2 FC",
    "edger_qvalue": "edgeR q",
    "flags": "Flags",
}


def _side_names(design: FixedDesign) -> dict[str, str]:
    """The two compared levels by name, where the contrast is of two levels."""
    if design.side is None:
        return {"reference": "reference", "target": "target"}
    condition = design.samples["condition"].to_numpy()
    return {
        "reference": condition[design.side == REFERENCE][0],
        "target": condition[design.side == TARGET][0],
    }


def gene_table(genes: pd.DataFrame, design: FixedDesign, most: int) -> Table:
    tested = genes[genes["pvalue"].notna()]
    shown = tested[list(_COLUMNS)].head(most).dropna(axis=1, how="all")
    for column, same in (("gene", "symbol"), ("qvalue_all_cell_types", "qvalue")):
        if column in shown and same in shown and shown[column].equals(shown[same]):
            shown = shown.drop(columns=column)
    scope = f"The {most:,} strongest of the" if len(tested) > most else "The"
    caption = (
        f"{scope} {len(tested):,} tested genes; genes.tsv has all, tested or not. Click a heading to sort. "
        "Detected is the share of cells with any count."
    )
    sides = _side_names(design)
    return Table(shown.rename(columns=lambda name: _COLUMNS[name].format(**sides)), caption, page=12)


def volcano(genes: pd.DataFrame, design: FixedDesign) -> Figure:
    points = genes.assign(x=genes["log2fc"], y=-genes["log10_pvalue"]).dropna(subset=["x", "y"])
    cells = [(points[name] * _GRID // (np.abs(points[name]).max() or 1)) for name in "xy"]
    points = points[~pd.concat([*cells, points["called"]], axis=1).duplicated()]
    called = points["called"]
    where = "" if design.side is None else f" in {_side_names(design)['target']}"
    groups = [
        ("not called", GREY, points[~called]),
        (f"lower{where}", BLUE, points[called & (points["x"] < 0)]),
        (f"higher{where}", VERMILION, points[called & (points["x"] >= 0)]),
    ]
    traces = [
        {
            "name": name,
            "x": group["x"],
            "y": group["y"],
            "text": group["symbol"],
            "mode": "markers",
            "marker": {"color": colour, "size": 5, "opacity": 0.75},
            "hovertemplate": "%{text}<br>log2 FC %{x:.2f}<extra></extra>",
        }
        for name, colour, group in groups
    ]
    layout = {
        "xaxis": axis("log2 fold change"),
        "yaxis": axis("−log10 p"),
        "annotations": _labels(points, points[called]),
        **LEGEND_ON_TOP,
    }
    return Figure(traces, layout, "Coloured genes are called at q < 0.05.", "volcano")


def _labels(points: pd.DataFrame, called: pd.DataFrame) -> list[dict[str, Any]]:
    """The strongest genes, as far as their names do not collide."""
    width, height = (points[name].max() - points[name].min() for name in "xy")
    labels: list[dict[str, Any]] = []
    for gene in called.head(4 * _LABELLED).itertuples():
        if all(abs(gene.x - one["x"]) > width / 7 or abs(gene.y - one["y"]) > height / 20 for one in labels):
            labels.append(
                {
                    "x": gene.x,
                    "y": gene.y,
                    "text": gene.symbol,
                    "showarrow": False,
                    "yshift": 9,
                    "font": {"size": 10},
                }
            )
    return labels[:_LABELLED]


def by_donor(genes: pd.DataFrame, study: Study, outline: Outline) -> Figure:
    """Each top gene in each sample, with a donor's samples joined."""
    top = genes[genes["pvalue"].notna()].head(_TOP_GENES)
    design, sums = outline.design, outline.gather(study.sums)
    level = np.log2(1 + 1e6 * sums[:, top.index] / sums[:, outline.gene_rows].sum(axis=1, keepdims=True))
    samples = study.with_ordered_conditions(design.samples)
    condition = samples["condition"]
    ticks: dict[str, Any] = {"showgrid": False, "zeroline": False}
    if pd.api.types.is_numeric_dtype(condition):
        x, colours = condition.to_numpy(), [BLUE] * len(condition)
    else:
        groups = samples.groupby(list(samples.filter(["interaction", "condition"])), observed=True)
        names = [": ".join(key) for key, _ in groups]
        # The golden ratio spreads the donors evenly across their group's column.
        x = groups.ngroup().to_numpy() + 0.3 * (design.donor * 0.618 % 1 - 0.5)
        colours = [PALETTE[code % len(PALETTE)] for code in condition.cat.codes]
        ticks |= {"tickvals": list(range(len(names))), "ticktext": names, "range": [-0.5, len(names) - 0.5]}
    order = np.argsort(x, kind="stable")
    # Row -1 is a gap, which ends one donor's line.
    joined = [row for donor in np.unique(design.donor) for row in (*order[design.donor[order] == donor], -1)]
    panels = {}
    for column, gene in enumerate(top.itertuples()):
        y = level[:, column]
        dots = {
            "x": x,
            "y": y,
            "text": samples["sample"],
            "mode": "markers",
            "marker": {"color": colours, "size": 6},
            "hovertemplate": "%{text}<br>%{y:.2f}<extra></extra>",
        }
        lines = {
            "x": np.append(x, np.nan)[joined],
            "y": np.append(y, np.nan)[joined],
            "mode": "lines",
            "line": {"color": GREY, "width": 1},
            "hoverinfo": "skip",
        }
        title = gene.gene if gene.symbol in panels else gene.symbol
        panels[title] = [lines, dots] if design.kind == "paired" else [dots]
    traces, layout = small_multiples(panels, 4, ticks, {})
    caption = "The strongest genes, as log2(1 + counts per million) in each sample."
    if design.kind == "paired":
        caption += " Lines join a donor's samples."
    return Figure(traces, layout, caption, "top_genes")
