"""The fitted model of one cell type, and the questions that it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Design, Hypothesis
from scverdict.mixed.blocks import inverse, product
from scverdict.mixed.gls import LinearMixedModel, Solution
from scverdict.mixed.sampling import Sampling


@dataclass(frozen=True)
class Effect:
    """One hypothesis in one cell type, on the natural log scale. Its zero is not yet settled."""

    gene_rows: Ints
    #: The hypothesis's rows × genes.
    estimate: Floats
    #: Rows × rows × genes: at the estimate, and for a test of zero.
    covariance: Floats
    null_covariance: Floats
    df: Floats
    #: The first row's variance as the gene's abundance alone predicts it, whatever its counts in each sample.
    typical_variance: Floats
    donors: np.ndarray
    #: Donors × genes: each donor's part of the first row's error, as its residuals show it.
    contributions: Floats
    #: Per row: the estimate of a gene whose counts per cell stay the same. NaN without cell numbers.
    per_cell_zero: Floats


@dataclass(frozen=True)
class Fit:
    """Arrays are on the natural log scale, and their last axis is the genes."""

    design: Design
    #: The rows of the study's genes that were fitted.
    gene_rows: Ints
    #: The design, with each sample's and donor's scale in its random terms.
    model: LinearMixedModel
    noise: Sampling
    #: Per sample: what its levels leave out of its log sums, and its counts in all genes.
    offset: Floats
    total: Floats
    #: Samples × genes: the log sum at the average library size, and its variance from sampling.
    levels: Floats
    sampling_variance: Floats
    #: Components × genes, and components × components × genes; None where cells are the only noise.
    variances: Floats
    precision: Floats | None
    #: A sample's variance, from the gene's abundance alone.
    typical_variance: Floats

    @property
    def components(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.model.terms)

    @cached_property
    def coefficients(self) -> Floats:
        return self.gls(self.design.matrix)[0]

    def residuals(self) -> Floats:
        """Samples × genes: the levels less the fixed effects."""
        return self.levels - self.design.matrix @ self.coefficients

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

    def contributions(self, hypothesis: Hypothesis) -> Floats:
        """Donors × genes: to first order, how much higher the effect is with each donor than without."""
        return self.estimate([hypothesis])[0].contributions

    def estimate(self, hypotheses: Sequence[Hypothesis]) -> list[Effect]:
        def solve(genes: slice) -> list[Floats]:
            solution = self.solution(genes)
            return [part for one in hypotheses for part in self._estimate(solution, one.weights, genes)]

        parts = self.model.over_genes(solve, len(self.gene_rows)) if hypotheses else []
        first = np.unique(self.design.donor, return_index=True)[1]
        donors = self.design.samples["donor"].to_numpy()[first]
        per_cell = np.log(self.noise.cells) - self.offset
        depth = np.linalg.lstsq(self.design.matrix, per_cell)[0] * (
            1 if self.noise.cells.max() > 1 else np.nan
        )
        effects = []
        for index, hypothesis in enumerate(hypotheses):
            estimate, covariance, at_null, df, contributions = parts[5 * index : 5 * index + 5]
            typical = self.typical_variance * np.median(at_null[0, 0] / self.typical_variance)
            effects.append(
                Effect(
                    self.gene_rows,
                    estimate,
                    covariance,
                    at_null,
                    df,
                    typical,
                    donors,
                    contributions,
                    hypothesis.weights @ depth,
                )
            )
        return effects

    def _estimate(self, solution: Solution, weights: Floats, genes: slice) -> list[Floats]:
        model, used = self.model, np.flatnonzero(weights.any(axis=0))
        weights = weights[:, used]
        estimate = weights @ solution.coefficients[used]
        influence = np.einsum("qp,spg->sqg", weights, solution.influence[:, used])
        with_coefficients = np.einsum("qp,apg->aqg", weights, solution.covariance[:, used])
        covariance = np.tensordot(weights, with_coefficients[used], 1)
        precision = inverse(covariance)

        # Wald's test takes the sampling variance at the estimate, and so loses its power as one side nears
        # zero. Taken a third of the way to the null, it gives the likelihood ratio test to third order.
        explained = np.einsum("aqg,qg->ag", with_coefficients, np.einsum("qrg,rg->qg", precision, estimate))
        fitted = solution.fitted + self.offset[:, None]
        at_estimate, moved = (
            self.noise.variance(np.exp(np.clip(level, -30, 50)), genes)
            for level in (fitted, fitted - model.columns @ explained / 3)
        )
        change = self.sampling_variance[:, genes] * (moved / at_estimate - 1)
        at_null = covariance + product(influence.swapaxes(0, 1), influence * change[:, None])

        # Satterthwaite's df, from how the log variance (for several rows, its mean) follows the components.
        if self.precision is None:
            df = np.full(estimate.shape[1], self.noise.df)
        else:
            by_effect = (model.by_effect(k, influence) for k in range(len(model.terms)))
            slopes = np.array(
                [np.einsum("qrg,qrg->g", product(z.swapaxes(0, 1), z), precision) for z in by_effect]
            )
            spread = np.einsum("kg,klg,lg->g", slopes, inverse(self.precision[..., genes]), slopes)
            df = 2 * len(weights) ** 2 / np.maximum(spread, 1e-9)
        errors = influence[:, 0] * (solution.levels - solution.fitted)
        contributions = np.zeros((model.donor.max() + 1, errors.shape[1]), np.float32)
        for row, donor in enumerate(model.donor):
            contributions[donor] += errors[row]
        return [estimate, covariance, at_null, df, contributions]
