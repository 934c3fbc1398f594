"""What a correction or a test is given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints, Matrix
from scverdict.stats.sums import row_totals
from scverdict.study.design import Design
from scverdict.study.model import Model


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
    design: Design
    seed: int
    scale: LogScale | None = None
    corrected: Matrix | None = None
    weights: Floats | None = None

    @cached_property
    def _totals(self) -> Floats:
        return row_totals(self.counts)

    @property
    def library_size(self) -> Floats:
        return self._totals[0]

    @property
    def detection_rate(self) -> Floats:
        """The share of genes that each observation detects."""
        return self._totals[1] / self.counts.shape[1]

    def scaled(self, scale: LogScale) -> "Observations":
        """With this normalisation, sparing a second pass for the totals that it came from."""
        scaled = replace(self, scale=scale)
        vars(scaled)["_totals"] = self._totals
        return scaled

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
