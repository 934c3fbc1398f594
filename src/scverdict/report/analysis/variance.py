"""Where the genes' variance between samples comes from."""

from collections.abc import Iterator

import pandas as pd

from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Block, Figure, Link, Row, Table, Text
from scverdict.report.theme import BLUE, axis, rows_axis, rows_height

_NAMED = 4
_MEANINGS = {
    "residual": "Real differences between samples that no other factor explains.",
    "sampling": "Chance, in which cells and molecules were caught.",
}


def blocks(outputs: Outputs, compared: Compared) -> Iterator[Block]:
    if (table := outputs.rows("variance", compared)).empty:
        return
    shares = table.set_index("symbol").drop(columns=["cell_type", "gene"]).dropna(axis=1, how="all")
    first = [" ".join(column.nlargest(_NAMED).index) for _, column in shares.items()]
    listed = pd.DataFrame(
        {
            "Factor": shares.columns,
            "Mean share": shares.mean().round(2).to_numpy(),
            "Genes that it explains most": [
                Link(genes, {"find": genes, "gene": "", "show": "", "at": "genes"}) for genes in first
            ],
        }
    )
    yield Text("What the genes vary with", "heading")
    yield Row([_spread(shares), Table(listed, "variance.tsv has every gene.", meanings=_MEANINGS)])


def _spread(shares: pd.DataFrame) -> Figure:
    ends = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}
    boxes = {
        "type": "box",
        "orientation": "h",
        "y": shares.columns,
        **{name: shares.quantile(at) for name, at in ends.items()},
        "marker": {"color": BLUE},
    }
    layout = {
        "xaxis": axis("share of a gene's variance", range=[0, 1], tickformat=".0%"),
        "yaxis": rows_axis(shares.columns),
        "height": rows_height(shares.shape[1], 30),
    }
    caption = "Over the tested genes: a box holds the middle half, and its whiskers nine tenths."
    return Figure([boxes], layout, caption, "variance")
