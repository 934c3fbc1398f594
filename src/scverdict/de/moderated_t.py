"""limma's moderated t and F tests (Smyth 2004) and `treat`, which limma-trend, voom and Linnorm end with."""

from dataclasses import dataclass, replace

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.model import Model
from scverdict.de.estimates import Estimates, t_interval
from scverdict.de.questions import joint_estimates
from scverdict.errors import Skip
from scverdict.stats.empirical_bayes import squeeze
from scverdict.stats.linear import LinearFit
from scverdict.stats.tails import log10_f_p, log10_treat_p

_STATUS = "no residual variance"


def residual_df(model: Model) -> int:
    if model.residual_df < 1:
        raise Skip("the design leaves no residual degrees of freedom")
    return model.residual_df


def last_terms(fit: LinearFit, count: int) -> list[Floats]:
    """The first three arguments of `moderate`, for questions about the last `count` terms."""
    return [
        fit.coefficients[:, -count:].copy(),
        fit.covariance[:, -count:, -count:].copy(),
        fit.residual_squares,
    ]


@dataclass(frozen=True)
class ModeratedFit:
    coefficients: Floats  #: genes × terms
    covariance: Floats  #: genes × terms × terms, were the residual variance 1; or one for all genes
    #: Per gene: the squeezed residual variance, and its df with the prior's.
    variance: Floats
    df: Floats
    effect_scale: str
    notes: tuple[str, ...] = ()

    def test(self, weights: Floats, min_log2fc: float = 0.0) -> Estimates:
        """Each gene's own covariance is used, where limma's `contrasts.fit` and F approximate it."""
        effects, covariance = self.coefficients @ weights.T, weights @ self.covariance @ weights.T
        variance = np.where(self.variance > 0, self.variance, np.nan)
        if len(weights) > 1:
            explained = (effects[:, None] @ np.linalg.solve(covariance, effects[..., None])).ravel()
            log10_pvalue = log10_f_p(explained / len(weights) / variance, len(weights), self.df)
            joint = joint_estimates(log10_pvalue, self.effect_scale, min_log2fc)
            return replace(joint, status=_STATUS, notes=self.notes + joint.notes)
        if min_log2fc and self.effect_scale != "log2fc":
            raise Skip("its effect is no log2 fold change, so it cannot be tested against --min-log2fc")
        effect, error = effects[:, 0], np.sqrt(covariance[:, 0, 0] * variance)
        return Estimates(
            effect=effect,
            effect_scale=self.effect_scale,
            log10_pvalue=log10_treat_p(effect, error, self.df, min_log2fc),
            standard_error=error,
            status=_STATUS,
            interval=t_interval(effect, error, self.df),
            notes=self.notes,
        )


def moderate(
    coefficients: Floats,
    covariance: Floats,
    residual_squares: Floats,
    df: Floats | int,
    effect_scale: str,
    trend_on: Floats | None = None,
    robust: bool = False,
) -> ModeratedFit:
    """A test has the gene's df plus the prior's, but no more than all genes have together."""
    squeezed = squeeze(residual_squares / np.maximum(df, 1), df, trend_on, robust)
    total_df = np.minimum(df + squeezed.prior_df, np.broadcast_to(df, len(coefficients)).sum())
    return ModeratedFit(coefficients, covariance, squeezed.variance, total_df, effect_scale)
