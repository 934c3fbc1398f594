"""Would a gene change as it does if only the mix of subtypes had changed?

A gene's rate in a subtype of a sample is taken as the sample's factor × the subtype's. The subtypes' factors
so come from comparisons within samples, in which the conditions play no part. With each sample's mix they
predict a level for it, and those levels are put to the same hypothesis as the real ones.
"""

import numpy as np
from scipy.special import chdtri

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.summary import Summary
from scverdict.infer.fitted import Fitted
from scverdict.infer.subtype_sums import SubtypeSums
from scverdict.mixed.gls import Solution

_ROUNDS = 50
#: Added to a subtype's observed and expected counts, and (as a share of the mean) to a predicted level.
_PRIOR_COUNT, _BACKGROUND = 0.5, 0.03
#: The zero of the predicted effects is the median of so many abundant genes.
_ZERO_GENES = 300
#: The mix explains a call if it leaves at most the first share of the effect; or the second, and no evidence.
_LEFT, _LEFT_IF_UNCLEAR = 0.5, 0.8


def explained_by_mix(fitted: Fitted, summary: Summary, subtypes: SubtypeSums, asked: Ints) -> Flags:
    """For each of the `asked` positions among the fit's genes."""
    abundant = np.argsort(-fitted.abundance, kind="stable")[:_ZERO_GENES]
    predicted = _mix_effects(fitted, summary, subtypes, np.concatenate([asked, abundant]))
    predicted = predicted[: len(asked)] - np.median(predicted[len(asked) :], axis=0)
    effect, precision = fitted.value[asked], np.linalg.inv(fitted.covariance[asked])
    whole, left = (np.einsum("gq,gqr,gr->g", one, precision, one) for one in (effect, effect - predicted))
    unclear = np.minimum(chdtri(effect.shape[1], 0.05), _LEFT_IF_UNCLEAR**2 * whole)
    return np.asarray(left < np.maximum(_LEFT**2 * whole, unclear))


def _mix_effects(fitted: Fitted, summary: Summary, subtypes: SubtypeSums, genes: Ints) -> Floats:
    """Genes × the hypothesis's rows."""
    fit, hypothesis, totals = fitted.fit, fitted.hypothesis, subtypes.totals
    by_sample = summary.sums[:, np.searchsorted(summary.gene_rows, fit.gene_rows[genes])]
    by_subtype = subtypes.sums[:, fit.gene_rows[genes]].toarray().astype(float)
    # Iterative proportional fitting, which is the Poisson maximum likelihood.
    factors = np.ones_like(by_subtype)
    for _ in range(_ROUNDS):
        factors = (by_subtype + _PRIOR_COUNT) / (totals.T @ (by_sample / (totals @ factors)) + _PRIOR_COUNT)
    rates = totals @ factors / totals.sum(axis=1, keepdims=True)
    levels = np.log(rates + _BACKGROUND * rates.mean(axis=0))

    def solve(run: slice) -> list[Floats]:
        noise = fit.sampling_variance[:, genes[run]], fit.variances[:, genes[run]]
        coefficients = Solution(fit.model, levels[:, run], *noise).coefficients
        return [hypothesis.weights @ coefficients[: hypothesis.weights.shape[1]]]

    return fit.model.over_genes(solve, len(genes))[0].T
