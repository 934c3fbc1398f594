"""One contrast within one cell type: the unit of work."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.sums import row_totals, sum_by_group
from scverdict.study.gathering import Ungathered


@dataclass(frozen=True)
class Comparison:
    """Cells are sorted by sample and then by their counts, so their order in the file plays no part."""

    cell_type: str
    contrast: str
    #: `counts` and `totals`, or where they are in the input: tests on sums never need them.
    cells: tuple[csc_array, Floats] | Ungathered
    #: Samples × tested genes.
    sums: Floats
    #: The row of `Study.genes` for each tested gene.
    gene_rows: Ints
    #: Per cell, its row of the design.
    sample: Ints
    #: Per cell, what corrections and meta-analyses take as the batch: `--batch`, or else the donor.
    batch: Ints
    #: Cells × covariates, coded as numbers.
    covariates: Floats
    design: FixedDesign
    #: Follows from the run's seed and the counts, never from labels or from the order of work.
    seed: int

    @cached_property
    def _gathered(self) -> tuple[csc_array, Floats]:
        return self.cells.gather() if isinstance(self.cells, Ungathered) else self.cells

    @property
    def counts(self) -> csc_array:
        """Cells × tested genes: float64, sorted indices, no stored zeros, no empty cells."""
        return self._gathered[0]

    @property
    def totals(self) -> Floats:
        """2 × cells: each one's sum and nonzeros."""
        return self._gathered[1]

    def in_portions(self) -> tuple[csc_array | Ungathered, Floats]:
        """`counts` and `totals`, but counts that are many and not yet gathered stay in the input."""
        if isinstance(self.cells, Ungathered) and self.cells.is_large and "_gathered" not in vars(self):
            return self.cells, self.cells.totals()
        return self._gathered

    def detached(self) -> "Comparison":
        """With its cells gathered and no link to the input, so that it can be stored."""
        return replace(self, cells=self._gathered)

    def with_counts(self, counts: csc_array, **changes: Any) -> "Comparison":
        """Other counts of the same cells."""
        sums = sum_by_group(counts, self.sample, len(self.design.tested))
        return replace(self, cells=(counts, row_totals(counts)), sums=sums, **changes)

    def without_empty_cells(self) -> "Comparison":
        keep = self.totals[1] > 0
        if keep.all():
            return self
        labels = {name: getattr(self, name)[keep] for name in ("sample", "batch", "covariates")}
        return replace(self, cells=(self.counts[keep], self.totals[:, keep]), **labels)
