"""The weighted Fisher method (Yoon et al. 2021), in each direction.

Fisher's method gives each of K batches 2 degrees of freedom. Here they share the same 2K in proportion to
a weight: each one-sided p-value becomes a χ² quantile, and those are summed. The weight is Nguyen et al.'s,
the batch's cells that detect the gene.
"""

import numpy as np
from scipy import special

from scverdict.arrays import Flags, Floats
from scverdict.combine.batch_fits import BatchFits
from scverdict.de.estimates import Estimates
from scverdict.stats.tails import LN10, log10_chi2_p

_LOG10_2 = np.log10(2)
_FAR_TAIL = -280


def combine(fits: BatchFits) -> Estimates:
    """The effect is only the winning direction, +1 on a tie."""
    present = np.isfinite(fits.log10_pvalue)
    n_batches = present.sum(axis=0)
    cells = np.where(present, fits.detected_cells, 0)
    weight = np.where(cells.any(axis=0), cells, present)
    df = 2 * n_batches * weight / np.where(n_batches > 0, weight.sum(axis=0), 1)
    sign = np.sign(np.nan_to_num(fits.effect))
    # A direction that no batch favours cannot win, and quantiles are the costly part.
    rises, falls = (((sign == direction) & (df > 0)).any(axis=0) for direction in (1, -1))
    up = _statistic(fits.log10_pvalue, sign, df, rises | ~falls)
    down = _statistic(fits.log10_pvalue, -sign, df, falls)
    log10_pvalue = np.minimum(log10_chi2_p(np.maximum(up, down), 2 * n_batches) + _LOG10_2, 0)
    return Estimates(
        effect=np.where(n_batches > 0, np.where(up >= down, 1.0, -1.0), np.nan),
        effect_scale="sign",
        log10_pvalue=np.where(n_batches > 0, log10_pvalue, np.nan),
        status="no batch gave a p-value",
        notes=fits.notes,
    )


def _statistic(log10_p: Floats, sign: Floats, df: Floats, wanted: Flags) -> Floats:
    """The summed quantiles for the positive direction. A batch with no effect keeps its whole p-value."""
    log10_tail = log10_p - _LOG10_2 * (sign != 0)
    used = (df > 0) & wanted
    favour, against = used & (sign >= 0), used & (sign < 0)
    quantiles = np.zeros(df.shape)
    quantiles[favour] = _upper_quantile(log10_tail[favour], df[favour])
    quantiles[against] = 2 * special.gammaincinv(df[against] / 2, 10 ** log10_tail[against])
    return quantiles.sum(axis=0)


def _upper_quantile(log10_p: Floats, df: Floats) -> Floats:
    quantile = 2 * special.gammainccinv(df / 2, 10 ** np.maximum(log10_p, _FAR_TAIL))
    far = log10_p < _FAR_TAIL
    if far.any():
        x, df = quantile[far], df[far]
        # Newton's method: this far out, ln p falls by about (1 − (df − 2) / x) / 2 per unit.
        for _ in range(6):
            x += 2 * LN10 * (log10_chi2_p(x, df) - log10_p[far]) / (1 - (df - 2) / x)
        quantile[far] = x
    return quantile
