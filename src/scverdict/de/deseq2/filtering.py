"""Independent filtering (Bourgon et al. 2010): q-values among the genes whose mean is high enough."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.stats.lowess import lowess

_LEVEL = 0.1


def filtered_qvalues(log10_pvalue: Floats, mean: Floats) -> Floats:
    """With the lowest cut on the mean that gives nearly the most calls at q < 0.1; NaN below that cut."""
    empty = np.mean(mean == 0)
    shares = np.linspace(empty, 0.95 if empty < 0.95 else 1, 50)
    pvalue = 10**log10_pvalue
    qvalues = [benjamini_hochberg(np.where(mean >= cut, pvalue, np.nan)) for cut in np.quantile(mean, shares)]
    calls = (np.array(qvalues) < _LEVEL).sum(axis=1)
    if calls.max() <= 10:
        return qvalues[0]
    smooth = np.interp(shares, *lowess(shares, calls, span=0.2))
    noise = np.sqrt(np.square(calls - smooth)[calls > 0].mean())
    return qvalues[np.argmax(calls > smooth.max() - noise)]
