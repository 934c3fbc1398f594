"""limma's moderated t test (Smyth 2004), which limma-trend, limma-voom and Linnorm end with."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.model import Model
from scverdict.de.estimates import Estimates, t_interval
from scverdict.errors import Skip
from scverdict.stats.empirical_bayes import squeeze
from scverdict.stats.linear import LinearFit
from scverdict.stats.tails import log10_t_p


def residual_df(model: Model) -> int:
    if model.residual_df < 1:
        raise Skip("the design leaves no residual degrees of freedom")
    return model.residual_df


def tested_term(fit: LinearFit) -> list[Floats]:
    """The first three arguments of `moderated_t`."""
    return [fit.coefficients[:, -1], fit.unscaled_variance, fit.residual_squares]


def moderated_t(
    effect: Floats,
    unscaled_variance: Floats,
    residual_squares: Floats,
    df: int,
    effect_scale: str,
    trend_on: Floats | None = None,
    robust: bool = False,
) -> Estimates:
    """t has the gene's df plus the prior's, but no more than all genes have together."""
    squeezed = squeeze(residual_squares / df, df, trend_on, robust)
    total_df = np.minimum(df + squeezed.prior_df, df * len(effect))
    standard_error = np.sqrt(np.where(squeezed.variance > 0, unscaled_variance * squeezed.variance, np.nan))
    return Estimates(
        effect=effect,
        effect_scale=effect_scale,
        log10_pvalue=log10_t_p(effect / standard_error, total_df),
        standard_error=standard_error,
        status="no residual variance",
        interval=t_interval(effect, standard_error, total_df),
    )
