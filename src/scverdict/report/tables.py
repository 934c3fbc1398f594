"""Tables that the reports share."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from scverdict.report.blocks import Section, Table, Text
from scverdict.study.study import Note

_HEADERS = {
    "f05": "F0.5",
    "paupr": "pAUPR",
    "fdp": "FDP",
    "fdr": "FDR",
    "auroc": "AUROC",
    "pauc": "pAUC",
    "pauc_by_chance": "pAUC by chance",
    "cpu_seconds": "CPU seconds",
    "peak_memory_mb": "peak MB",
    "scalability": "scalability α",
    "sign_error_pct": "sign errors, %",
    "sign_error_called_pct": "among called, %",
    "sign_error_large_pct": "among called and large, %",
    "false_positive_pct": "false positives, %",
    "pvalue": "p-value",
    "qvalue": "q-value",
    "ks_distance": "KS distance",
    "ks_pvalue": "KS p-value",
    "bakers_gamma": "Baker's gamma",
}
_GRAVEST_FIRST = ("failed", "skipped", "warning", "dropped", "info")


def heading(column: str) -> str:
    return _HEADERS.get(column, column.replace("_", " ").replace("pvca", "PVCA"))


def output_table(frame: pd.DataFrame, caption: str = "", page: int = 10) -> Table:
    """A table with the columns of an output file, under readable headings and without the empty ones."""
    return Table(frame.dropna(axis=1, how="all").rename(columns=heading), caption, page)


def notes_section(notes: Sequence[Note]) -> Section:
    if not notes:
        return Section("Notes", [Text("Nothing was dropped or skipped.")])
    ordered = sorted(notes, key=lambda note: _GRAVEST_FIRST.index(note.kind))
    table = pd.DataFrame(map(asdict, ordered))[["kind", "cell_type", "contrast", "workflow", "message"]]
    table = table.loc[:, table.any()].rename(columns=lambda name: heading(name).capitalize())
    return Section("Notes", [Table(table, page=100)])
