"""DESeq2's tests (Love et al. 2014); with observation weights, as Van den Berge et al. 2018 run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.core.sums import detected_by_group
from scverdict.de.deseq2 import apeglm
from scverdict.de.deseq2.coefficients import FLOOR
from scverdict.de.deseq2.filtering import filtered_qvalues
from scverdict.de.deseq2.gene_models import GeneModels, fit_genes
from scverdict.de.deseq2.outliers import Outliers, find_outliers
from scverdict.de.deseq2.size_factors import has_gene_without_zeros, size_factors
from scverdict.de.estimates import Estimates, t_interval
from scverdict.de.questions import change_of_terms, joint_estimates, last_column
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.nb.pseudo_cells import NARROW
from scverdict.stats.nb.regression import Regression
from scverdict.stats.nb.strata import Strata
from scverdict.stats.tails import log10_chi2_p, log10_t_p

#: Weights take care of excess zeros, so the means may go much lower.
_WEIGHTED_FLOOR = 1e-6
_REASONS = ("no counts", "outlier by Cook's distance", "too little weight")


def _offset(observations: Observations, recipe: Recipe) -> tuple[Floats, str]:
    """The log size factors, and a note if they are not of the kind that the recipe names."""
    counts, pseudocount = observations.counts, recipe.deseq2_pseudocount
    on_cells = observations.unit == "cells" and recipe.deseq2_size_factors == "poscounts"
    tolerate_zeros, note = on_cells or observations.weights is not None, ""
    if not (tolerate_zeros or pseudocount or has_gene_without_zeros(counts)):
        tolerate_zeros = True
        note = "Every gene has a zero, so DESeq2's size factors come from the counts above zero (poscounts)."
    return np.log(size_factors(counts, pseudocount, tolerate_zeros)), note


def _floor(observations: Observations, recipe: Recipe) -> Floats:
    floor = np.full(observations.counts.shape[1], FLOOR if observations.weights is None else _WEIGHTED_FLOOR)
    if observations.weights is not None and observations.group is not None and not recipe.deseq2_pseudocount:
        # A group of zeros would sink to the low floor, for a log2 fold change of 20 and a p-value near 1.
        floor[detected_by_group(observations.counts, observations.group, 2).min(axis=0) == 0] = FLOOR
    return floor


@dataclass(frozen=True)
class Deseq2Fit:
    recipe: Recipe
    models: GeneModels
    outliers: Outliers
    #: Of the genes whose outliers were replaced.
    refitted: GeneModels | None
    notes: tuple[str, ...]

    def _of_genes(self, ask: Callable[[GeneModels], Floats]) -> Floats:
        answer = ask(self.models).copy()
        if self.refitted:
            answer[..., self.outliers.replaced] = ask(self.refitted)
        return answer

    def test(self, weights: Floats, min_log2fc: float = 0.0) -> Estimates:
        """Wald's test of one effect, and the likelihood ratio test of several."""
        regression, untestable = self.models.regression, self.outliers.untestable
        change = change_of_terms(weights, regression.strata.columns.shape[1])
        strata = replace(regression.strata, columns=regression.strata.columns @ change)
        empty = np.diff(regression.counts.indptr) == 0
        mean = self._of_genes(lambda models: models.moments.mean)
        df = np.full(regression.n_genes, np.inf)
        if regression.weights is not None:
            df = regression.total_weight - strata.n_terms
            # DESeq2 refits with the normal distribution, even under weights.
            df[self.outliers.replaced] = np.inf
        weightless = df <= 0
        df[weightless] = np.nan

        if len(weights) > 1:
            reduced = strata.without_tested(len(weights))
            ratio = self._of_genes(lambda models: models.likelihood_ratio(reduced))
            estimates = joint_estimates(log10_chi2_p(ratio, len(weights)), "log2fc", min_log2fc)
        else:
            effect, variance = self._of_genes(lambda models: models.contrast(strata, change))
            # Replacing a gene's only counts leaves nothing to differ.
            wald = np.where(
                empty | (variance == 0), np.nan, [np.where(mean > 0, effect, 0), np.sqrt(variance)]
            )
            estimates = self._wald(strata, wald[0], wald[1], df, min_log2fc)
        log10_pvalue = np.where(empty | untestable | weightless, np.nan, estimates.log10_pvalue)
        return replace(
            estimates,
            log10_pvalue=log10_pvalue,
            status=np.select([empty, untestable, weightless], _REASONS, "fit failed"),
            qvalue=filtered_qvalues(log10_pvalue, mean) if self.recipe.deseq2_adjusts_itself else None,
            notes=self.notes + estimates.notes,
        )

    def _wald(
        self, strata: Strata, effect: Floats, error: Floats, df: Floats, min_log2fc: float
    ) -> Estimates:
        """Against a threshold, twice the tail beyond it, as in the paper."""
        log10_pvalue = log10_t_p(np.maximum(np.abs(effect) - min_log2fc * np.log(2), 0) / error, df)
        if self.recipe.deseq2_shrinks_effect:
            dispersion = self._of_genes(lambda models: models.dispersions.final)
            shrunk = apeglm.shrink(self.models.regression, strata, dispersion, effect, error)
            (effect, error), df = np.where(np.isnan(effect), np.nan, shrunk), np.array(np.inf)
        effect, error = effect / np.log(2), error / np.log(2)
        return Estimates(effect, "log2fc", log10_pvalue, error, interval=t_interval(effect, error, df))


def fit(observations: Observations, recipe: Recipe) -> Deseq2Fit:
    strata, weights = Strata.of(observations.model), observations.weights
    if strata.residual_df < 1:
        raise Skip("the design leaves no degrees of freedom to estimate the dispersion")
    offset, note = _offset(observations, recipe)
    regression = Regression(observations.counts, offset, strata, weights, recipe.deseq2_pseudocount, NARROW)
    models = fit_genes(regression, _floor(observations, recipe))
    prior, outliers, refitted = models.dispersions.prior, find_outliers(models), None
    if len(again := outliers.replaced):
        # DESeq2 refits with its default floor, even under weights.
        their_weights = None if weights is None else weights[:, again]
        cleaned = Regression(outliers.counts, offset, strata, their_weights, panels=NARROW)
        refitted = fit_genes(cleaned, np.full(len(again), FLOOR), prior)
    return Deseq2Fit(recipe, models, outliers, refitted, tuple(filter(None, (note, prior.note))))


def test(observations: Observations, recipe: Recipe) -> Estimates:
    return fit(observations, recipe).test(last_column(observations.model))
