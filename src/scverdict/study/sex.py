"""A sample's sex, as XIST and the Y chromosome's genes tell it in humans and mice."""

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats, Ints

_Y_GENES = {"RPS4Y1", "DDX3Y", "EIF1AY", "KDM5D", "UTY", "USP9Y", "ZFY", "NLGN4Y", "TTTY14", "EIF2S3Y"}
#: A sex is read from at least this many counts, nine tenths of them on one side.
_LEAST_COUNTS, _SHARE = 10, 0.9


def sex_markers(symbols: pd.Series) -> tuple[Ints, Floats]:
    """Their rows among the genes, and for each whether it is XIST and whether it is on the Y chromosome."""
    upper = symbols.str.upper()
    markers = np.column_stack([upper == "XIST", upper.isin(_Y_GENES)])
    genes = np.flatnonzero(markers.any(axis=1))
    return genes, markers[genes].astype(float)


def clear_sexes(counts: Floats) -> Flags:
    """From samples × the counts of XIST and of the Y genes: which are female, and which male."""
    return np.asarray(np.maximum(_LEAST_COUNTS, _SHARE * counts.sum(axis=1)) <= counts.T)
