"""What a correction or a test is given."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints, Matrix
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.model import Model
from scverdict.core.sums import row_totals


@dataclass(frozen=True)
class LogScale:
    """The normalisation x = unit × ln(1 + factor × count), which leaves zeros at zero."""

    factor: Floats  #: per observation
    unit: float = 1.0  #: 1 / ln 2 gives log2


@dataclass(frozen=True)
class Observations:
    """Cells, or the sums of each sample's cells. Steps never change these arrays."""

    unit: Literal["cells", "sums"]
    #: Observations × genes: float64, sorted indices, no stored zeros, no empty observation. A gene may be
    #: all zero, and values are fractional under `--estimated-counts`.
    counts: csc_array
    model: Model
    #: 0 in the reference and 1 in the target; None unless the observations form just those two groups.
    group: Ints | None
    #: Codes from 0, none unused.
    batch: Ints
    #: Each observation's row of `design`.
    sample: Ints
    design: FixedDesign
    seed: int
    scale: LogScale | None = None
    corrected: Matrix | None = None
    weights: Floats | None = None
    #: Each observation's donor, where a donor's observations are correlated and `model` does not block on it.
    repeated: Ints | None = None
    #: A matrix and its `totals`, which spare a pass for as long as that matrix is `counts`.
    known_totals: tuple[csc_array | None, Floats | None] = field(default=(None, None), repr=False)

    @cached_property
    def totals(self) -> Floats:
        """2 × observations: each one's sum and nonzeros."""
        matrix, totals = self.known_totals
        return totals if matrix is self.counts and totals is not None else row_totals(self.counts)

    @property
    def library_size(self) -> Floats:
        return self.totals[0]

    @property
    def detection_rate(self) -> Floats:
        """The share of genes that each observation detects."""
        return self.totals[1] / self.counts.shape[1]

    @cached_property
    def values(self) -> Matrix:
        """The corrected matrix if there is one, else the normalised counts, else the counts."""
        if self.corrected is not None:
            return self.corrected
        if self.scale is None:
            return self.counts
        data = self.scale.factor[self.counts.indices]
        data *= self.counts.data
        np.log1p(data, out=data)
        data *= self.scale.unit
        return csc_array((data, self.counts.indices, self.counts.indptr), shape=self.counts.shape)
