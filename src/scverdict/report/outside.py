"""Results beside outside knowledge: known genes, gene sets and bulk data."""

from collections.abc import Iterator

import pandas as pd

from scverdict.report.blocks import Block, Figure, Row, Table, Text
from scverdict.report.theme import GREY, axis

_SETS_SHOWN = 300


def outside_blocks(tables: dict[str, pd.DataFrame]) -> Iterator[Block]:
    """From the evaluation's tables of one comparison."""
    if "gene_sets" in tables:
        yield Text("Gene sets", "heading")
        strongest = tables["gene_sets"].sort_values("pvalue", kind="stable").head(_SETS_SHOWN)
        caption = "Preranked GSEA; evaluation/gene_sets.tsv has every set."
        yield Table(strongest.drop(columns="leading_genes", errors="ignore"), caption)
    if "known_genes" in tables:
        yield Text("Known genes", "heading")
        table = Table(
            tables["known_genes"], "pauc is the area under each curve, and ks_pvalue tests it against chance."
        )
        yield Row([_curves(tables["known_gene_curves"]), table]) if "known_gene_curves" in tables else table
    if "bulk" in tables:
        yield Text("Bulk data", "heading")
        yield Table(
            tables["bulk"], "Agreement of each workflow with the bulk results, on the genes that they share."
        )


def _curves(curves: pd.DataFrame) -> Figure:
    groups = list(curves.groupby("workflow", sort=False))
    traces = [{"name": name, "x": rows["rank"], "y": rows["score"], "mode": "lines"} for name, rows in groups]
    chance = {"name": "chance", "x": groups[0][1]["rank"], "y": groups[0][1]["chance"], "mode": "lines"}
    traces.append(chance | {"line": {"color": GREY, "dash": "dot"}})
    layout = {"xaxis": axis("rank"), "yaxis": axis("summed weight of known genes")}
    return Figure(traces, layout, "How early each workflow ranks the known genes.", "known_genes")
