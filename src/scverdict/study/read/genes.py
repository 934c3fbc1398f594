"""Gene IDs and symbols, and what can be wrong with them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from scverdict.errors import listing
from scverdict.study.read.labels import as_text
from scverdict.study.read.raw import RawStudy
from scverdict.study.study import Note

# Column names, in lower case and without punctuation, the most telling first.
_ID_COLUMNS = ("geneids", "geneid", "ensemblid", "ensemblids", "ensemblgeneid", "ensembl", "accession", "id")
_SYMBOL_COLUMNS = (
    *("symbol", "symbols", "genesymbol", "genesymbols", "featurename", "genename", "genenames"),
    *("geneshortname", "hgncsymbol", "mgisymbol", "externalgenename", "name", "gene"),
)
_LOST_NAMES = ("index", "features")
_ENSEMBL = re.compile(r"ENS[A-Z]*G\d+(\.\d+)?$")

_MONTH = "(?i:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]?"
#: What spreadsheets make of MARCH1, SEPT2 or 2310009E13, between newlines.
_MANGLED = re.compile(
    rf"""\n(?=[\dXFMASOND])(
        X?\d\d?(?:[-/ ]|\.\ ?){_MONTH}\.?(?:[-/ ]\d{{2,4}})?(?:[.-]\d)?  # 1-Mar, 01. Mrz, R's X1.Mar.1
      | (?:Feb|Mar|Apr|Sept?|Oct|Nov|Dec)-\d\d                         # Sep-02; Oct-4 is a real name
      | \d{{4}}-\d\d-\d\d(?:\ 00:00:00)? | \d\d?[/.]\d\d?[/.]\d{{2,4}}
      | (?:3[6-9]|4\d)\d{{3}}                                           # the date as a day number
      | \d[.,]\d+E\+\d+
    )(?=\n)""",
    re.VERBOSE,
)


def plain_name(name: object) -> str:
    return re.sub("[^a-z]", "", str(name).lower())


def named_column(features: pd.DataFrame, wanted: tuple[str, ...]) -> pd.Index | None:
    present = {plain_name(name): place for place, name in enumerate(features.columns)}
    return next((as_text(features.iloc[:, present[name]]) for name in wanted if name in present), None)


def gene_table(features: pd.DataFrame) -> pd.DataFrame:
    """The ID and the symbol of each gene. Where a file has only one, it serves as both."""
    names = as_text(features.index)
    ids, symbols = named_column(features, _ID_COLUMNS), named_column(features, _SYMBOL_COLUMNS)
    if (names[0], names[-1]) == ("0", str(len(names) - 1)):
        # Row numbers, as converters from Seurat leave them.
        names = next(
            (given for given in (symbols, ids, named_column(features, _LOST_NAMES)) if given is not None),
            names,
        )
    # Some files fill the ID column with one placeholder, or hold IDs for only a few genes.
    if ids is None or _ENSEMBL.match(names[0]) or ids.nunique() <= names.nunique() / 2:
        ids = names
    ids = _filled(ids, names)
    symbols = _filled(symbols, names if ids is names else _filled(names, ids))
    return pd.DataFrame({"gene": ids.to_numpy(), "symbol": symbols.to_numpy()}, dtype=object)


def _filled(names: pd.Index | None, fallback: pd.Index) -> pd.Index:
    if names is None or names is fallback:
        return fallback
    return pd.Index(np.where(names.to_numpy() == "", fallback, names), dtype=object)


def unique_ids(ids: pd.Series) -> pd.Series:
    """TBCE, TBCE becomes TBCE, TBCE-1, passing over any ID that is in use."""
    taken, renamed = set(ids), ids.to_numpy(copy=True)
    suffixes: dict[str, int] = {}
    for row in np.flatnonzero(ids.duplicated() | (ids == "")):
        stem = renamed[row] or "unnamed"
        while not renamed[row] or renamed[row] in taken:
            suffixes[stem] = suffixes.get(stem, 0) + 1
            renamed[row] = f"{stem}-{suffixes[stem]}"
        taken.add(renamed[row])
    return pd.Series(renamed, ids.index)


def check_gene_names(study: RawStudy) -> RawStudy:
    """Make the IDs unique, and warn of names that recur or have become dates."""
    genes, notes = study.genes, list(study.notes)
    ids, symbols = genes["gene"].tolist(), genes["symbol"].tolist()
    dates = _MANGLED.findall("\n".join(["", *symbols, ""]))
    if dates and sum(map(str.isdigit, symbols)) > len(symbols) / 2:
        dates = [name for name in dates if not name.isdigit()]  # Entrez IDs
    if dates:
        message = (
            f"{len(dates):,} gene names look like dates, as spreadsheets make of MARCH1 or SEPT2: "
            f"{listing(dates, 40)}. They are kept as they are; restore them from the original file."
        )
        notes.append(Note("warning", message))
    distinct = set(ids)
    if len(distinct) < len(ids) or "" in distinct or (symbols != ids and len(set(symbols)) < len(ids)):
        recurring = pd.concat([names[names.duplicated() | (names == "")] for _, names in genes.items()])
        message = (
            f"Some gene names are empty or occur more than once: {listing(recurring.unique())}. "
            "Every row is kept, under an ID of its own, beside the original symbol."
        )
        notes.append(Note("warning", message))
        genes = genes.assign(gene=unique_ids(genes["gene"]))
    return replace(study, genes=genes, notes=tuple(notes))
