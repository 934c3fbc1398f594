"""The fitted model of one cell type, and the questions that it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Design, Hypothesis
from scverdict.mixed.blocks import inverse, product
from scverdict.mixed.effect import Effect
from scverdict.mixed.gls import LinearMixedModel, Solution
from scverdict.mixed.moderation import Evidence, moderated
from scverdict.mixed.sampling import Sampling
from scverdict.mixed.strata import Strata


@dataclass(frozen=True)
class Fit:
    """Arrays are on the natural log scale, and their last axis is the genes."""

    design: Design
    #: The rows of the study's genes that were fitted.
    gene_rows: Ints
    #: The design, with each condition's scale in its random terms.
    model: LinearMixedModel
    noise: Sampling
    #: Per sample: what its levels leave out of its log sums, and its counts in all genes.
    offset: Floats
    total: Floats
    #: Samples × genes: the log sum at the average library size, and its variance from sampling.
    levels: Floats
    sampling_variance: Floats
    #: Components × genes: the moderated variances, and those that are typical of such a gene.
    variances: Floats
    typical: Floats
    #: Per component: how alike the genes' variances are, as degrees of freedom.
    prior_df: Floats
    #: The evidence on them; None where cells are the only noise.
    strata: Strata | None
    #: A sample's variance, from the gene's abundance alone.
    typical_variance: Floats

    @cached_property
    def coefficients(self) -> Floats:
        return self.gls(self.design.matrix)[0]

    def gls(self, matrix: Floats, levels: Floats | None = None) -> tuple[Floats, Floats]:
        """Columns × genes: the coefficients of another full-rank `matrix`, and their variances."""
        model, width = replace(self.model, fixed=matrix), matrix.shape[1]

        def solve(genes: slice) -> tuple[Floats, Floats]:
            solution = self.solution(genes, model, levels)
            return solution.coefficients[:width], np.einsum("ppg->pg", solution.covariance)[:width]

        coefficients, variances = model.over_genes(solve, len(self.gene_rows))
        return coefficients, variances

    def solution(
        self, genes: slice | Ints, model: LinearMixedModel | None = None, levels: Floats | None = None
    ) -> Solution:
        """The least squares of some genes, at the fitted variances."""
        values = self.levels if levels is None else levels
        return Solution(
            model or self.model, values[:, genes], self.sampling_variance[:, genes], self.variances[:, genes]
        )

    def estimate(self, hypotheses: Sequence[Hypothesis]) -> list[Effect]:
        def solve(genes: slice) -> list[Floats]:
            solution = self.solution(genes)
            return [part for one in hypotheses for part in self._estimate(solution, one.weights, genes)]

        parts = self.model.over_genes(solve, len(self.gene_rows)) if hypotheses else []
        return [self._effect(one, *parts[4 * k : 4 * k + 4]) for k, one in enumerate(hypotheses)]

    def _estimate(self, solution: Solution, weights: Floats, genes: slice) -> list[Floats]:
        model, used = self.model, np.flatnonzero(weights.any(axis=0))
        weights = weights[:, used]
        estimate = weights @ solution.coefficients[used]
        influence = np.einsum("qp,spg->sqg", weights, solution.influence[:, used])
        with_coefficients = np.einsum("qp,apg->aqg", weights, solution.covariance[:, used])
        precision = inverse(np.tensordot(weights, with_coefficients[used], 1))

        # Wald's test takes the sampling variance at the estimate, and so loses its power as one side nears
        # zero. Taken a third of the way to the null, it gives the likelihood ratio test to third order.
        explained = np.einsum("aqg,qg->ag", with_coefficients, np.einsum("qrg,rg->qg", precision, estimate))
        fitted = solution.fitted + self.offset[:, None]
        at_estimate, moved = (
            self.noise.variance(np.exp(np.clip(level, -30, 50)), genes)
            for level in (fitted, fitted - model.columns @ explained / 3)
        )
        sampling = self.sampling_variance[:, genes] * moved / at_estimate
        covariance = product(influence.swapaxes(0, 1), influence * sampling[:, None])
        by_term = []
        for k in range(len(model.terms)):
            by_effect = model.by_effect(k, influence)
            by_term.append(product(by_effect.swapaxes(0, 1), by_effect))
            covariance += self.variances[k, genes] * by_term[k]
        # How the variance (for several rows, its mean) grows with each component.
        slopes = np.einsum("kqrg,qrg->kg", np.array(by_term), inverse(covariance)) / len(weights)

        errors = self._by_donor @ (influence[:, 0] * (solution.levels - solution.fitted))
        return [estimate, covariance, slopes, errors.astype(np.float32)]

    def _effect(
        self, hypothesis: Hypothesis, estimate: Floats, covariance: Floats, slopes: Floats, errors: Floats
    ) -> Effect:
        lead = hypothesis.weights @ self._least_squares
        if self.strata is None:
            moderation, df = None, np.full(len(self.gene_rows), self.noise.df)
        else:
            moderation = moderated(self._evidence(self.strata, slopes, lead))
            covariance, df = covariance * moderation.scale, moderation.df

        depth = np.log(self.noise.cells) - self.offset + (0 if self.noise.counted else np.nan)
        residuals = depth - self.design.matrix @ (self._least_squares @ depth)
        spread = residuals @ residuals / max(len(depth) - self.design.matrix.shape[1], 1)
        first = np.unique(self.design.donor, return_index=True)[1]
        return Effect(
            gene_rows=self.gene_rows,
            estimate=estimate,
            covariance=covariance,
            df=df,
            moderation=moderation,
            expected_variance=self.typical_variance * np.median(covariance[0, 0] / self.typical_variance),
            donors=self.design.samples["donor"].to_numpy()[first],
            contributions=errors,
            unit=np.abs(lead).sum(axis=1) / 2,
            per_cell=lead @ depth,
            per_cell_variance=spread * (lead**2).sum(axis=1),
        )

    def _evidence(self, strata: Strata, slopes: Floats, lead: Floats) -> Evidence:
        """Satterthwaite's sum of the mean squares that has the effect's variance between samples."""
        weights = slopes.copy()
        for k in reversed(range(len(weights))):
            weights[:k] -= strata.loadings[k, :k] * weights[k]
        expected = weights * strata.expected
        df = np.maximum(strata.df, 1e-9)
        floor = np.maximum(expected.sum(axis=0) - (slopes * strata.variances).sum(axis=0), 1e-9)
        # Donors count by their part of the variance, as far as they are not compared with themselves.
        net, gross = np.square(self._by_donor @ lead.T), np.square(self._by_donor @ np.abs(lead.T))
        # Where donors have slopes of their own, it is those that are compared.
        apart = 1 if self.model.n_within > 2 else net.sum() / gross.sum()
        parts = self._by_donor @ (np.square(lead).sum(axis=0) * self.model.terms[0].matrix.diagonal() ** 2)
        typical = slopes * self.typical
        return Evidence(
            sampling=np.maximum(1 - (slopes * self.variances).sum(axis=0), 1e-9),
            observed=np.maximum((weights * strata.observed).sum(axis=0), 0) - floor,
            floor=floor,
            df=expected.sum(axis=0) ** 2 / (expected**2 / df).sum(axis=0),
            typical=typical.sum(axis=0),
            prior_df=typical.sum() / (typical.sum(axis=1) / self.prior_df).sum(),
            per_donor=apart * (parts @ parts) / parts.sum() ** 2,
        )

    @cached_property
    def _least_squares(self) -> Floats:
        return np.linalg.pinv(self.design.matrix)

    @cached_property
    def _by_donor(self) -> csr_array:
        donor = self.design.donor
        return csr_array((np.ones(len(donor)), (donor, np.arange(len(donor)))))
