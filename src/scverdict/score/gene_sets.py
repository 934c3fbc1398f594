"""Users' gene sets: a GMT file, a table of signed weights, or a public collection."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Ints
from scverdict.errors import InputError
from scverdict.gene_collections import COLLECTIONS, gene_sets_file
from scverdict.score.names import GENE, header, matches
from scverdict.study.read.files import extension, local_path, open_bytes, reading
from scverdict.study.read.names import fold
from scverdict.study.read.table import read_table

_SOURCE = ("source", "tf", "pathway", "gene_set", "geneset", "gs_name", "term", "set")
_TARGET = ("target", "genesymbol", *GENE)
_WEIGHT = ("weight", "mor")


@dataclass(frozen=True)
class Members:
    """Gene sets among the genes of a study."""

    names: pd.Index
    #: Sets × the study's genes.
    weights: csr_array
    #: Per set, the members that the study does not name.
    unmatched: Ints
    #: Of the distinct names in all sets: how many there are, and how many the study lacks.
    n_names: int
    n_unmatched: int


@dataclass(frozen=True)
class GeneSets:
    #: One row for each member of each set: gene_set, gene, weight.
    table: pd.DataFrame

    def lists(self) -> dict[str, list[str]]:
        return dict(self.table.groupby("gene_set", sort=False)["gene"].agg(list))

    def match(self, genes: pd.DataFrame) -> Members:
        """`genes` has the columns gene and symbol."""
        codes, names = pd.factorize(self.table["gene_set"])
        wanted = self.table["gene"].unique()
        found = matches(genes, wanted)
        pairs = self.table.assign(code=codes).merge(found, left_on="gene", right_on="name")
        pairs = pairs.drop_duplicates(["code", "row"])
        weights = csr_array((pairs["weight"], (pairs["code"], pairs["row"])), shape=(len(names), len(genes)))
        unmatched = np.bincount(codes[~self.table["gene"].isin(found["name"])], minlength=len(names))
        return Members(names, weights, unmatched, len(wanted), len(wanted) - found["name"].nunique())


def read_gene_sets(given: str | Path) -> GeneSets:
    with reading(file := local_path(gene_sets_file(given))), open_bytes(file) as opened:
        lines = [] if extension(file) == ".xlsx" else opened.read().decode("utf-8-sig").splitlines()
    headers = set(map(fold, re.split(r'[\t,;"]', lines[0]))) if lines else set()
    is_table = extension(file) == ".xlsx" or (headers.intersection(_SOURCE) and headers.intersection(_TARGET))
    table = _weighted(file) if is_table else _gmt(lines)
    if table.empty:
        raise InputError(
            f"{str(given)!r} holds no gene set. A GMT line is a name, a description and the genes, with tabs "
            "between them; a table has the columns source, target and weight. "
            f"Or name a collection: {', '.join(COLLECTIONS)}."
        )
    return GeneSets(table.drop_duplicates(["gene_set", "gene"], ignore_index=True))


def _gmt(lines: list[str]) -> pd.DataFrame:
    rows = (list(map(str.strip, line.split("\t"))) for line in lines)
    members = [(fields[0], gene, 1.0) for fields in rows for gene in fields[2:] if gene]
    return pd.DataFrame(members, columns=["gene_set", "gene", "weight"])


def _weighted(file: Path) -> pd.DataFrame:
    table = read_table(file)
    source, target, weight = (header(table, names) for names in (_SOURCE, _TARGET, _WEIGHT))
    if source is None or target is None:
        return pd.DataFrame()
    table = table.dropna(subset=[source, target])
    weights = pd.to_numeric(table[weight], errors="coerce") if weight else pd.Series(1.0, table.index)
    for line in table.index[~np.isfinite(weights)]:
        raise InputError(
            f"{file}: The weight on line {line:,} is not a number. Correct that line, or remove it."
        )
    members = pd.DataFrame(
        {"gene_set": table[source], "gene": table[target], "weight": weights.astype(float)}
    )
    # A target that is listed twice, perhaps with both signs, gets the mean.
    members = members.groupby(["gene_set", "gene"], sort=False, as_index=False, observed=True).mean()
    return members[members["weight"] != 0]
