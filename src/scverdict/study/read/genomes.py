"""Counts against two genomes at once, as of a xenograft or a mix of species."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats
from scverdict.errors import InputError, listing, unknown
from scverdict.study.read.features import keep_features
from scverdict.study.read.genes import named_column
from scverdict.study.read.raw import Stored
from scverdict.study.read.spool import Spool, weighted_totals
from scverdict.study.study import Note

_GENOME_COLUMNS = ("genome", "species", "organism", "featurereference")
#: Cell Ranger pads a genome's name with underscores, which Seurat turns into hyphens.
_PREFIX = re.compile(r"^([A-Za-z][A-Za-z0-9.]*(?:[-_]20\d\d[-_][A-Z])?)[_-]+(?=.)")
_ASSEMBLY = re.compile(
    r"(grc[a-z]\d|(hg|mm|rn|dm|ce|danrer|galgal)\d|human|mouse|rat\b|homo|mus\b).*", re.IGNORECASE
)
_ENSEMBL_SPECIES = re.compile(r"^(ENS[A-Z]*G)\d{6}")
#: A virus or a few transgenes beside their host are not a second genome.
_LEAST_GENES = 0.1
#: Reads that map to the wrong species by chance stay below this share.
_STRAY_COUNTS = 0.02
#: In a mix of species, most cells have at least this share of their counts in one.
_PURE = 0.8
_MOST_GENOMES = 4


def one_genome(stored: Stored, genes: pd.DataFrame, wanted: str | None) -> Stored:
    """A shift in the species' mix would read as a change in every gene of one of them."""
    if wanted == "all" or not (marked := _genomes(stored.features, genes)):
        return stored
    genome, is_certain = marked
    sizes = genome[genome != ""].value_counts()
    names = sorted(sizes.index if wanted else sizes.index[sizes >= _LEAST_GENES * len(genome)])
    if len(names) < 2:
        return stored
    totals = weighted_totals(stored.values, (genome.to_numpy()[:, None] == names).astype(float))
    separate = _are_separate(totals)
    if not (is_certain or separate or wanted):
        return stored
    share = totals.sum(axis=0) / max(totals.sum(), 1)
    if wanted is None and share.max() < 1 - _STRAY_COUNTS:
        found = ", ".join(
            f"{name!r} ({part:.0%} of the counts)" for name, part in zip(names, share, strict=True)
        )
        raise InputError(
            f"It holds the genes of {len(names)} genomes, {found}, and a shift in their mix would read as a "
            "change in expression. Choose one with --genome, or keep them together with --genome all."
        )
    if (chosen := wanted or names[share.argmax()]) not in names:
        raise unknown("genome", chosen, [*names, "all"])
    others = [name for name in names if name != chosen]
    kept = ~genome.isin(others).to_numpy()
    message = f"{(~kept).sum():,} of {len(kept):,} features are of another genome: {listing(others)}."
    label = re.compile(rf"^{re.escape(chosen)}[_-]+|_{re.escape(chosen)}$")
    bare = genes.apply(lambda column: column.str.replace(label, "", regex=True))
    stored = replace(stored, features=bare.set_axis(bare["gene"]).rename(columns={"gene": "gene_id"}))
    stored = keep_features(stored, kept, Note("dropped", message))
    foreign = totals[:, names.index(chosen)] < totals.max(axis=1)
    return _without_cells(stored, foreign) if separate and foreign.any() else stored


def _genomes(features: pd.DataFrame, genes: pd.DataFrame) -> tuple[pd.Series, bool] | None:
    """Each feature's genome or "", and whether these are known to be genomes and not just prefixes."""
    given = named_column(features, _GENOME_COLUMNS)
    if given is not None and 1 < given.drop("", errors="ignore").nunique() <= _MOST_GENOMES:
        return pd.Series(given), True
    for names, mark in (
        (genes["symbol"], _PREFIX),
        (genes["gene"], _PREFIX),
        (genes["gene"], _ENSEMBL_SPECIES),
    ):
        marks = [found and found[1] for found in map(mark.match, names.to_numpy()[:: 1 + len(names) // 200])]
        distinct = set(filter(None, marks))
        if 1 < len(distinct) <= _MOST_GENOMES and marks.count(None) < _LEAST_GENES * len(marks):
            is_certain = mark is _ENSEMBL_SPECIES or any(map(_ASSEMBLY.fullmatch, distinct))
            return names.str.extract(mark, expand=False).fillna(""), is_certain
    return None


def _are_separate(totals: Floats) -> bool:
    """Whether these cells × genomes are cells of one species each, of more than one."""
    totals = totals[totals.sum(axis=1) >= np.median(totals.sum(axis=1))]
    pure = totals > _PURE * totals.sum(axis=1, keepdims=True)
    return bool(pure.any(axis=1).mean() > _PURE and pure.any(axis=0).sum() > 1)


def _without_cells(stored: Stored, foreign: Flags) -> Stored:
    rows, values = np.flatnonzero(~foreign), stored.values
    if isinstance(values, Spool):
        kept = Spool(lambda cells: values.fetch(rows[cells]), values.lengths[rows])
    else:
        kept = values[rows]
    note = Note("dropped", f"{foreign.sum():,} of {len(foreign):,} cells are of another species.")
    return replace(stored, values=kept, cells=stored.cells.iloc[rows], notes=(*stored.notes, note))
