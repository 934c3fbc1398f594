"""Genes whose expression predicts survival: a Cox model per cohort, combined by wFisher (Nguyen 2023)."""

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats
from scverdict.catalog import steps
from scverdict.combine.batch_fits import BatchFits
from scverdict.core.span import Span
from scverdict.errors import InputError
from scverdict.stats.fdr import benjamini_hochberg
from scverdict.stats.tails import log10_normal_p
from scverdict.study.columns import as_numbers

COVARIATES = ("age", "sex", "stage")
_LABELS = ("cohort", "patient", "sample", "time", "event")
_GENES_AT_ONCE = 256
_NEWTON_STEPS = 25


def _fit_cox(terms: Floats, event: Flags, at_risk: Floats) -> tuple[Floats, Floats]:
    """The first coefficient and its standard error for genes × patients × terms, by Newton's method."""
    coefficients = np.zeros((len(terms), terms.shape[2], 1))
    for _ in range(_NEWTON_STEPS):
        hazard = np.exp(np.clip(terms @ coefficients, -200, 200))
        total = at_risk @ hazard
        means = at_risk @ (hazard * terms) / total
        weighted = hazard * (at_risk.T @ (1 / total)) * terms
        gradient = terms[:, event].sum(axis=1) - means.sum(axis=1)
        information = weighted.mT @ terms - means.mT @ means
        # The ridge keeps a stage in which nobody dies, whose coefficient has no bound, from stopping the fit.
        covariance = np.linalg.inv(information + 1e-9 * np.eye(terms.shape[2]))
        step = covariance @ gradient[:, :, None]
        coefficients += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        if np.abs(step[:, 0]).max() < 1e-8:
            break
    converged = np.abs(step[:, 0, 0]) < 1e-4
    return np.where(converged, coefficients[:, 0, 0], np.nan), np.sqrt(np.abs(covariance[:, 0, 0]))


def cox(time: Floats, event: Flags, expression: Floats, covariates: Floats) -> tuple[Floats, Floats]:
    """Per gene, the log hazard ratio of one standard deviation and its standard error, with Efron's ties.

    `expression` is patients × genes. A gene that is constant or has a missing value gets NaN.
    """
    deaths = time[event]
    tied = np.equal.outer(deaths, deaths)
    gone = np.tril(tied, -1).sum(axis=1) / tied.sum(axis=1)
    at_risk = np.less_equal.outer(deaths, time) - gone[:, None] * (np.equal.outer(deaths, time) & event)
    covariates = covariates[:, Span(covariates).adds]
    covariates = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    fits = np.full((2, expression.shape[1]), np.nan)
    usable = np.flatnonzero(np.ptp(expression, axis=0) > 0)
    for start in range(0, len(usable), _GENES_AT_ONCE):
        genes = usable[start : start + _GENES_AT_ONCE]
        values = expression[:, genes]
        scores = ((values - values.mean(axis=0)) / values.std(axis=0, ddof=1)).T
        terms = np.dstack([scores, np.broadcast_to(covariates, (len(genes), *covariates.shape))])
        fits[:, genes] = _fit_cox(terms, event, at_risk)
    return fits[0], fits[1]


def _coded(patients: pd.DataFrame) -> Floats:
    columns: list[Floats] = [np.empty((len(patients), 0))]
    for name in patients.columns.intersection(COVARIATES):
        numbers = as_numbers(patients[name])
        columns.append(
            pd.get_dummies(patients[name]).to_numpy(float) if numbers is None else numbers[:, None]
        )
    return np.hstack(columns)


def prognostic_genes(patients: pd.DataFrame) -> pd.DataFrame:
    """gene, direction (+1 where more means earlier death), log10_pvalue and qvalue.

    `patients` has one row each, with time, event (1 or 0), and optionally cohort, age, sex and stage. Every
    other column of numbers is a gene, which may be empty in the cohorts that did not measure it.
    """
    own = {name: str(name).lower() for name in patients if str(name).lower() in (*_LABELS, *COVARIATES)}
    patients = patients.rename(columns=own)
    time, event = (pd.to_numeric(patients[name], errors="coerce") for name in ("time", "event"))
    if (event.isna() != patients["event"].isna()).any() or not event.dropna().isin([0, 1]).all():
        raise InputError("In the survival table, event must be 1 for a death and 0 for a censored patient.")
    numbers = {name: as_numbers(patients[name]) for name in patients if name not in own.values()}
    expression = pd.DataFrame({name: row for name, row in numbers.items() if row is not None}, patients.index)
    cohorts = patients.get("cohort", pd.Series(0, patients.index))
    fits, sizes = [], []
    for _, cohort in patients[time.notna() & event.notna()].groupby(cohorts):
        cohort = cohort.dropna(axis=1, how="all")
        cohort = cohort.dropna(subset=cohort.columns.intersection(COVARIATES))
        rows, died = cohort.index, event[cohort.index].to_numpy() == 1
        if died.sum() >= 2:
            fits.append(
                cox(time[rows].to_numpy(), died, expression.loc[rows].to_numpy(float), _coded(cohort))
            )
            sizes.append(len(cohort))
    if not fits or expression.empty:
        raise InputError(
            "The survival table needs columns of genes, and a cohort with two deaths at known times."
        )
    effect, standard_error = np.stack(fits, axis=1)
    log10_pvalue = log10_normal_p(effect / standard_error)
    weights = np.isfinite(effect) * np.array(sizes, float)[:, None]
    combined = steps.WFISHER.load()(
        BatchFits(effect, "log hazard ratio", standard_error, log10_pvalue, weights)
    )
    return pd.DataFrame(
        {
            "gene": expression.columns,
            "direction": combined.effect,
            "log10_pvalue": combined.log10_pvalue,
            "qvalue": benjamini_hochberg(10**combined.log10_pvalue),
        }
    )
