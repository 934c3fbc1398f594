"""Which of an object's assays or modalities holds the raw counts of genes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from scverdict.study.read.features import OTHER_TYPE
from scverdict.study.read.genes import plain_name
from scverdict.study.read.raw import Stored
from scverdict.study.read.spool import weighted_totals

_RNA = ("rna", "geneexpression", "gex")
_CORRECTED = re.compile(r"sct|integrated|adt|hto|cite|protein|atac|peaks|chromvar", re.IGNORECASE)
_CELLS_COMPARED = 100


def raw_assays(names: Collection[str]) -> list[str]:
    """The one named RNA; without it, all that are not known to hold something else."""
    return [name for name in names if plain_name(name) in _RNA] or [
        name for name in names if not (_CORRECTED.match(name) or OTHER_TYPE.fullmatch(name))
    ]


def is_sctransformed(stored: Stored) -> bool:
    """Seurat records each cell's total in every assay, and those columns survive any conversion."""
    recorded = {
        plain_name(name): pd.to_numeric(column.iloc[:_CELLS_COMPARED].astype(object), errors="coerce")
        for name, column in stored.cells.items()
        if plain_name(name).startswith("ncount")
    }
    if "ncountsct" not in recorded:
        return False
    totals = weighted_totals(stored.values[:_CELLS_COMPARED], np.ones(stored.values.shape[1]))
    return [name for name, column in recorded.items() if np.array_equal(column, totals)] == ["ncountsct"]
