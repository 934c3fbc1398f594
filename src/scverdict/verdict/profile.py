"""What kind of data a comparison is, and what Nguyen 2023 advises for that kind."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scverdict.score.pvca import leading_components, log_normalised_sample, pvca
from scverdict.study.comparison import Comparison

_CELLS_SHOWN = 1000
#: The paper measures depth and zeros on genes that this share of cells detect.
_DETECTED_SHARE = 0.05
#: Midway, on a log scale, between the paper's regimes: batch shares of 0.03 and 0.4, depths of 4, 10 and 77.
_LARGE_BATCH, _DEPTHS, _SPARSE = 0.12, (6.3, 28), 0.6
#: By (sparse, depth class): the workflows under a small and under a large batch effect.
_ADVICE = {
    (True, 2): (
        "MAST, ZW_edgeR, ZW_DESeq2, pseudobulk",
        "MAST_Cov, ZW_edgeR_Cov, ZW_DESeq2_Cov, scVI_limmatrend",
    ),
    (True, 1): ("DESeq2, limmatrend, LogN_FEM", "DESeq2_Cov, limmatrend_Cov, LogN_FEM, MAST_Cov"),
    (True, 0): ("LogN_FEM, limmatrend, Raw_Wilcox", "LogN_FEM, limmatrend, Raw_Wilcox"),
    (False, 2): ("pseudobulk, Raw_Wilcox, DESeq2, LogN_FEM", "ZW_edgeR_Cov, ZW_DESeq2_Cov, MAST_Cov"),
    (False, 0): (
        "pseudobulk, Raw_Wilcox, limmavoom, limmatrend, edgeR",
        "ZW_edgeR_Cov, ZW_DESeq2_Cov, limmavoom",
    ),
}


@dataclass(frozen=True)
class Profile:
    #: The mean nonzero count, and the share of zeros.
    depth: float
    zero_rate: float
    #: PVCA: the shares of batch (the donor, without batches), condition, batch:condition and residual.
    variance: dict[str, float]
    #: Some cells on their first two principal components: x, y, sample.
    embedding: pd.DataFrame

    @property
    def advice(self) -> str:
        """The paper's choice for the nearest regime. Its simulations have no differences between donors."""
        sparse = self.zero_rate >= _SPARSE
        depth = int(np.searchsorted(_DEPTHS, self.depth)) if sparse else 2 * (self.depth > 10)
        return _ADVICE[sparse, depth][self.variance["batch"] >= _LARGE_BATCH]


def profile_of(comparison: Comparison) -> Profile:
    counts, design = comparison.counts, comparison.design
    detected = np.diff(counts.indptr)
    common = detected >= min(_DETECTED_SHARE * counts.shape[0], detected.max())
    condition = np.unique(np.column_stack([design.structure, design.tested]), axis=0, return_inverse=True)[1]
    if design.side is None and "interaction" not in design.samples:
        condition = np.digitize(design.tested, [np.median(np.unique(design.tested))])
    cells, values = log_normalised_sample(counts, _CELLS_SHOWN)
    x, y = leading_components(values, 2)[1]
    return Profile(
        depth=float(comparison.sums.sum(axis=0)[common].sum() / detected[common].sum()),
        zero_rate=float(1 - detected[common].mean() / counts.shape[0]),
        variance=pvca(counts, {"batch": comparison.batch, "condition": condition[comparison.sample]}),
        embedding=pd.DataFrame({"x": x, "y": y, "sample": comparison.library[cells]}),
    )
