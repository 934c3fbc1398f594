"""A gene's variance components as the mean squares of an analysis of variance, in any design.

REML's information is factored so that each term has one mean square that is uncorrelated with the others. Its
expectation is the term's variance plus a floor, which is what sampling and the finer terms contribute. In a
balanced design these are the classical strata, each a scaled χ².
"""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats

_SWEEPS = 12
#: Keeps a term that the others span from having no information at all.
_RIDGE = 1e-9


@dataclass(frozen=True)
class Strata:
    """Terms × genes, at the `variances` of one solution."""

    variances: Floats
    observed: Floats
    expected: Floats
    df: Floats
    #: Terms × terms × genes, unit lower triangular: how each expectation grows with each variance.
    loadings: Floats

    @classmethod
    def of(cls, variances: Floats, squares: Floats, traces: Floats, information: Floats) -> "Strata":
        """From `Solution.reml_moments`, by eliminating the coarsest term first."""
        n_terms = len(squares)
        information, sides = information.copy(), np.stack([squares, traces], axis=1)
        pivots, loadings = _RIDGE * np.einsum("kkg->kg", information), np.zeros_like(information)
        for k in reversed(range(n_terms)):
            pivots[k] = np.maximum(information[k, k], pivots[k]) + 1e-200
            loadings[k, :k], loadings[k, k] = information[k, :k] / pivots[k], 1
            information[:k, :k] -= loadings[k, :k, None] * information[k, :k]
            sides[:k] -= loadings[k, :k, None] * sides[k]
        observed, expected = np.moveaxis(sides / pivots[:, None], 1, 0)
        expected = np.maximum(expected, np.maximum(variances, 1e-12))
        return cls(variances, observed, expected, expected**2 * pivots, loadings)

    @property
    def floor(self) -> Floats:
        return self.expected - self.variances

    def take(self, genes: np.ndarray | slice) -> "Strata":
        return Strata(*(values[..., genes] for values in vars(self).values()))

    def step(self, typical: Floats, prior_df: Floats) -> Floats:
        """The variances after one step of Fisher scoring.

        Each mean square is pooled with `prior_df` imagined degrees of freedom at its floor plus the `typical`
        variance. With none, the steps converge to the REML estimates.
        """
        df, change = self.df + prior_df, np.zeros_like(self.variances)
        wanted = np.empty_like(change)
        for k in range(len(df)):
            floor = self.floor[k] + np.einsum("jg,jg->g", self.loadings[k, :k], change[:k])
            pooled = (self.df[k] * self.observed[k] + prior_df[k] * (floor + typical[k])) / df[k]
            change[k] = np.maximum(pooled - floor, 0) - self.variances[k]
            wanted[k] = pooled - self.expected[k]
        weight = df / (2 * self.expected**2)
        precision = np.einsum("kig,kg,kjg->ijg", self.loadings, weight, self.loadings)
        # Where a variance stops at 0, its stratum is pooled with the others.
        pull = np.einsum("kig,kg->ig", self.loadings, weight * wanted)
        for k in list(range(len(df))) * _SWEEPS * (len(df) > 1):
            move = (pull[k] - np.einsum("jg,jg->g", precision[k], change)) / precision[k, k]
            change[k] = np.maximum(change[k] + move, -self.variances[k])
        return self.variances + change
