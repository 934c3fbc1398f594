"""Gene sets: which move, in which direction, and through which genes."""

import re
from collections.abc import Iterator
from textwrap import fill

import numpy as np
import pandas as pd

from scverdict.report.analysis.audition import check_in_words
from scverdict.report.analysis.outputs import Compared, Outputs
from scverdict.report.blocks import Block, Figure, Link, Text
from scverdict.report.tables import Glossary, output_table
from scverdict.report.theme import BLUE, GREY, VERMILION, axis, rows_axis, rows_height
from scverdict.report.words import counted, joined

_LISTED, _DRAWN, _NAMED, _LONGEST_NAME = 60, 12, 8, 30
_SETS: Glossary = {
    "direction": ("Direction", "Which way the set's genes move, on the whole."),
    "genes": ("Genes", "How many of its members were tested."),
    "log2fc": ("log2 FC", "Their mean log2 fold change."),
    "qvalue": ("q, moves", "The q-value for: does the set move at all?"),
    "competitive_qvalue": ("q, beyond others", "The q-value for: does it move more than other genes do?"),
    "leading_genes": (
        "Leading genes",
        "The members that carry the change. Click them to see them under Genes.",
    ),
}
_PRERANKED = (
    "These sets are from preranked GSEA, which takes genes as independent, and so calls sets by chance in "
    "most studies. Its q-values are left out here. Run the analysis again for a test with donors as the "
    "replicates."
)


def blocks(outputs: Outputs, compared: Compared) -> Iterator[Block]:
    sets = outputs.rows("gene_sets", compared)
    if len(sets):
        sets = sets[sets["workflow"] == sets["workflow"].iloc[0]]
    if sets.empty:
        yield Text("No gene set had enough tested genes here.")
        return
    if "direction" in sets:
        yield Text(_in_words(outputs, compared, sets))
        yield from check_in_words(outputs, "gene sets", compared.contrast)
        if sets["log2fc"].count():
            yield _strongest(sets.head(_DRAWN), outputs.fdr)
    else:
        yield Text(_PRERANKED, "caution")
        sets = sets.assign(direction=np.where(sets["normalised_enrichment"] > 0, "up", "down"), qvalue=np.nan)
    shown = sets.head(_LISTED).reindex(columns=["gene_set", *_SETS])
    shown["direction"] = shown["direction"].map(_directions(compared))
    view = {"gene": "", "show": "", "at": "genes"}
    shown["leading_genes"] = [
        Link(_first_genes(genes), {"find": genes, **view}) for genes in shown["leading_genes"]
    ]
    caption = (
        f"The {len(shown)} strongest of {counted(len(sets), 'set')}; evaluation/gene_sets.tsv has them all."
    )
    yield output_table(shown, _SETS, caption)


def _first_genes(genes: str) -> str:
    """Without the identifiers that some symbols have joined on."""
    return joined((re.sub(r"(?<=.)[-_]ENS[A-Z]*G\d+.*", "", gene) for gene in genes.split()), _NAMED)


def strongest_in_words(outputs: Outputs, compared: Compared) -> Iterator[str]:
    sets = outputs.rows("gene_sets", compared)
    if "direction" in sets and len(called := sets[sets["competitive_qvalue"] < outputs.fdr]):
        first = called.iloc[0]
        way = _directions(compared).get(first["direction"])
        where = f" in {compared.cell_type}" if len(outputs.comparisons) > 1 else ""
        where = f" in {compared.name}" if len({one.contrast for one in outputs.comparisons}) > 1 else where
        yield f"The strongest gene set{where} is {first['gene_set']}{f', {way}' if way else ''}."


def _directions(compared: Compared) -> dict[str, str]:
    return {"up": compared.direction("higher"), "down": compared.direction("lower")}


def _in_words(outputs: Outputs, compared: Compared, sets: pd.DataFrame) -> str:
    moving, beyond = ((sets[name] < outputs.fdr).sum() for name in ("qvalue", "competitive_qvalue"))
    text = (
        f"Of {counted(len(sets), 'gene set')} tested, {moving:,} move, and {beyond:,} move more than other "
        f"genes do (q < {outputs.fdr:g})."
    )
    for row in outputs.rows("gene_set_matches", compared).itertuples():
        text += (
            f" Another {row.sets_unmatched:,} had too few tested genes, and {row.members_unmatched:,} of the "
            f"sets' {row.members:,} members could not be matched to a gene of the study."
        )
    return text


def _strongest(sets: pd.DataFrame, fdr: float) -> Figure:
    called = sets["competitive_qvalue"] < fdr
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": sets["log2fc"],
        "y": sets["gene_set"],
        "marker": {"color": np.where(called, np.where(sets["log2fc"] > 0, VERMILION, BLUE), GREY)},
    }
    names = [
        fill(name.replace("_", " "), _LONGEST_NAME, max_lines=2, placeholder="…") for name in sets["gene_set"]
    ]
    layout = {
        "xaxis": axis("mean log2 FC"),
        "yaxis": rows_axis(sets["gene_set"], tickmode="array", tickvals=sets["gene_set"], ticktext=names),
        "height": rows_height(len(sets), 32),
    }
    caption = "The strongest sets, from the top. Those in colour move more than other genes do."
    return Figure([bars], layout, caption, "gene_sets")
