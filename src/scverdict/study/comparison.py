"""One contrast within one cell type: the unit of work."""

from dataclasses import dataclass, replace
from functools import cached_property

from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.stats.sums import sum_by_group
from scverdict.study.design import Design


@dataclass(frozen=True)
class Comparison:
    """Cells are sorted by sample and then by their counts, so their order in the file plays no part."""

    cell_type: str
    contrast: str
    #: Cells × tested genes: float64, sorted indices, no stored zeros, no empty cells.
    counts: csc_array
    #: The row of `Study.genes` for each tested gene.
    gene_rows: Ints
    #: Each cell's row in the input.
    cell_rows: Ints
    #: Per cell, its row of the design.
    sample: Ints
    #: Per cell, what corrections and meta-analyses take as the batch: `--batch`, or else the donor.
    batch: Ints
    #: Cells × covariates, coded as numbers.
    covariates: Floats
    design: Design
    #: Follows from the run's seed and the counts, never from labels or from the order of work.
    seed: int

    def with_cells(self, keep: Flags) -> "Comparison":
        per_cell = ("counts", "cell_rows", "sample", "batch", "covariates")
        return replace(self, **{name: getattr(self, name)[keep] for name in per_cell})

    @cached_property
    def sums(self) -> Floats:
        """Samples × tested genes."""
        return sum_by_group(self.counts, self.sample, len(self.design.tested))
