"""What is known of a study before any test is run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from natsort import natsorted
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.design import REFERENCE, TARGET, Design, Hypothesis
from scverdict.core.inquiry import Inquiry
from scverdict.core.kernel import kernel
from scverdict.core.span import Span
from scverdict.core.summary import Summary
from scverdict.study.design.describe import Kind
from scverdict.study.design.labels import Labels
from scverdict.study.design.plan import Plan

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
class CellType:
    """One model. A name recurs in a screen, and where some hypotheses fall back on cells as replicates."""

    name: str
    design: Design
    hypotheses: tuple[Hypothesis, ...]
    #: The row of `Study.samples` for each sample of the design.
    rows: Ints
    #: The rows of `Study.genes` that pass the recipe's filter; if none does, those that have some counts.
    gene_rows: Ints


@dataclass(frozen=True)
class Outline:
    """One hypothesis in one cell type."""

    cell_type: str
    #: The cell type's position in `Study.cell_types`, and what it has there.
    part: int
    design: Design
    rows: Ints
    gene_rows: Ints
    hypothesis: Hypothesis
    kind: Kind
    description: str

    @property
    def contrast(self) -> str:
        return self.hypothesis.name

    @property
    def compared(self) -> Flags:
        """Per sample of the design."""
        return self.hypothesis.compared_in(self.design)

    @property
    def side(self) -> Ints | None:
        """Per sample of the design: REFERENCE, TARGET or NEITHER."""
        return None if self.hypothesis.side is None else self.hypothesis.side[self.design.group]

    @property
    def levels(self) -> list[str] | None:
        """The compared levels of the condition, those of the reference side first; None for a number."""
        condition = self.design.samples["condition"]
        if pd.api.types.is_numeric_dtype(condition):
            return None
        values, side = condition.to_numpy(), self.side
        sides = [self.compared] if side is None else [side == REFERENCE, side == TARGET]
        return list(dict.fromkeys(level for members in sides for level in natsorted(set(values[members]))))

    @property
    def tested(self) -> Floats | None:
        """Per sample of the design: a change that the hypothesis reads as an effect of 1, and the model's
        other terms as none. None for a joint test."""
        if self.hypothesis.is_joint:
            return None
        if self.side is not None:
            return np.asarray(self.side > 0, float)
        own = self.design.columns_of(self.hypothesis.terms)
        influence = Span(self.design.matrix[:, own]).influence(self.hypothesis.weights[:, own])
        assert influence is not None
        return np.asarray(influence[:, 0] / (influence**2).sum())

    def gather(self, by_row: csr_array) -> Floats:
        """From `Study.sums` or `Study.detected` to the design's samples × all genes."""
        return dense_rows(by_row, self.rows)


def pool(by_row: csr_array, group: Ints, rows: Ints | None = None) -> Floats:
    """Dense sums of the rows (by default all) in each group, leaving out group -1."""
    kept = np.flatnonzero(group >= 0)
    return dense_rows(by_row, kept if rows is None else rows[kept], group=group[kept])


def dense_rows(by_row: csr_array, rows: Ints, genes: Ints | None = None, group: Ints | None = None) -> Floats:
    """These rows × these genes, or else all; summed within any groups."""
    group = np.arange(len(rows)) if group is None else group
    column = np.arange(by_row.shape[1])
    if genes is not None:
        column = np.full(by_row.shape[1], -1)
        column[genes] = np.arange(len(genes))
    pooled = np.zeros((group.max() + 1, column.max() + 1))
    _add_rows(by_row.indptr, by_row.indices, by_row.data, rows, group.astype(np.int64), column, pooled)
    return pooled


@kernel
def _add_rows(
    indptr: Ints, genes: Ints, values: Floats, rows: Ints, group: Ints, column: Ints, pooled: Floats
) -> None:
    for i, row in enumerate(rows):
        own = pooled[group[i]]
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            at = column[np.uint32(genes[k])]
            if at >= 0:
                own[np.uint32(at)] += values[k]


@dataclass(frozen=True)
class Study:
    """The study without its cells: small enough to hand to every step."""

    #: Every gene of the input: gene (unique), symbol.
    genes: pd.DataFrame
    #: One row per cell type and sample, too small ones included: cell_type, sample, donor, condition,
    #: batch, cells, used. The condition is the first column that a question is about.
    samples: pd.DataFrame
    #: The same rows as a design needs them, and what makes a design of any of them.
    labels: Labels
    plan: Plan
    #: The same rows × every annotation that is constant in each, under the user's names.
    annotations: pd.DataFrame
    #: Per row of `samples`, the metadata's sex or gender column, where it has one.
    recorded_sex: pd.Series | None
    #: Rows of `samples` × all genes, as in `Summary`; None for what summed input does not tell. Their types
    #: are as narrow as is exact, so add them up through `pool` or `dense_rows`.
    sums: csr_array
    detected: csr_array | None
    squares: csr_array | None
    total_squares: Floats | None
    #: False where the input's rows were sums.
    has_cells: bool
    #: For samples.h5ad: the options that chose the cells, and the columns that were averaged.
    origin: dict[str, Any]
    seed: int
    cell_types: tuple[CellType, ...]
    #: One per cell type and hypothesis, in the order of every table.
    outlines: tuple[Outline, ...]
    notes: tuple[Note, ...]

    @cached_property
    def outlines_of(self) -> list[list[int]]:
        """For each of `cell_types`, the position in `outlines` of each of its hypotheses."""
        position = {(outline.part, outline.contrast): index for index, outline in enumerate(self.outlines)}
        return [
            [position[part, one.name] for one in model.hypotheses]
            for part, model in enumerate(self.cell_types)
        ]

    @cached_property
    def nonzeros(self) -> list[int]:
        """For each of `outlines`, the nonzero counts of its compared cells; 0 for sums."""
        if self.detected is None or not self.has_cells:
            return [0] * len(self.outlines)
        by_sample = self.detected.sum(axis=1, dtype=int)
        return [int(by_sample[outline.rows[outline.compared]].sum()) for outline in self.outlines]

    @property
    def formula(self) -> str:
        """With every random term that any cell type has."""
        designs = [one.design for one in self.cell_types]
        if all(design.cells_are_replicates for design in designs):
            return designs[0].formula
        return self.plan.formula(
            [
                *(t for one in designs for t in one.within_donors),
                *(t for one in designs for t in one.across_donors),
            ]
        )

    @property
    def covariates(self) -> pd.DataFrame:
        """Rows of `samples` × the formula's columns other than the condition."""
        variables = self.labels.variables.drop(columns=self.plan.columns[0])
        return variables.astype(dict.fromkeys(variables.select_dtypes("category"), object))

    @property
    def exploratory(self) -> bool:
        return any(one.design.cells_are_replicates for one in self.cell_types)

    def summary(self, rows: Ints, genes: Ints | None = None, squares: bool = True) -> Summary:
        """Of these rows of `samples`; by default with all the genes that they have a count of."""
        if genes is None:
            seen, (indptr, indices) = np.zeros(len(self.genes), bool), (self.sums.indptr, self.sums.indices)
            for row in rows:
                seen[indices[indptr[row] : indptr[row + 1]]] = True
            genes = np.flatnonzero(seen)
        cells = self.samples["cells"].to_numpy(float)
        tables = self.detected, self.squares if squares else None
        detected, squared = (None if table is None else dense_rows(table, rows, genes) for table in tables)
        return Summary(
            gene_rows=genes,
            sums=dense_rows(self.sums, rows, genes),
            cells=cells[rows] if cells.max() > 1 else None,
            squares=squared,
            total_squares=None if self.total_squares is None else self.total_squares[rows],
            detected=detected,
        )

    def inquiry(self, cell_type: CellType) -> Inquiry:
        return Inquiry(self.summary(cell_type.rows), cell_type.design, cell_type.hypotheses, self.seed)

    def with_ordered_conditions(self, table: pd.DataFrame) -> pd.DataFrame:
        """With any labels in its condition column as categories: the reference, then the rest."""
        if pd.api.types.is_numeric_dtype(table["condition"]):
            return table
        levels = self.plan.coding.levels.get(self.plan.factors[0], ())
        ordered = dict.fromkeys([*levels, *natsorted(self.samples["condition"].unique())])
        return table.astype({"condition": pd.CategoricalDtype(list(ordered))})
