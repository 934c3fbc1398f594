"""Finding columns and genes by the names that other people's files give them."""

from collections.abc import Iterable

import pandas as pd

from scverdict.study.read.names import fold

_GENE = ("gene", "symbol", "gene_symbol", "gene_name", "gene_id")


def header(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    """The column with the earliest of these names, in any case."""
    return next((column for name in names for column in table if fold(column) == name), None)


def gene_column(table: pd.DataFrame) -> str:
    return header(table, _GENE) or str(table.columns[0])


def matching_names(genes: pd.DataFrame, wanted: Iterable[str]) -> pd.Index:
    """The genes' identifiers or their symbols, whichever has more of `wanted`."""
    wanted = list(wanted)
    columns = (pd.Index(genes[kind]) for kind in ("gene", "symbol") if kind in genes)
    return max(columns, key=lambda names: names.isin(wanted).sum())
