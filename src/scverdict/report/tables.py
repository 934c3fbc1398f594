"""Tables that the reports share."""

from collections.abc import Mapping, Sequence

import pandas as pd

from scverdict.report.blocks import Section, Table, Text

#: By the column of an output file: its heading, and what it means.
Glossary = Mapping[str, tuple[str, str]]

#: Of the tables that set workflows beside outside knowledge and each other.
OUTSIDE: Glossary = {
    "genes": ("Genes", "How many genes were scored."),
    "known_genes": ("Known genes", "How many of them are on the list of known genes."),
    "called": ("Called", "How many of these genes the workflow calls."),
    "pauc": ("pAUC", "The area under its curve of known genes, over the top fifth of its ranking."),
    "pauc_by_chance": ("pAUC by chance", "The same for a random ranking."),
    "ks_distance": ("KS distance", "Its greatest lead over chance (truncated Kolmogorov-Smirnov test)."),
    "ks_pvalue": ("KS p", "That test's p-value, which takes the genes as independent."),
    "bulk": ("Bulk", "The test that was run on the bulk data."),
    "shared_genes": ("Shared genes", "The genes that both studies have."),
    "spearman": ("Spearman", "The rank correlation of their signed log p-values; 1 is full agreement."),
    "called_in_bulk": ("Called in bulk", "How many of the shared genes the bulk study calls."),
    "called_by_both": ("Called by both", "Genes on both lists."),
    "same_direction": ("Same direction", "Of those, the ones that move the same way in both."),
    "other": ("Other workflow", ""),
    "called_by_other": ("Called by the other", ""),
    "jaccard": ("Jaccard", "Genes on both lists, as a share of those on either."),
    "called_by_it_alone": ("By it alone", "Called genes that no other workflow calls."),
    "called_by_all": ("By all", "Genes that every workflow calls."),
}
_KINDS = {
    "failed": "A step crashed; the other results stand.",
    "skipped": "Something could not be tested, for the reason given.",
    "warning": "Something that may bear on the results.",
    "dropped": "Cells, samples or genes that were left out.",
    "info": "How the input was understood.",
}


def output_table(
    frame: pd.DataFrame,
    glossary: Glossary,
    caption: str = "",
    page: int = 10,
    terms: Mapping[str, str] | None = None,
) -> Table:
    """An output file's columns, bar the empty ones, under their headings and over their meanings.

    `terms` explains words that the cells use.
    """
    frame = frame.loc[:, (frame.notna() & (frame.astype(str) != "")).any() | frame.empty]
    known = {name: glossary.get(name, (name.replace("_", " ").capitalize(), "")) for name in frame.columns}
    meanings = {heading: meaning for heading, meaning in known.values() if meaning}
    return Table(
        frame.rename(columns=lambda name: known[name][0]), caption, page, {**meanings, **(terms or {})}
    )


def notes_section(notes: Sequence[Mapping[str, str]]) -> Section:
    """From the notes of run.json, the gravest first."""
    if not notes:
        return Section("Notes", [Text("Nothing was dropped or skipped.")])
    table = pd.DataFrame(sorted(notes, key=lambda note: list(_KINDS).index(note["kind"])))
    terms = {kind: meaning for kind, meaning in _KINDS.items() if (table["kind"] == kind).any()}
    columns = ["kind", "cell_type", "contrast", "workflow", "message"]
    return Section("Notes", [output_table(table[columns], {}, page=25, terms=terms)])
