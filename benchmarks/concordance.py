"""How closely two sets of results agree. The tests use the same measure."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def signed_log_p(table: pd.DataFrame) -> pd.Series:
    """sign(effect) × -log10 p, with p floored at 1e-15; a gene without a p-value scores 0."""
    return (np.sign(table["effect"]) * -np.log10(table["pvalue"].clip(lower=1e-15))).fillna(0)


def concordance(first: ArrayLike, second: ArrayLike) -> float:
    """Lin's concordance correlation."""
    x, y = np.asarray(first), np.asarray(second)
    return 2 * np.cov(x, y, bias=True)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
