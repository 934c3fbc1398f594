"""What the readers hand on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from scverdict.study.read.spool import CellCounts
from scverdict.study.study import Note


@dataclass(frozen=True)
class RawStudy:
    """Checked counts with their annotations, before any cell or gene is left out."""

    #: Cells × genes, of any numeric type, without duplicate entries. It may hold stored zeros and unsorted
    #: indices, and share its memory with the caller's AnnData: never change it in place.
    counts: CellCounts
    #: One row per cell, indexed by its name, which may recur in other samples. Text files give text.
    cells: pd.DataFrame
    #: One row per gene: gene (unique), symbol.
    genes: pd.DataFrame
    notes: tuple[Note, ...] = ()
    #: False where the file leaves out the genes that it counted no reads of.
    lists_every_gene: bool = True


@dataclass(frozen=True)
class Stored:
    """A matrix as a file holds it, not yet checked."""

    #: Cells × features, dense, sparse or spooled.
    values: Any
    cells: pd.DataFrame
    #: Indexed by the features' names, with whatever columns the file has.
    features: pd.DataFrame
    notes: tuple[Note, ...] = ()
    lists_every_gene: bool = True


@dataclass(frozen=True)
class Slot:
    """A place where the counts could be, loaded only if it is needed."""

    #: What `--layer` calls it.
    name: str
    load: Callable[[], Stored]
    #: The first few cells × features, where that is cheaper than `load`. It can rule the slot out.
    peek: Callable[[], Any] | None = None
    #: False for what is used only if `--layer` names it, such as Seurat's SCT beside RNA.
    by_default: bool = True
