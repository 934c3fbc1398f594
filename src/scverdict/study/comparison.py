"""The cells of one hypothesis in one cell type, for the workflows that need them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.fixed_design import NEITHER, FixedDesign
from scverdict.core.inquiry import Inquiry
from scverdict.core.sums import row_totals, sum_by_group
from scverdict.stats.split import split_rows
from scverdict.study.gathering import Ungathered


@dataclass(frozen=True)
class Comparison:
    """Cells are sorted by sample and then by their counts, so their order in the file plays no part."""

    cell_type: str
    contrast: str
    #: `counts` and `totals`, or where they are in the input.
    cells: tuple[csc_array, Floats] | Ungathered
    #: The design's samples × tested genes.
    sums: Floats
    #: The row of `Study.genes` for each tested gene.
    gene_rows: Ints
    #: Per cell, its sample in `design`, and in the cell type's own design, which keeps libraries apart.
    sample: Ints
    library: Ints
    #: Per cell, what corrections and meta-analyses take as the batch: `--batch`, or else the donor.
    batch: Ints
    #: Cells × covariates, coded as numbers.
    covariates: Floats
    design: FixedDesign
    #: Follows from the run's seed and the counts, never from labels or from the order of work.
    seed: int
    #: The same hypothesis for a workflow that needs no cells. It does not follow changes of the counts.
    inquiry: Inquiry
    two_groups: bool = True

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

    @cached_property
    def compared(self) -> "Comparison":
        """Without the cells of other conditions, which are then never gathered."""
        assert self.design.side is not None
        wanted = self.design.side != NEITHER
        if (keep := wanted[self.sample]).all():
            return self
        if isinstance(cells := self.cells, Ungathered):
            detected = cells.detected * wanted[:, None]
            return self._of_cells(
                keep, replace(cells, rows=cells.rows[keep], sample=cells.sample[keep], detected=detected)
            )
        return self._of_cells(keep, (split_rows(self.counts, ~keep * 1)[0], self.totals[:, keep]))

    def _of_cells(self, keep: Flags, cells: tuple[csc_array, Floats] | Ungathered) -> "Comparison":
        labels = {name: getattr(self, name)[keep] for name in ("sample", "library", "batch", "covariates")}
        return replace(self, cells=cells, **labels)

    def detached(self) -> "Comparison":
        """With its cells gathered and no link to the input, so that it can be stored."""
        return replace(self, cells=self._gathered)

    def of_genes(self, columns: Ints) -> "Comparison":
        """Only these are gathered. Cells may be left empty."""
        if isinstance(cells := self.cells, Ungathered):
            cells = replace(cells, gene_rows=cells.gene_rows[columns], detected=cells.detected[:, columns])
        else:
            cells = (counts := self.counts[:, columns]), row_totals(counts)
        return replace(self, cells=cells, sums=self.sums[:, columns], gene_rows=self.gene_rows[columns])

    def with_counts(self, counts: csc_array, **changes: Any) -> "Comparison":
        """Other counts of the same cells."""
        changed = replace(self, cells=(counts, row_totals(counts)), **changes)
        return replace(changed, sums=sum_by_group(counts, changed.sample, len(changed.design.tested)))

    def without_empty_cells(self) -> "Comparison":
        keep = self.totals[1] > 0
        return self if keep.all() else self._of_cells(keep, (self.counts[keep], self.totals[:, keep]))

    def under(self, design: FixedDesign, sample_of_library: Ints) -> "Comparison":
        """The same cells under another design, without those whose library has sample -1 in it."""
        sample = sample_of_library[self.library].astype(np.int32)
        order = np.flatnonzero(sample >= 0)
        order = order[np.argsort(sample[order], kind="stable")]
        batch = np.unique(self.batch[order], return_inverse=True)[1].astype(np.int32)
        labels = {
            "sample": sample[order],
            "library": self.library[order],
            "covariates": self.covariates[order],
        }
        return self.with_counts(csc_array(self.counts.tocsr()[order]), design=design, batch=batch, **labels)
