"""Named tables that come in parts, such as one per workflow or cell type."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

Named = Iterator[tuple[str, pd.DataFrame]]


def labelled(tables: Iterable[tuple[str, pd.DataFrame]], labels: Mapping[str, str]) -> Named:
    for name, table in tables:
        yield name, table.assign(**labels)[[*labels, *table.columns]]


def stacked(tables: Iterable[tuple[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """One table per name, without the empty ones."""
    parts = defaultdict(list)
    for name, table in tables:
        if len(table):
            parts[name].append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}
