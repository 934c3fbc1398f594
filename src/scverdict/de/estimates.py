"""What a test returns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from scverdict.arrays import Floats


@dataclass(frozen=True)
class Estimates:
    """One value per gene. A positive effect means higher in the target; a joint test's is NaN."""

    effect: Floats
    #: "log2fc" only where a doubling reads 1.
    effect_scale: str
    #: Finite even where the p-value underflows; NaN where there is no p-value.
    log10_pvalue: Floats
    standard_error: Floats | None = None
    #: Why a p-value is missing, in a few words; read only for those genes.
    status: NDArray[np.str_] | str = "fit failed"
    #: Genes × 2: the 95% interval of the effect.
    interval: Floats | None = None
    #: Only for a method that does not leave the adjustment to Benjamini-Hochberg.
    qvalue: Floats | None = None
    #: Anything the user should know, such as a fallback that was taken.
    notes: tuple[str, ...] = ()
    #: Where `qvalue` draws on other cell types: the q-value from this one alone.
    own_qvalue: Floats | None = None
    #: The effect's posterior mean, under a prior that is learned across genes.
    shrunken_effect: Floats | None = None
    #: Only for a method whose genes are not ranked by p-value: the higher, the earlier.
    priority: Floats | None = None
    #: Where the test is a t or an F: its denominator's degrees of freedom.
    df: Floats | None = None
    #: Only for a method that says what kind of change a gene has; empty where it says none.
    classes: NDArray[np.str_] | None = None


def t_interval(effect: Floats, standard_error: Floats, df: Floats | float = np.inf) -> Floats:
    """Genes × 2: the 95% interval by Student's t, which on infinite df is the normal one."""
    # Quantiles are costly, and most genes share their df.
    distinct_df, which = np.unique(df, return_inverse=True)
    margin = stdtrit(distinct_df, 0.975)[which] * standard_error
    return np.column_stack([effect - margin, effect + margin])
