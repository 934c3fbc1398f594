"""Results beside outside knowledge: known genes and bulk data."""

from collections.abc import Iterator

from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Block, Text
from scverdict.report.figures import known_gene_curves
from scverdict.report.tables import OUTSIDE, output_table

_LABELS = ["cell_type", "contrast"]


def blocks(outputs: Outputs, compared: Compared) -> Iterator[Block]:
    if len(known := outputs.rows("known_genes", compared)):
        yield Text("Known genes", "heading")
        if len(curves := outputs.rows("known_gene_curves", compared)):
            yield known_gene_curves(curves, list(known["workflow"]))
        yield output_table(known.drop(columns=_LABELS), OUTSIDE)
    if len(bulk := outputs.rows("bulk", compared)):
        yield Text("Bulk data", "heading")
        yield output_table(bulk.drop(columns=_LABELS), OUTSIDE, "Each workflow beside the bulk results.")
