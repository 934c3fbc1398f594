"""False discovery rates."""

import numpy as np

from scverdict.arrays import Floats

#: A gene is called below this q-value.
ALPHA = 0.05


def benjamini_hochberg(pvalues: Floats) -> Floats:
    """q-values over the p-values that are not NaN."""
    qvalues = np.full(len(pvalues), np.nan)
    tested = np.flatnonzero(~np.isnan(pvalues))
    descending = tested[np.argsort(-pvalues[tested])]
    ranks = np.arange(len(tested), 0, -1)
    qvalues[descending] = np.minimum.accumulate(pvalues[descending] * len(tested) / ranks)
    return qvalues
