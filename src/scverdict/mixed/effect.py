"""One hypothesis's estimate in one cell type, and what the fit says of its error."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.mixed.moderation import Moderation


@dataclass(frozen=True)
class Effect:
    """On the natural log scale, with the genes last. The error is a multivariate t."""

    gene_rows: Ints
    #: The hypothesis's rows × genes. Its zero is not yet settled.
    estimate: Floats
    #: Rows × rows × genes: the t's squared scale, for a test of zero.
    covariance: Floats
    df: Floats
    #: What gave that scale and df; None where cells are the only noise.
    moderation: Moderation | None
    #: The first row's variance as the gene's abundance alone predicts it, whatever its counts in each sample.
    expected_variance: Floats
    donors: np.ndarray
    #: Donors × genes: each donor's part of the first row's error, as its residuals show it.
    contributions: Floats
    #: Per row: what a difference of 1 between the samples on its two sides would read.
    unit: Floats
    #: Per row: the estimate of a gene whose counts per cell stay the same, and its variance. NaN where the
    #: numbers of cells are unknown.
    per_cell: Floats
    per_cell_variance: Floats
