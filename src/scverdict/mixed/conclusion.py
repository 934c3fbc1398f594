"""From one hypothesis's effects in every cell type to their p-values, q-values and ranks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri_exp

from scverdict.arrays import Floats, Ints
from scverdict.de.estimates import Estimates, t_interval
from scverdict.errors import InputError
from scverdict.mixed.blocks import inverse
from scverdict.mixed.effect import Effect
from scverdict.mixed.sharing import predicted_responses
from scverdict.mixed.weighting import Expectation
from scverdict.mixed.zero import Zero, find_zeros, reference_zero
from scverdict.stats.fdr import ALPHA
from scverdict.stats.tails import LN10, log10_f_p, log10_treat_p

_LN2 = float(np.log(2))
#: A gene's z-score grows as this power of its precision's root: weak genes change more than abundant ones.
REACH = 0.75
_NO_PEAK = (
    "Too few genes agree on a change of zero, so genes that rose cannot be told from genes that fell. "
    "Name some that you take as unchanged with --reference-genes."
)
_NO_REFERENCE = "None of the genes of --reference-genes has enough counts to be tested."


def conclude(
    effects: Sequence[Effect], min_log2fc: float = 0.0, share: bool = True, reference: Ints | None = None
) -> list[Estimates]:
    """`reference` holds the study's rows of genes that are taken as unchanged.

    A cell type whose zero cannot be found has no tested gene. `InputError` if that is so of them all.
    """
    settled = centred(effects, reference)
    sound = [effect for effect in settled if effect is not None]
    reason = _NO_PEAK if reference is None else _NO_REFERENCE
    if not sound:
        if effects:
            raise InputError(reason)
        return []
    results = iter(_together(sound, min_log2fc, share))
    return [
        next(results) if one is not None else _untested(len(effect.gene_rows), reason)
        for effect, one in zip(effects, settled, strict=True)
    ]


def centred(effects: Sequence[Effect], reference: Ints | None = None) -> list[Effect | None]:
    """The effects from their zero, with its doubt in their covariance; None where there is no zero."""
    settled: list[Effect | None] = [None] * len(effects)
    # A cell type that lacks a level has fewer rows in a joint test.
    for n_rows in {len(effect.estimate) for effect in effects}:
        alike = {index: effect for index, effect in enumerate(effects) if len(effect.estimate) == n_rows}
        by_row = [
            find_zeros(list(alike.values()), row)
            if reference is None
            else [reference_zero(effect, row, reference) for effect in alike.values()]
            for row in range(n_rows)
        ]
        for (index, effect), *zeros in zip(alike.items(), *by_row, strict=True):
            settled[index] = _from_zeros(effect, zeros) if all(zeros) else None
    return settled


def _from_zeros(effect: Effect, zeros: Sequence[Zero]) -> Effect:
    value, variance = np.array([(zero.value, zero.variance) for zero in zeros]).T
    covariance = effect.covariance + np.diag(variance)[:, :, None]
    return replace(effect, estimate=effect.estimate - value[:, None], covariance=covariance)


def _together(effects: Sequence[Effect], min_log2fc: float, share: bool) -> list[Estimates]:
    log10_pvalues = [_log10_pvalue(effect) for effect in effects]
    scores = [
        -ndtri_exp(log10_pvalue * LN10 - _LN2) * np.sign(effect.estimate[0])
        for effect, log10_pvalue in zip(effects, log10_pvalues, strict=True)
    ]
    variances = [effect.expected_variance / effect.unit[0] ** 2 for effect in effects]
    usual = np.median(np.concatenate(variances))
    reaches = [(usual / variance) ** (REACH / 2) for variance in variances]
    share = share and len(effects) > 1 and all(len(effect.estimate) == 1 for effect in effects)
    predictions = predicted_responses(effects, scores, reaches) if share else [None] * len(effects)
    return [
        _estimates(*parts, min_log2fc)
        for parts in zip(effects, log10_pvalues, scores, reaches, predictions, strict=True)
    ]


def _log10_pvalue(effect: Effect) -> Floats:
    estimate = effect.estimate
    squares = np.einsum("qg,qrg,rg->g", estimate, inverse(effect.covariance), estimate)
    return log10_f_p(squares / len(estimate), len(estimate), effect.df)


def _estimates(
    effect: Effect, log10_pvalue: Floats, score: Floats, reach: Floats, predicted: Floats | None, least: float
) -> Estimates:
    own = Expectation.learned(score, reach, 0.0)
    if len(effect.estimate) > 1:
        qvalue = own.qvalues(10**log10_pvalue, None)
        missing = np.full(len(score), np.nan)
        return Estimates(missing, "log2fc", log10_pvalue, qvalue=qvalue, own_qvalue=qvalue, df=effect.df)

    log2fc, error = effect.estimate[0] / _LN2, np.sqrt(effect.covariance[0, 0]) / _LN2
    if least:
        log10_pvalue = log10_treat_p(log2fc, error, effect.df, least)
    tested = 10**log10_pvalue, None if least else np.sign(score)
    expectation = own if predicted is None else Expectation.learned(score, reach, predicted)
    own_qvalue = own.qvalues(*tested)
    qvalue = own_qvalue if predicted is None else expectation.qvalues(*tested)
    interval = t_interval(log2fc, error, effect.df)
    supported = np.maximum(np.maximum(interval[:, 0], -interval[:, 1]), 0)
    return Estimates(
        effect=log2fc,
        effect_scale="log2fc",
        log10_pvalue=log10_pvalue,
        standard_error=error,
        interval=interval,
        qvalue=qvalue,
        own_qvalue=own_qvalue,
        shrunken_effect=log2fc + error * (expectation.shrunken(score) - score),
        priority=np.where(qvalue < ALPHA, supported - qvalue, -qvalue - 10**log10_pvalue / 1000),
        df=effect.df,
    )


def _untested(n_genes: int, reason: str) -> Estimates:
    missing = np.full(n_genes, np.nan)
    return Estimates(
        missing,
        "log2fc",
        missing,
        standard_error=missing,
        status="no zero",
        interval=np.full((n_genes, 2), np.nan),
        qvalue=missing,
        notes=(reason,),
        own_qvalue=missing,
        shrunken_effect=missing,
        priority=missing,
        df=missing,
    )
