"""From one hypothesis's effects in every cell type to their p-values, q-values and ranks."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from scverdict.arrays import Ints
from scverdict.de.estimates import Estimates
from scverdict.mixed.blocks import inverse
from scverdict.mixed.model import Effect
from scverdict.mixed.zero import find_mode
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.stats.tails import LN10, log10_f_p, log10_t_p

_LN2 = float(np.log(2))


def conclude(
    effects: Sequence[Effect], min_log2fc: float = 0.0, share: bool = True, reference: Ints | None = None
) -> list[Estimates]:
    return [_alone(effect, min_log2fc * _LN2) for effect in effects]


def _alone(effect: Effect, least: float) -> Estimates:
    rows = range(len(effect.estimate))
    zero, doubt = np.array([find_mode(effect.estimate[k], effect.covariance[k, k]) for k in rows]).T
    estimate = effect.estimate - zero[:, None]
    at_null = effect.null_covariance + np.diag(doubt)[:, :, None]
    if len(rows) > 1:
        statistic = np.einsum("qg,qrg,rg->g", estimate, inverse(at_null), estimate) / len(rows)
        return Estimates(
            np.full(len(statistic), np.nan), "log2fc", log10_f_p(statistic, len(rows), effect.df)
        )
    size, error = np.abs(estimate[0]), np.sqrt(at_null[0, 0])
    near, far = (log10_t_p((size + shift) / error, effect.df) for shift in (-least, least))
    log10_pvalue = np.logaddexp(near * LN10, far * LN10) / LN10 - np.log10(2)
    log10_pvalue = np.where(size >= least, log10_pvalue, np.log10(1 - (10**near - 10**far) / 2))
    margin = stdtrit(effect.df, 0.975) * error
    qvalue = benjamini_hochberg(10**log10_pvalue)
    return Estimates(
        effect=estimate[0] / _LN2,
        effect_scale="log2fc",
        log10_pvalue=log10_pvalue,
        standard_error=error / _LN2,
        interval=np.column_stack([estimate[0] - margin, estimate[0] + margin]) / _LN2,
        qvalue=qvalue,
        own_qvalue=qvalue,
        priority=(size - margin) / _LN2,
    )
