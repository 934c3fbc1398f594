"""Any number that each sample has, such as a gene set's score, tested in the genes' mixed model.

Each trait gets its own variance components by REML, and its test has Satterthwaite's degrees of freedom.
"""

from dataclasses import dataclass, replace

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.design import Design
from scverdict.mixed.blocks import inverse, product
from scverdict.mixed.gls import LinearMixedModel, Solution
from scverdict.mixed.strata import Strata
from scverdict.stats.empirical_bayes import squeeze
from scverdict.stats.tails import log10_f_p

#: Traits are few, and alike only by groups. So the others never count for more than this many samples.
MOST_PRIOR_DF = 4.0
#: Of the variance that the components give, when the residuals are smaller than they allow.
_LEAST_SHARE = 0.25


@dataclass(frozen=True)
class TraitEffects:
    """The last axis is the traits."""

    #: The hypothesis's rows, and rows × rows.
    estimate: Floats
    covariance: Floats
    df: Floats

    @property
    def variance(self) -> Floats:
        """For several rows, the mean."""
        return np.einsum("qqt->t", self.covariance) / len(self.estimate)

    @property
    def log10_pvalue(self) -> Floats:
        explained = np.einsum("qt,qrt,rt->t", self.estimate, inverse(self.covariance), self.estimate)
        return log10_f_p(explained / len(self.estimate), len(self.estimate), self.df)

    def moderated(self, usual: Floats, covariate: Floats | None = None) -> "TraitEffects":
        """With each variance squeezed towards a common multiple of `usual`."""
        ratio = self.variance / usual
        prior = squeeze(ratio, self.df, covariate)
        prior_df = np.minimum(prior.prior_df, min(MOST_PRIOR_DF, len(ratio) - 1))
        factor = (self.df + prior_df * prior.prior_variance / ratio) / (self.df + prior_df)
        return replace(self, covariance=self.covariance * factor, df=self.df + prior_df)

    def pvalue_with(self, covariance: Floats) -> Floats:
        """With a further error whose covariance is known.

        Satterthwaite's df make the far tail too thin, and a further error can never make a p-value smaller.
        """
        wider = replace(self, covariance=self.covariance + covariance)
        wider = replace(wider, df=self.df * (wider.variance / self.variance) ** 2)
        return np.asarray(10 ** np.maximum(wider.log10_pvalue, self.log10_pvalue))


def has_replicates(design: Design) -> bool:
    return not design.cells_are_replicates and len(design.matrix) > design.matrix.shape[1]


def reml(
    model: LinearMixedModel,
    values: Floats,
    sampling: Floats,
    start: Floats | None = None,
    n_steps: int | None = None,
) -> Floats:
    """Terms × traits: the variances, from samples × traits of values and their sampling variances."""
    if start is None:
        residuals = values - model.fixed @ np.linalg.lstsq(model.fixed, values)[0]
        start = np.tile(np.median(residuals**2, axis=0) / len(model.terms), (len(model.terms), 1))
    first, n_steps = start, n_steps or (2 if len(model.terms) == 1 else 5)

    def score(traits: slice) -> list[Floats]:
        variances = first[:, traits]
        for _ in range(n_steps):
            moments = Solution(model, values[:, traits], sampling[:, traits], variances).reml_moments()
            variances = Strata.of(variances, *moments).step(0 * variances, 0 * variances)
        return [variances]

    return model.over_genes(score, values.shape[1])[0]


def estimate(
    model: LinearMixedModel, values: Floats, sampling: Floats, variances: Floats, weights: Floats
) -> TraitEffects:
    n_terms, width = len(model.terms), weights.shape[1]

    def solve(traits: slice) -> list[Floats]:
        solution = Solution(model, values[:, traits], sampling[:, traits], variances[:, traits])
        influence = np.einsum("qp,spt->sqt", weights, solution.influence[:, :width])
        covariance = np.tensordot(
            weights, np.einsum("rp,apt->art", weights, solution.covariance[:width, :width]), 1
        )
        # How the log variance (for several rows, its mean) grows with each component.
        precision, by_effect = inverse(covariance), (model.by_effect(k, influence) for k in range(n_terms))
        slopes = np.array(
            [np.einsum("qrt,qrt->t", product(z.swapaxes(0, 1), z), precision) for z in by_effect]
        )
        squares, traces, information = solution.reml_moments()
        information += 1e-9 * np.eye(n_terms)[..., None] * np.einsum("kkt->t", information)
        response = np.einsum("klt,lt->kt", inverse(information), slopes / len(weights))
        df = 1 / (response * slopes / len(weights)).sum(axis=0)
        # One more step of scoring, free of the bound at zero: a variance that cannot fall short is no χ².
        covariance *= np.maximum(1 + (response * (squares - traces)).sum(axis=0), _LEAST_SHARE)
        return [weights @ solution.coefficients[:width], covariance, np.clip(df, 1, len(values) - width)]

    return TraitEffects(*model.over_genes(solve, values.shape[1]))
