"""From one hypothesis's effects in every cell type to their p-values, q-values and ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri_exp

from scverdict.arrays import Floats, Ints
from scverdict.de.estimates import Estimates, t_interval
from scverdict.errors import InputError
from scverdict.mixed.blocks import inverse
from scverdict.mixed.effect import Effect
from scverdict.mixed.sharing import predicted_responses, with_shared_variances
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
    zeros = _zeros(effects, reference)
    reason = _NO_PEAK if reference is None else _NO_REFERENCE
    if effects and not zeros:
        raise InputError(reason)
    results: dict[int, Estimates] = {}
    # A test that takes cells as replicates has nothing sound to tell one that takes donors.
    for on_cells in {effects[index].moderation is None for index in zeros}:
        alike = [index for index in sorted(zeros) if (effects[index].moderation is None) == on_cells]
        found = _together([effects[k] for k in alike], [zeros[k] for k in alike], min_log2fc, share)
        results.update(zip(alike, found, strict=True))
    return [results.get(index) or _untested(len(one.gene_rows), reason) for index, one in enumerate(effects)]


def centred(effects: Sequence[Effect], reference: Ints | None = None) -> list[Effect | None]:
    """The effects from their zero, with its doubt in their covariance; None where there is no zero."""
    zeros = _zeros(effects, reference)
    return [_from_zeros(one, zeros[index]) if index in zeros else None for index, one in enumerate(effects)]


def _zeros(effects: Sequence[Effect], reference: Ints | None) -> dict[int, list[Zero]]:
    """Each row's zero, for the effects that have them all."""
    found: dict[int, list[Zero]] = {}
    # A cell type that lacks a level has fewer rows in a joint test.
    for n_rows in {len(effect.estimate) for effect in effects}:
        alike = {index: effect for index, effect in enumerate(effects) if len(effect.estimate) == n_rows}
        by_row = [
            find_zeros(list(alike.values()), row)
            if reference is None
            else [reference_zero(effect, row, reference) for effect in alike.values()]
            for row in range(n_rows)
        ]
        found |= {index: zeros for index, *zeros in zip(alike, *by_row, strict=True) if all(zeros)}
    return found


def _from_zeros(effect: Effect, zeros: Sequence[Zero]) -> Effect:
    value, variance = np.array([(zero.value, zero.variance) for zero in zeros]).T
    covariance = effect.covariance + np.diag(variance)[:, :, None]
    return replace(effect, estimate=effect.estimate - value[:, None], covariance=covariance)


def _together(
    effects: Sequence[Effect], zeros: Sequence[Sequence[Zero]], min_log2fc: float, share: bool
) -> Iterator[Estimates]:
    own = [_Test(effect, min_log2fc) for effect in map(_from_zeros, effects, zeros)]
    if not share or len(effects) == 1:
        return map(_estimates, own)
    shared = [_Test(one, min_log2fc) for one in map(_from_zeros, with_shared_variances(effects), zeros)]
    reaches = _reaches(effects)
    if any(test.is_joint for test in own):
        return map(_estimates, own, shared, reaches)
    predicted = predicted_responses([one.effect for one in shared], [one.score for one in shared], reaches)
    return map(_estimates, own, shared, reaches, predicted)


def _reaches(effects: Sequence[Effect]) -> list[Floats]:
    """How large a z-score a response of 1 would give each gene, by its abundance alone."""
    variances = [effect.expected_variance / effect.unit[0] ** 2 for effect in effects]
    usual = np.median(np.concatenate(variances))
    return [(usual / variance) ** (REACH / 2) for variance in variances]


class _Test:
    """A t-test or F-test of one cell type's genes. Its `score` is the z-score against zero."""

    def __init__(self, effect: Effect, min_log2fc: float) -> None:
        estimate = effect.estimate
        self.effect, self.is_joint = effect, len(estimate) > 1
        self.log2fc, self.error = estimate[0] / _LN2, np.sqrt(effect.covariance[0, 0]) / _LN2
        squares = np.einsum("qg,qrg,rg->g", estimate, inverse(effect.covariance), estimate)
        self.log10_pvalue = log10_f_p(squares / len(estimate), len(estimate), effect.df)
        self.score = -ndtri_exp(self.log10_pvalue * LN10 - _LN2) * np.sign(estimate[0])
        self.sign = None if self.is_joint or min_log2fc else np.sign(estimate[0])
        if min_log2fc and not self.is_joint:
            self.log10_pvalue = log10_treat_p(self.log2fc, self.error, effect.df, min_log2fc)


def _estimates(
    own: _Test, shared: _Test | None = None, reach: Floats | None = None, predicted: Floats | float = 0.0
) -> Estimates:
    test, expectation = own, Expectation.learned(own.score, _reaches([own.effect])[0], 0.0)
    qvalue = own_qvalue = expectation.qvalues(10**own.log10_pvalue, own.sign)
    if shared is not None and reach is not None:
        test, expectation = shared, Expectation.learned(shared.score, reach, predicted)
        qvalue = expectation.qvalues(10**shared.log10_pvalue, shared.sign)
    # However much is expected of a gene, it is not called while its own interval holds zero.
    qvalue, own_qvalue = np.maximum([qvalue, own_qvalue], 10**own.log10_pvalue)
    missing, df = np.full(len(qvalue), np.nan), own.effect.df
    joint = Estimates(missing, "log2fc", own.log10_pvalue, qvalue=qvalue, own_qvalue=own_qvalue, df=df)
    if own.is_joint:
        return joint
    interval = t_interval(own.log2fc, own.error, df)
    supported = np.maximum(np.maximum(interval[:, 0], -interval[:, 1]), 0)
    return replace(
        joint,
        effect=own.log2fc,
        standard_error=own.error,
        interval=interval,
        shrunken_effect=own.log2fc + test.error * (expectation.shrunken(test.score) - test.score),
        priority=np.where(qvalue < ALPHA, supported - qvalue, -qvalue - 10**own.log10_pvalue / 1000),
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
