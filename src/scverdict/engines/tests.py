"""The original tests. Each gets the model as a numeric matrix, with the tested terms last."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de.blocked_voom import correlation_note
from scverdict.de.effects import difference_scale, seurat_effect
from scverdict.de.estimates import Estimates, t_interval
from scverdict.de.moderated_t import residual_df
from scverdict.de.questions import change_of_terms, joint_estimates
from scverdict.engines.session import call, require_packages
from scverdict.recipes import Recipe
from scverdict.stats.normalise import LOG2
from scverdict.stats.tails import log10_f_p

#: Smaller p-values lose digits and then become 0, so they are taken from the statistic instead.
_SMALLEST_P = 1e-300


@dataclass(frozen=True)
class _Refitted:
    """R fits the model anew for each question, with terms whose last ones are the question."""

    observations: Observations
    recipe: Recipe
    #: Of the observations, the recipe, the number of tested terms and the least log2 fold change.
    original: Callable[[Observations, Recipe, int, float], Estimates]

    def test(self, weights: Floats, min_log2fc: float = 0.0) -> Estimates:
        model = self.observations.model
        columns = model.columns @ change_of_terms(weights, model.columns.shape[1])
        asked = replace(self.observations, model=replace(model, columns=columns))
        if len(weights) == 1:
            return self.original(asked, self.recipe, 1, min_log2fc)
        last = self.original(asked, replace(self.recipe, deseq2_shrinks_effect=False), len(weights), 0.0)
        joint = joint_estimates(last.log10_pvalue, last.effect_scale, min_log2fc)
        return replace(joint, status=last.status, qvalue=last.qvalue, notes=last.notes + joint.notes)


def deseq2(observations: Observations, recipe: Recipe, n_tested: int = 1, lfc: float = 0.0) -> Estimates:
    if recipe.deseq2_shrinks_effect:
        require_packages("apeglm")
    counts = observations.counts.toarray(order="C") + recipe.deseq2_pseudocount
    by_cell = observations.unit == "cells" and recipe.deseq2_size_factors == "poscounts"
    poscounts = by_cell or observations.weights is not None
    notes = []
    if not poscounts and not counts.all(axis=0).any():
        poscounts = True
        notes.append("Every gene has a zero, so DESeq2 took its size factors from the positive counts.")
    fit = _fit(
        "deseq2",
        observations,
        counts=counts,
        weights=observations.weights,
        poscounts=poscounts,
        shrink=recipe.deseq2_shrinks_effect,
        n_tested=n_tested,
        lfc=lfc,
    )
    if fit["local_trend"]:
        notes.append("DESeq2's parametric dispersion trend did not fit, so it took a local one.")
    estimates = _estimates(fit, observations)
    assert estimates.standard_error is not None
    df = np.inf if recipe.deseq2_shrinks_effect else fit["df2"]
    return replace(
        estimates,
        interval=t_interval(estimates.effect, estimates.standard_error, df),
        qvalue=fit["qvalue"] if recipe.deseq2_adjusts_itself else None,
        notes=tuple(notes),
    )


def edger(observations: Observations, recipe: Recipe, n_tested: int = 1, lfc: float = 0.0) -> Estimates:
    fit = _fit(
        "edger", observations, counts=observations.counts, robust=recipe.robust, n_tested=n_tested, lfc=lfc
    )
    return _estimates(fit, observations)


def edger4(observations: Observations, recipe: Recipe, n_tested: int = 1, lfc: float = 0.0) -> Estimates:
    fit = _fit("edger4", observations, counts=observations.counts, n_tested=n_tested, lfc=lfc)
    return _estimates(fit, observations)


def edger_weighted(observations: Observations, recipe: Recipe) -> Estimates:
    given = {"counts": observations.counts, "weights": observations.weights, "robust": recipe.robust}
    return _estimates(_fit("edger_weighted", observations, **given), observations)


def limma_voom(observations: Observations, recipe: Recipe, n_tested: int = 1, lfc: float = 0.0) -> Estimates:
    given = {"counts": observations.counts, "block": observations.repeated}
    fit = _fit("limma_voom", observations, **given, n_tested=n_tested, lfc=lfc)
    notes = (correlation_note(fit["correlation"][0]),) if observations.repeated is not None else ()
    return replace(_moderated_t(fit, difference_scale(observations, log2=True)), notes=notes)


def limma_trend(observations: Observations, recipe: Recipe, n_tested: int = 1, lfc: float = 0.0) -> Estimates:
    fit = _fit(
        "limma_trend",
        observations,
        values=observations.values,
        robust=recipe.robust,
        n_tested=n_tested,
        lfc=lfc,
    )
    log2 = observations.scale is not None and observations.scale.unit == LOG2
    return _moderated_t(fit, difference_scale(observations, log2))


fit_deseq2 = partial(_Refitted, original=deseq2)
fit_edger = partial(_Refitted, original=edger)
fit_edger4 = partial(_Refitted, original=edger4)
fit_limma_voom = partial(_Refitted, original=limma_voom)
fit_limma_trend = partial(_Refitted, original=limma_trend)


def mast(observations: Observations, recipe: Recipe) -> Estimates:
    """The effect is the one that Seurat reports with MAST's p-value."""
    model = observations.model
    if recipe.mast_detection_rate:
        model = model.with_varying(observations.detection_rate)
    values = observations.counts if recipe.mast_on_counts else observations.values
    fit = _fit("mast", replace(observations, model=model), values=values)
    return Estimates(*seurat_effect(observations), _log10_pvalue(fit))


def desingle(observations: Observations, recipe: Recipe) -> Estimates:
    return _two_groups("desingle", observations)


def linnorm(observations: Observations, recipe: Recipe) -> Estimates:
    return _two_groups("linnorm", observations)


def monocle(observations: Observations, recipe: Recipe) -> Estimates:
    return _two_groups("monocle", observations, normalise=recipe.monocle_normalises)


def _fit(function: str, observations: Observations, **arguments: Any) -> dict[str, Floats]:
    residual_df(observations.model)  # skips where there are none
    return call(function, observations.seed, design=observations.model.matrix(), **arguments)


def _two_groups(function: str, observations: Observations, **arguments: Any) -> Estimates:
    fit = call(function, observations.seed, counts=observations.counts, group=observations.group, **arguments)
    return _estimates(fit, observations)


def _log10_pvalue(fit: dict[str, Floats]) -> Floats:
    pvalue = fit["pvalue"]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(pvalue < _SMALLEST_P, log10_f_p(fit["f"], fit["df1"], fit["df2"]), np.log10(pvalue))


def _estimates(fit: dict[str, Floats], observations: Observations) -> Estimates:
    """For a test whose effect is a log2 fold change."""
    empty = np.diff(observations.counts.indptr) == 0
    reasons = {"no counts": empty, "outlier by Cook's distance": fit.get("outlier", 0) == 1}
    return Estimates(
        effect=np.where(empty, np.nan, fit["effect"]),
        effect_scale="log2fc",
        log10_pvalue=np.where(empty, np.nan, _log10_pvalue(fit)),
        standard_error=np.where(empty, np.nan, fit["standard_error"]) if "standard_error" in fit else None,
        status=np.select(list(reasons.values()), list(reasons), "fit failed"),
    )


def _moderated_t(fit: dict[str, Floats], effect_scale: str) -> Estimates:
    effect, standard_error = fit["effect"], fit["standard_error"]
    return Estimates(
        effect=effect,
        effect_scale=effect_scale,
        log10_pvalue=_log10_pvalue(fit),
        standard_error=standard_error,
        status="no residual variance",
        interval=t_interval(effect, standard_error, fit["df2"]),
    )
