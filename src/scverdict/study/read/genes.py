"""Gene IDs and symbols, and what can be wrong with them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from scverdict.errors import InputError, listing
from scverdict.study.read.labels import as_text
from scverdict.study.read.raw import RawStudy, Stored
from scverdict.study.study import Note

# Column names, in lower case and without punctuation, the most telling first.
_ID_COLUMNS = ("geneids", "geneid", "ensemblid", "ensemblids", "ensemblgeneid", "ensembl", "accession", "id")
_SYMBOL_COLUMNS = (
    *("symbol", "symbols", "genesymbol", "genesymbols", "featurename", "genename", "genenames"),
    *("geneshortname", "hgncsymbol", "mgisymbol", "externalgenename", "name", "gene"),
)
_TYPE_COLUMNS = ("featuretypes", "featuretype", "type")
_GENE_TYPE = "Gene Expression"
_OTHER_TYPES = {"Antibody Capture", "CRISPR Guide Capture", "Multiplexing Capture", "Peaks", "Antigen Capture"}

_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
#: What spreadsheets make of MARCH1 or SEPT2: 1-Mar, 01. Mrz, Mar-01, 2021-03-01 or 3/1/2021.
_DATE = re.compile(
    rf"\n(\d\d?(?:[-/ ]|\. ?){_MONTH}[a-z]?\.?(?:[-/ ]\d{{2,4}})?(?:[.-]\d)?"
    r"|\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{2,4}"
    r"|(?-i:Feb|Mar|Apr|Sep|Oct|Nov|Dec)-\d\d)(?=\n)",
    re.IGNORECASE,
)


def _column(features: pd.DataFrame, wanted: tuple[str, ...]) -> pd.Index | None:
    present = {re.sub("[^a-z]", "", str(name).lower()): place for place, name in enumerate(features.columns)}
    return next((as_text(features.iloc[:, present[name]]) for name in wanted if name in present), None)


def gene_expression(stored: Stored) -> Stored:
    """Without the antibodies, guides and peaks that Cell Ranger lists among the genes."""
    types = _column(stored.features, _TYPE_COLUMNS)
    if types is None or (is_gene := types == _GENE_TYPE).all():
        return stored
    others = types[~is_gene].unique()
    if not is_gene.any():
        if _OTHER_TYPES.issuperset(others):
            raise InputError(f"There are no genes, only features of type {listing(others)}.")
        return stored
    # Merging studies leaves the type of some genes empty.
    kept = np.flatnonzero(is_gene | (types == ""))
    if len(kept) == len(types):
        return stored
    note = Note("info", f"Left out {len(types) - len(kept):,} features that are not genes: {listing(others)}.")
    return Stored(stored.values[:, kept], stored.cells, stored.features.iloc[kept], (*stored.notes, note))


def gene_table(features: pd.DataFrame) -> pd.DataFrame:
    """The ID and the symbol of each gene. Where a file has only one, it serves as both."""
    names = as_text(features.index)
    ids, symbols = _column(features, _ID_COLUMNS), _column(features, _SYMBOL_COLUMNS)
    # Some files fill the ID column with one placeholder, or hold IDs for only a few genes.
    if ids is None or (not ids.is_unique and ids.nunique() < names.nunique()):
        ids = names
    ids = ids.where(ids != "", names)
    symbols = names if symbols is None else symbols.where(symbols != "", names)
    return pd.DataFrame({"gene": ids.to_numpy(), "symbol": symbols.to_numpy()}, dtype=object)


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
    symbols = genes["symbol"].to_numpy()
    if dates := _DATE.findall("\n".join(["", *symbols, ""])):
        message = (
            f"{len(dates):,} gene names look like dates, as spreadsheets make of MARCH1 or SEPT2: "
            f"{listing(dates, 40)}. They are kept as they are; restore them from the original file."
        )
        notes.append(Note("warning", message))
    ids = set(genes["gene"].to_numpy())
    if len(ids) < len(genes) or "" in ids or len(set(symbols)) < len(genes):
        recurring = pd.concat([names[names.duplicated() | (names == "")] for _, names in genes.items()])
        message = (
            f"Some gene names are empty or occur more than once: {listing(recurring.unique())}. "
            "Every row is kept, under an ID of its own, beside the original symbol."
        )
        notes.append(Note("warning", message))
        genes = genes.assign(gene=unique_ids(genes["gene"]))
    return replace(study, genes=genes, notes=tuple(notes))
