"""One effect from several cohorts, each of which took its donors as the replicates.

Inverse-variance pooling takes the standard errors as known, and with few donors gives p-values that are
several times too small. So each cohort's t becomes the normal score of the same tail, and the scores are
added (Stouffer). The estimate and its interval are the effects that this same test would not reject (Xie,
Singh and Strawderman 2011).
"""

import numpy as np
import pandas as pd

from scverdict.arrays import Floats
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.stats.tails import log10_f_p, log10_normal_p, log10_treat_p

_INVERSE_DF = np.array([1e-4, 0.005, 0.015, 0.03, 0.055, 0.1, 0.17, 0.27, 0.45, 1])
_Z_95, _HALVINGS = 1.959964, 26
#: A gene's own standard error lowers a cohort's weight only beyond this ratio, which chance rarely gives.
_CHANCE_RATIO = 4.0


def pool_cohorts(effect: Floats, standard_error: Floats, df: Floats) -> pd.DataFrame:
    """All are cohorts × genes, with NaN where a cohort lacks the gene. Each gene needs two cohorts."""
    present, weight = np.isfinite(effect), _weights(standard_error)
    effect, error, df = (np.where(present, one, 1) for one in (effect, standard_error, df))
    # Wallace's (1959) normal score of t, which errs on the safe side in the far tail.
    weight, spread = weight * np.sqrt(df) * (8 * df + 1) / (8 * df + 3), df * error**2

    def score(at: Floats | float) -> Floats:
        return np.asarray(
            (weight * np.copysign(np.log1p((effect - at) ** 2 / spread) ** 0.5, effect - at)).sum(axis=0)
        )

    def effect_with(wanted: float) -> Floats:
        middle, step = np.zeros(effect.shape[1]), (np.abs(effect) + 20 * error).max(axis=0)
        for _ in range(_HALVINGS):
            step = step / 2
            middle = middle + np.copysign(step, score(middle) - wanted)
        return middle.round(5)

    pooled, pvalue = effect_with(0), 10 ** log10_normal_p(score(0))
    columns = {
        "cohorts": present.sum(axis=0),
        "same_direction": (present & (effect * pooled > 0)).sum(axis=0),
    }
    columns |= {"log2fc": pooled, "ci_low": effect_with(_Z_95), "ci_high": effect_with(-_Z_95)}
    columns |= {"pvalue": pvalue, "qvalue": benjamini_hochberg(pvalue)}
    return pd.DataFrame(columns | _heterogeneity(effect, present / error**2, df))


def _weights(standard_error: Floats) -> Floats:
    """Their squares sum to 1. They follow each cohort's typical precision, and so hardly a gene's luck."""
    logs = np.log(standard_error)
    logs -= np.nanmean(logs, axis=0)
    typical = np.nanmedian(logs, axis=1, keepdims=True)
    beyond = logs - typical - np.nanmin(logs - typical, axis=0) - np.log(_CHANCE_RATIO)
    weight = np.nan_to_num(np.exp(-typical - np.maximum(beyond, 0)))
    return np.asarray(weight / np.linalg.norm(weight, axis=0))


def _heterogeneity(effect: Floats, precision: Floats, df: Floats) -> dict[str, Floats]:
    """Higgins's I², DerSimonian and Laird's τ, and Cochran's Q as Welch (1951) tests it."""
    count, total = np.count_nonzero(precision, axis=0), precision.sum(axis=0)
    share = precision / total
    squares = (precision * (effect - (share * effect).sum(axis=0)) ** 2).sum(axis=0)
    excess = np.maximum(squares - count + 1, 0)
    doubt = ((precision > 0) * (1 - share) ** 2 / df).sum(axis=0) / (count**2 - 1)
    pvalue = 10 ** log10_f_p(
        squares / (count - 1) / (1 + 2 * (count - 2) * doubt), count - 1, 1 / (3 * doubt)
    )
    return {
        "i2": excess / np.maximum(squares, 1e-300),
        "tau": np.sqrt(excess / (total * (1 - (share**2).sum(axis=0)))),
        "heterogeneity_pvalue": pvalue,
        "heterogeneity_qvalue": benjamini_hochberg(pvalue),
    }


def implied_df(effect: Floats, standard_error: Floats, log10_pvalue: Floats, min_log2fc: float) -> Floats:
    """The degrees of freedom under which these estimates have these p-values. No table lists them."""
    distance = np.array([log10_treat_p(effect, standard_error, 1 / one, min_log2fc) for one in _INVERSE_DF])
    distance -= log10_pvalue
    upper, genes = np.clip((distance < 0).sum(axis=0), 1, len(distance) - 1), np.arange(len(effect))
    below, above = distance[upper - 1, genes], distance[upper, genes]
    # Within the threshold, a p-value says little of the df. Such a gene gets those of the others.
    telling = (above > below) & (np.abs(effect) > min_log2fc)
    step = np.clip(-below / np.where(telling, above - below, 1), 0, 1)
    inverse = _INVERSE_DF[upper - 1] + step * np.diff(_INVERSE_DF)[upper - 1]
    return np.asarray(1 / np.where(telling, inverse, np.median(inverse[telling]) if telling.any() else 0.25))
