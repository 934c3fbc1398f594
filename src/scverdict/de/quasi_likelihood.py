"""edgeR's tests of a quasi-likelihood fit: the F-test (Lund et al. 2012), and `glmTreat` for a least size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from scverdict.arrays import Flags, Floats
from scverdict.de import edger_model
from scverdict.de.estimates import Estimates, t_interval
from scverdict.de.questions import change_of_terms, joint_estimates
from scverdict.stats.nb.regression import POISSON, Fit, Regression
from scverdict.stats.nb.strata import Strata
from scverdict.stats.tails import LN10, log10_f_p

#: In standard errors: how far inside the threshold `glmTreat` lets the unchanged effects lie.
_NULL_WIDTH = 1.470402


@dataclass(frozen=True)
class QuasiFit:
    """One value per gene."""

    regression: Regression
    dispersion: Floats
    fit: Fit
    #: The squeezed quasi-dispersion, and its df with the prior's.
    variance: Floats
    df: Floats
    #: Counts vary at least as much as Poisson ones, so these genes' p-values are no smaller than Poisson's.
    below_poisson: Flags

    @cached_property
    def _poisson(self) -> Fit:
        return self.regression.fit(POISSON, start=self.fit.coefficients)

    def test(self, weights: Floats, min_log2fc: float = 0.0) -> Estimates:
        regression, n_tested = self.regression, len(weights)
        change = change_of_terms(weights, regression.strata.columns.shape[1])
        strata = replace(regression.strata, columns=regression.strata.columns @ change)
        threshold = min_log2fc * np.log(2) if n_tested == 1 else 0.0

        def log10_p(
            fit: Fit, dispersion: Floats | float, variance: Floats | float, df: Floats | float
        ) -> Floats:
            with np.errstate(divide="ignore", invalid="ignore"):
                if not threshold:
                    ratio = edger_model.likelihood_ratio(
                        regression, fit, dispersion, strata.without_tested(n_tested)
                    )
                    return log10_f_p(ratio / n_tested / variance, n_tested, df)
                ratios = _ratios_at_thresholds(regression, fit, dispersion, strata, threshold)
                effect = weights[0] @ fit.coefficients[-weights.shape[1] :]
                return _treat(ratios / variance, df, inside=np.abs(effect) <= threshold)

        log10_pvalue = log10_p(self.fit, self.dispersion, self.variance, self.df)
        if self.below_poisson.any():
            bound = log10_p(self._poisson, POISSON, 1.0, np.inf)
            log10_pvalue = np.where(self.below_poisson, np.fmax(log10_pvalue, bound), log10_pvalue)

        empty = np.diff(regression.counts.indptr) == 0
        log10_pvalue, status = (
            np.where(empty, np.nan, log10_pvalue),
            np.where(empty, "no counts", "fit failed"),
        )
        if n_tested > 1:
            return replace(joint_estimates(log10_pvalue, "log2fc", min_log2fc), status=status)
        effect, error = np.where(
            empty, np.nan, edger_model.log2_fold_change(regression, self.dispersion, strata)
        )
        error *= np.sqrt(self.variance)
        return Estimates(effect, "log2fc", log10_pvalue, error, status, t_interval(effect, error, self.df))


def _ratios_at_thresholds(
    regression: Regression, fit: Fit, dispersion: Floats | float, strata: Strata, threshold: float
) -> Floats:
    """2 × genes: the likelihood ratios against a last coefficient of ±`threshold`."""
    null, tested = strata.without_tested(), strata.columns[:, -1]
    # The blocks absorb the mean, without which a term such as a year would start the fit far off.
    shift = threshold * (tested - tested.mean())
    return np.array(
        [edger_model.likelihood_ratio(regression, fit, dispersion, null, by) for by in (shift, -shift)]
    )


def _treat(statistics: Floats, df: Floats | float, inside: Flags) -> Floats:
    """The two tails beyond the estimate, averaged over true effects just inside the threshold."""
    near, far = np.sort(-special.ndtri_exp(log10_f_p(statistics, 1, df) * LN10 - np.log(2)), axis=0)
    near = np.where(inside, near, -near)
    width = np.minimum(near + far, _NULL_WIDTH)
    tails = np.logaddexp(_log_mean_tail(-far, width), _log_mean_tail(near - width, width))
    return np.minimum(tails / LN10, 0)


def _log_mean_tail(start: Floats, width: Floats) -> Floats:
    """ln of the mean of Φ from `start` to `start + width`."""
    low, high = _log_integral(start), _log_integral(start + width)
    mean = high + np.log(-np.expm1(low - high)) - np.log(width)
    return np.where(width > 1e-5, mean, special.log_ndtr(start + width / 2))


def _log_integral(x: Floats) -> Floats:
    """ln of ∫Φ up to x, which is xΦ(x) + φ(x)."""
    size = np.abs(x)
    rest = np.log1p(-size * np.sqrt(np.pi / 2) * special.erfcx(size / np.sqrt(2)))
    return np.logaddexp(np.log(np.maximum(x, 0)), rest - (x * x + np.log(2 * np.pi)) / 2)
