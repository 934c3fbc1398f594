"""The form in which every simulator returns its study."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csc_array, csr_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.sums import detected_by_group

CONTROL, CASE = "control", "case"


def labelled_study(
    counts: csc_array | Ints, is_case: Flags, batch: Ints, true_log2fc: Floats, genes: pd.Index | None = None
) -> AnnData:
    """Cells × genes, with `group` and `batch` in obs, and in var `true_log2fc`: case over control."""
    cells = pd.DataFrame(
        {
            "group": pd.Categorical.from_codes(is_case.astype(int), [CONTROL, CASE]),
            "batch": pd.Categorical.from_codes(batch, [f"Batch{k + 1}" for k in range(batch.max() + 1)]),
        },
        index=[f"Cell{k + 1}" for k in range(len(batch))],
    )
    names = [f"Gene{k + 1}" for k in range(len(true_log2fc))] if genes is None else genes
    return AnnData(csr_array(counts), cells, pd.DataFrame({"true_log2fc": true_log2fc}, index=names))


def detected_in_every_batch(counts: csc_array, batch: Ints, max_zero_rate: float) -> Flags:
    """The gene filter of Nguyen 2023's simulations. A rate of 1 keeps every gene."""
    cells = np.bincount(batch)[:, None]
    zeros = cells - detected_by_group(counts, batch, len(cells))
    return np.asarray((zeros / cells < max_zero_rate).all(axis=0) | (max_zero_rate >= 1))
