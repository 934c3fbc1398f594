"""DESeq2's Wald test (Love et al. 2014); with observation weights, as Van den Berge et al. 2018 run it."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.core.sums import detected_by_group
from scverdict.de.deseq2 import apeglm
from scverdict.de.deseq2.coefficients import FLOOR
from scverdict.de.deseq2.filtering import filtered_qvalues
from scverdict.de.deseq2.gene_models import fit_genes
from scverdict.de.deseq2.outliers import find_outliers
from scverdict.de.deseq2.size_factors import has_gene_without_zeros, size_factors
from scverdict.de.estimates import Estimates, t_interval
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.nb.pseudo_cells import NARROW
from scverdict.stats.nb.regression import Regression
from scverdict.stats.nb.strata import Strata
from scverdict.stats.tails import log10_t_p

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


def test(observations: Observations, recipe: Recipe) -> Estimates:
    strata, weights = Strata.of(observations.model), observations.weights
    if strata.residual_df < 1:
        raise Skip("the design leaves no degrees of freedom to estimate the dispersion")
    offset, note = _offset(observations, recipe)
    regression = Regression(observations.counts, offset, strata, weights, recipe.deseq2_pseudocount, NARROW)
    models = fit_genes(regression, _floor(observations, recipe))
    summary, prior = models.summary(), models.dispersions.prior
    df = np.full(regression.n_genes, np.inf) if weights is None else regression.total_weight - strata.n_terms

    outliers = find_outliers(models)
    if len(again := outliers.replaced):
        # DESeq2 refits with its default floor and the normal distribution, even under weights.
        their_weights = None if weights is None else weights[:, again]
        cleaned = Regression(outliers.counts, offset, strata, their_weights, panels=NARROW)
        summary[:, again] = fit_genes(cleaned, np.full(len(again), FLOOR), prior).summary()
        df[again] = np.inf

    mean, dispersion, effect, variance = summary
    empty = np.diff(observations.counts.indptr) == 0
    failed = empty | (variance == 0)
    # Replacing a gene's only counts leaves nothing to differ.
    effect = np.where(failed, np.nan, np.where(mean > 0, effect, 0))
    error = np.where(failed, np.nan, np.sqrt(variance))
    weightless = df <= 0
    df[weightless] = np.nan
    log10_pvalue = log10_t_p(effect / error, df)
    log10_pvalue[outliers.untestable] = np.nan
    if recipe.deseq2_shrinks_effect:
        effect, error = np.where(failed, np.nan, apeglm.shrink(regression, dispersion, effect, error))
    effect, error = effect / np.log(2), error / np.log(2)
    return Estimates(
        effect=effect,
        effect_scale="log2fc",
        log10_pvalue=log10_pvalue,
        standard_error=error,
        status=np.select([empty, outliers.untestable, weightless], _REASONS, "fit failed"),
        interval=t_interval(effect, error, np.inf if recipe.deseq2_shrinks_effect else df),
        qvalue=filtered_qvalues(log10_pvalue, mean) if recipe.deseq2_adjusts_itself else None,
        notes=tuple(filter(None, (note, prior.note))),
    )
