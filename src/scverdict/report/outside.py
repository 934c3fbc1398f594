"""Results beside outside knowledge: known genes, gene sets and bulk data."""

from collections.abc import Iterator

import pandas as pd

from scverdict.report.blocks import Block, Text
from scverdict.report.figures import known_gene_curves
from scverdict.report.tables import output_table

_SETS_SHOWN = 300


def outside_blocks(tables: dict[str, pd.DataFrame]) -> Iterator[Block]:
    """From the evaluation's tables of one comparison."""
    if "gene_sets" in tables:
        yield Text("Gene sets", "heading")
        strongest = tables["gene_sets"].sort_values("pvalue", kind="stable").head(_SETS_SHOWN)
        caption = "Preranked GSEA; evaluation/gene_sets.tsv has every set."
        yield output_table(strongest.drop(columns="leading_genes", errors="ignore"), caption)
    if "known_genes" in tables:
        yield Text("Known genes", "heading")
        table = output_table(
            tables["known_genes"], "pAUC is the area under each curve; the KS test sets it against chance."
        )
        if "known_gene_curves" in tables:
            yield known_gene_curves(tables["known_gene_curves"], list(tables["known_genes"]["workflow"]))
        yield table
    if "bulk" in tables:
        yield Text("Bulk data", "heading")
        yield output_table(
            tables["bulk"], "Agreement of each workflow with the bulk results, on the genes that they share."
        )
