"""Finding columns and genes by the names that other people's files give them."""

import re
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from scverdict.study.read.names import fold

_ENSEMBL = re.compile(r"(ens[a-z]*g\d{6,})(\.\d+(_\d+)?)?")
GENE = ("gene", "symbol", "gene_symbol", "gene_name", "gene_id")


def header(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    """The column with the earliest of these names, in any case."""
    return next((column for name in names for column in table if fold(column) == name), None)


def gene_column(table: pd.DataFrame) -> str:
    return header(table, GENE) or str(table.columns[0])


def matches(genes: pd.DataFrame, wanted: Iterable[str]) -> pd.DataFrame:
    """Each pair of a `row` of `genes` and a `name` of `wanted` that mean the same gene.

    A name that no identifier or symbol has exactly is matched without regard to case, to an Ensembl version,
    and to an identifier that is joined to the symbol, as in PSMB9-ENSG00000240065.
    """
    ours = pd.concat(
        [pd.Series(genes[kind].to_numpy(object)) for kind in ("gene", "symbol") if kind in genes]
    )
    ours = ours.dropna().rename_axis("row").reset_index(name="name").drop_duplicates()
    theirs = pd.DataFrame({"name": pd.Series(list(wanted), dtype=object).dropna().unique()})
    exact = ours[ours["name"].isin(theirs["name"])]
    ours, theirs = (
        side.assign(key=[_keys(name) for name in side["name"]]).explode("key").astype({"key": object})
        for side in (ours, theirs[~theirs["name"].isin(exact["name"])])
    )
    alike = ours[["row", "key"]].merge(theirs, on="key")[["row", "name"]]
    return pd.concat([exact, alike]).drop_duplicates(ignore_index=True)


@lru_cache(1 << 17)
def _keys(name: object) -> tuple[str, ...]:
    folded = fold(name)
    if not (identifier := _ENSEMBL.search(folded)):
        return (folded,)
    return tuple(filter(None, (identifier[1], _ENSEMBL.sub("", folded).strip("-_|:. ()"))))


def matching_names(genes: pd.DataFrame, wanted: Iterable[str]) -> pd.Index:
    """Each gene's name as `wanted` spells it, or its own identifier where that has none."""
    names = genes["gene"].to_numpy(object, copy=True)
    found = matches(genes, wanted).drop_duplicates("row")
    names[found["row"].to_numpy(int)] = found["name"]
    return pd.Index(names)
