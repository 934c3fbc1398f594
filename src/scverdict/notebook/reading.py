"""The tables of an output folder, as they were before they were written."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from scverdict.errors import InputError
from scverdict.run.provenance import FORMAT_VERSION
from scverdict.run.tables import as_given

#: Columns of labels, which stay text even where they look like numbers or are all empty.
_TEXT = (
    *(
        "cell_type",
        "contrast",
        "workflow",
        "gene",
        "symbol",
        "sample",
        "donor",
        "regime",
        "scenario",
        "other",
    ),
    *(
        "effect_scale",
        "status",
        "reason",
        "flags",
        "verdict",
        "covers",
        "design",
        "variable",
        "factor",
        "bulk",
    ),
    *(
        "recorded",
        "gene_set",
        "direction",
        "leading_genes",
        "label",
        "subtype",
        "advice",
        "question",
        "expressed",
    ),
    *("up_in", "down_in", "changed_in", "pattern", "de_class", "most_different"),
)
#: variance.tsv has these labels, and a column of numbers for each of the user's own factors.
_VARIANCE_TEXT = ("cell_type", "gene", "symbol")
_COUNTS = ("tested", "called", "up", "down")


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / "run.json").read_bytes())
        version = int(record["format_version"])
    except (OSError, ValueError, TypeError, KeyError):
        raise InputError(
            f"{folder} is not an output folder of scverdict: it has no run.json of ours."
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a later release of scverdict (format {version}). Upgrade.")
    return record


def read_table(path: Path) -> pd.DataFrame:
    text = _VARIANCE_TEXT if path.name == "variance.tsv" else _TEXT
    try:
        table = pd.read_csv(
            path, sep="\t", dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=[""]
        )
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    for name in table.columns.intersection(text):
        labels = table[name].fillna("")
        table[name] = labels.map({label: as_given(label) for label in labels.unique()}).astype(object)
    if path.name == "status.tsv":
        table = table.astype(dict.fromkeys(table.columns.intersection(_COUNTS), "Int64"))
    return table.rename(columns=as_given)
