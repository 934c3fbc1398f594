"""Figures of genes for a notebook. The page draws its own, from the store."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Figure
from scverdict.report.theme import BLUE, GREY, LEGEND_ON_TOP, PALETTE, VERMILION, axis, small_multiples

_LABELLED, _TOP_GENES, _LETTERS_ACROSS = 10, 8, 65


def volcano(genes: pd.DataFrame, compared: Compared) -> Figure:
    """A joint test has no single change, so its genes spread by their expression."""
    points = genes[genes["pvalue"].notna()]
    across = np.log10(points["mean_expression"]) if compared.joint else points["log2fc"]
    points = points.assign(x=across, y=-points["log10_pvalue"])
    called, down = points["called"], points["log2fc"] < 0
    groups = [
        ("not called", GREY, points[~called]),
        (compared.direction("lower"), BLUE, points[called & down]),
        ("called" if compared.joint else compared.direction("higher"), VERMILION, points[called & ~down]),
    ]
    traces = [
        {
            "name": name,
            "x": group["x"],
            "y": group["y"],
            "text": group["symbol"],
            "mode": "markers",
            "marker": {"color": colour, "size": 5, "opacity": 0.75},
            "hovertemplate": "%{text}<extra></extra>",
        }
        for name, colour, group in groups
    ]
    layout = {
        "xaxis": axis("log10 mean count per cell" if compared.joint else "log2 fold change"),
        "yaxis": axis("−log10 p"),
        "annotations": _labels(points, points[called]),
        **LEGEND_ON_TOP,
    }
    return Figure(traces, layout, name="volcano")


def _labels(points: pd.DataFrame, called: pd.DataFrame) -> list[dict[str, Any]]:
    """The first genes, as far as their names do not collide."""
    width, height = (points[name].max() - points[name].min() for name in "xy")
    labels: list[Any] = []
    for gene in called.head(4 * _LABELLED).itertuples():
        if all(
            abs(gene.x - one.x) > width * (len(gene.symbol) + len(one.symbol) + 2) / (2 * _LETTERS_ACROSS)
            or abs(gene.y - one.y) > height / 20
            for one in labels
        ):
            labels.append(gene)
    style = {"showarrow": False, "yshift": 9, "font": {"size": 10}}
    return [{"x": gene.x, "y": gene.y, "text": gene.symbol, **style} for gene in labels[:_LABELLED]]


def top_genes(outputs: Outputs, compared: Compared) -> Figure:
    genes = outputs.rows("genes", compared).dropna(subset="pvalue").head(_TOP_GENES)
    names = genes["symbol"].where(~genes["symbol"].duplicated(), genes["gene"])
    panels = {name: (gene, compared) for name, gene in zip(names, genes["gene"], strict=True)}
    return _by_sample(outputs, panels, "top_genes")


def one_gene(outputs: Outputs, gene: str, comparisons: Sequence[Compared]) -> Figure:
    """In each of these cell types, under its change and 95% interval or the reason that it has none."""
    panels = {}
    for compared in comparisons:
        genes = outputs.all_genes(compared)
        found = genes[genes["gene"] == gene].iloc[0]
        lines = [f"log2 FC {found['log2fc']:.2f} ({found['log2fc_low']:.2f} to {found['log2fc_high']:.2f})"]
        lines = [
            *(lines if pd.notna(found["log2fc"]) else []),
            f"q = {q:.2g}" if (q := found["qvalue"]) else "q < 1e-300",
        ]
        if found["status"] != "ok":
            lines = [("not tested: " if pd.isna(found["pvalue"]) else "") + found["status"]]
        panels["\n".join([compared.cell_type, *lines])] = gene, compared
    return _by_sample(outputs, panels, "gene")


def _by_sample(outputs: Outputs, panels: dict[str, tuple[str, Compared]], name: str) -> Figure:
    first = next(iter(panels.values()))[1]
    levels = first.levels
    ticks: dict[str, Any] = {"showgrid": False, "zeroline": False}
    if levels:
        ticks |= {
            "tickvals": list(range(len(levels))),
            "ticktext": levels,
            "range": [-0.5, len(levels) - 0.5],
        }
    drawn = {title: _samples(outputs, gene, compared) for title, (gene, compared) in panels.items()}
    titles = ("" if levels else " and ".join(first.columns)), "log2(1 + counts per million)"
    columns = min(len(drawn), 4)
    traces, layout = small_multiples(drawn, columns, ticks, {}, titles)
    return Figure(traces, layout | {"width": 100 + 200 * columns}, name=name)


def _samples(outputs: Outputs, gene: str, compared: Compared) -> list[dict[str, Any]]:
    """A dot for each sample, and lines that join a donor's."""
    samples = outputs.compared_samples(compared)
    level = pd.Categorical(samples["group"], compared.levels or samples["group"].cat.categories).codes
    if compared.levels:
        # The golden ratio spreads the donors evenly across their condition's band.
        samples = samples.assign(
            condition=level + 0.3 * (pd.factorize(samples["donor"])[0] * 0.618 % 1 - 0.5)
        )
    values = outputs.expression(samples, outputs.sums.var_names.get_indexer([gene]))
    points = samples.assign(x=samples["condition"], y=values[:, 0])
    repeated = points[points["donor"].duplicated(keep=False) & (points["donor"] != "")].sort_values("x")
    lines = {
        name: [value for _, own in repeated.groupby("donor")[name] for value in (*own, np.nan)]
        for name in "xy"
    }
    dots = {
        "x": points["x"],
        "y": points["y"],
        "text": points["sample"],
        "mode": "markers",
        "marker": {"color": [PALETTE[code % len(PALETTE)] for code in level], "size": 6},
        "hovertemplate": "%{text}<br>%{y:.2f}<extra></extra>",
    }
    return [{**lines, "mode": "lines", "line": {"color": GREY, "width": 1}, "hoverinfo": "skip"}, dots]
