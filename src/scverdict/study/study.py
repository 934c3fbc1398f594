"""What is known of a study before any test is run."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from natsort import natsorted
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.fixed_design import REFERENCE, FixedDesign
from scverdict.core.kernel import kernel

NoteKind = Literal["info", "warning", "dropped", "skipped", "failed"]


@dataclass(frozen=True)
class Note:
    """Something that the log, the report and run.json all tell the user. Empty fields mean "all"."""

    kind: NoteKind
    message: str
    cell_type: str = ""
    contrast: str = ""
    workflow: str = ""


@dataclass(frozen=True)
class Outline:
    """A comparison without its cells."""

    cell_type: str
    contrast: str
    design: FixedDesign
    #: The row of `Study.genes` for each tested gene.
    gene_rows: Ints
    #: For each row of `Study.samples`, the sample of the design that it is part of, or -1.
    sample_of_row: Ints

    def gather(self, by_row: csr_array) -> Floats:
        """From `Study.sums` or `Study.detected` to the design's samples × all genes."""
        return pool(by_row, self.sample_of_row)


def pool(by_row: csr_array, group: Ints) -> Floats:
    """Dense sums of the rows in each group, leaving out group -1."""
    pooled = np.zeros((group.max() + 1, by_row.shape[1]))
    _add_rows(by_row.indptr, by_row.indices, by_row.data, group, pooled)
    return pooled


@kernel
def _add_rows(indptr: Ints, columns: Ints, values: Floats, group: Ints, pooled: Floats) -> None:
    for row in range(len(group)):
        if group[row] >= 0:
            for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                pooled[group[row], np.uint32(columns[k])] += values[k]


@dataclass(frozen=True)
class Study:
    """The study without its cells, which `Comparison` holds: small enough to hand to every step."""

    #: Every gene of the input: gene (unique), symbol.
    genes: pd.DataFrame
    #: One row per cell type and sample, too small ones included: cell_type, sample, donor, condition,
    #: batch, cells, used.
    samples: pd.DataFrame
    #: Rows of `samples` × the user's covariates and interaction column, under their own names: the mean
    #: of a continuous one, else the commonest label.
    covariates: pd.DataFrame
    #: Per row of `samples`, the metadata's sex or gender column, where it has one.
    recorded_sex: pd.Series | None
    #: Rows of `samples` × all genes: the summed counts, and the number of cells that detect the gene.
    #: Their types are as narrow as is exact, so add them up through `pool`.
    sums: csr_array
    detected: csr_array
    #: One per comparison, in their order.
    outlines: tuple[Outline, ...]
    notes: tuple[Note, ...]

    @property
    def exploratory(self) -> bool:
        return any(outline.design.kind == "cells" for outline in self.outlines)

    def with_ordered_conditions(self, table: pd.DataFrame) -> pd.DataFrame:
        """With any labels in its condition column as categories: the references, then the rest."""
        if pd.api.types.is_numeric_dtype(table["condition"]):
            return table
        designs = (outline.design for outline in self.outlines if outline.design.side is not None)
        references = [design.samples["condition"][design.side == REFERENCE].iloc[0] for design in designs]
        levels = dict.fromkeys([*references, *natsorted(self.samples["condition"].unique())])
        return table.astype({"condition": pd.CategoricalDtype(list(levels))})
