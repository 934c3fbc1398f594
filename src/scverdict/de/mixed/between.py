"""The variance between samples: τ for each gene, times a scale for each sample."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.de.mixed.levels import Levels
from scverdict.de.mixed.mixture import mixture_weights
from scverdict.de.mixed.regression import Candidates, regress, regress_candidates
from scverdict.study.design import NEITHER, Design
from scverdict.study.model import Model

_LOG_TAU_RANGE = (2 * np.log(0.01), 2 * np.log(5.0))
#: The prior's components are scaled inverse χ² with these degrees of freedom, so it never has a light tail.
_COMPONENT_DF = 10.0
#: In imagined genes: the pull of the overall prior towards a flat one, and of a stratum's towards the overall.
_FLAT_GENES, _OVERALL_GENES = 3.0, 10.0
_GENES_PER_STRATUM = 300
#: In one gene, either side may vary this many times more than its samples' scales say.
_SIDE_RATIO = 6.0
_SIDE_GENES = np.array([2.0, 6.0, 2.0])
#: Sample scales come from the most precise genes. Genes move together, so they count as fewer.
_SCALE_GENES, _INDEPENDENT_GENES = 500, 100
_SCALE_PRIOR_SD = 1.5
_SCALE_ROUNDS = 8


@dataclass(frozen=True)
class Posterior:
    """Candidate variances between samples, the fit under each, and how likely each is for each gene."""

    #: Candidates × samples. The first candidate is all zero.
    between: Floats
    fits: Candidates
    #: Candidates × genes.
    probability: Floats


def no_variance(model: Model, levels: Levels) -> Posterior:
    """The posterior where cells are the replicates."""
    between = np.zeros((1, len(levels.response)))
    fits = regress_candidates(model, levels.response, levels.sampling_variance, between)
    return Posterior(between, fits, np.ones_like(fits.effect))


def learn_variance(design: Design, model: Model, levels: Levels, strata: Ints) -> Posterior:
    """Each gene's posterior under its restricted likelihood and a prior learned in its stratum of genes."""
    # The grid must resolve the likelihood, which narrows with the degrees of freedom.
    tau, components = _grid(float(np.clip(2.2 / np.sqrt(model.residual_df), 0.25, 0.7)))
    scales = sample_scales(model, levels, _conditions(design))[None]
    if design.kind == "nested" and design.side is not None:
        lean = np.where(design.side == NEITHER, 0.0, design.side - 0.5)
        scales = scales * _SIDE_RATIO ** np.outer([-1, 0, 1], lean)
    between = (scales[:, None, :] * tau[:, None]).reshape(-1, scales.shape[1])
    fits = regress_candidates(model, levels.response, levels.sampling_variance, between)
    likelihood = _relative(fits.log_likelihood).reshape(len(scales), len(tau), -1)

    by_component = components @ likelihood
    side_prior = np.ones(1)
    if len(scales) > 1:
        side_prior = _SIDE_GENES / _SIDE_GENES.sum()
        overall = _overall_prior(np.tensordot(side_prior, by_component, 1))
        side_prior = mixture_weights(overall @ by_component, _SIDE_GENES)
    by_component = np.tensordot(side_prior, by_component, 1)
    overall = _overall_prior(by_component)
    priors = [overall]
    if strata.any():
        members = (strata == stratum for stratum in range(strata.max() + 1))
        priors = [mixture_weights(by_component[:, genes], _OVERALL_GENES * overall) for genes in members]

    likelihood *= (np.array(priors) @ components).T[:, strata]
    likelihood *= side_prior[:, None, None]
    joint = likelihood.reshape(len(between), -1)
    return Posterior(between, fits, joint / joint.sum(axis=0))


def gene_strata(abundance: Floats, dispersion: Floats) -> Ints:
    """Groups of genes that share a prior: by abundance, and within that by dispersion between cells."""
    wanted = len(abundance) // _GENES_PER_STRATUM
    n_inner = int(np.clip(wanted // 2, 1, 3))
    outer = _quantile_bins(abundance, int(np.clip(wanted // n_inner, 1, 5)))
    strata = outer * n_inner
    for code in np.unique(outer):
        strata[outer == code] += _quantile_bins(dispersion[outer == code], n_inner)
    return np.unique(strata, return_inverse=True)[1]


def sample_scales(model: Model, levels: Levels, condition: Ints) -> Floats:
    """How much each sample varies beside the others, by penalised Fisher scoring across genes.

    A condition that varies more, or one outlying donor, gets a larger scale and so less weight. No sample
    gets less than the median of its condition: among few samples, one lies near their mean by chance.
    """
    typical = levels.sampling_variance.mean(axis=0)
    genes = np.argsort(typical, kind="stable")[:_SCALE_GENES]
    response, sampling = (
        values.take(genes, axis=1) for values in (levels.response, levels.sampling_variance)
    )
    typical = typical[genes]
    worth = min(1.0, _INDEPENDENT_GENES / len(genes)) / 2
    tau, components = _grid(0.7)
    log_scale = np.zeros(len(response))
    for _ in range(_SCALE_ROUNDS):
        scale = np.exp(log_scale)
        likelihood = _relative(
            regress_candidates(model, response, sampling, np.outer(tau, scale)).log_likelihood
        )
        joint = likelihood * (_overall_prior(components @ likelihood) @ components)[:, None]
        # The score is linear in the precision, so the harmonic mean stands for the posterior.
        gene_tau = joint.sum(axis=0) / (joint / (tau[:, None] + typical)).sum(axis=0) - typical
        between = np.outer(scale, gene_tau)
        fit = regress(model, response, sampling + between)
        share, free = between * fit.weight, 1 - fit.leverage
        score = worth * (share * (fit.weight * fit.residual**2 - free)).sum(axis=1)
        information = worth * (share**2 * free).sum(axis=1)
        step = (score - log_scale / _SCALE_PRIOR_SD**2) / (information + 1 / _SCALE_PRIOR_SD**2)
        updated = log_scale + np.clip(step, -1.5, 1.5)
        for code in range(condition.max() + 1):
            members = condition == code
            updated[members] = np.maximum(updated[members], np.median(updated[members]))
        updated -= np.median(updated)
        moved, log_scale = np.abs(updated - log_scale).max(), updated
        if moved < 0.05:
            break
    return np.exp(log_scale)


def _conditions(design: Design) -> Ints:
    """Each sample's condition as a code; all one where the condition is a number that few samples share."""
    terms = np.column_stack([design.structure, design.tested])
    _, codes, members = np.unique(terms, axis=0, return_inverse=True, return_counts=True)
    return codes if design.side is not None or members.min() > 1 else np.zeros_like(codes)


def _grid(step: float) -> tuple[Floats, Floats]:
    """Values of τ from 0 up, and the prior's components on them (components × values)."""
    low, high = _LOG_TAU_RANGE
    log_tau = np.arange(low, high + step, step)
    distance = log_tau - np.arange(low, high, 0.8)[:, None]
    bumps = np.exp(-_COMPONENT_DF / 2 * (distance + np.exp(-distance) - 1))
    components = np.zeros((len(bumps) + 1, len(log_tau) + 1))
    components[0, 0] = 1
    components[1:, 1:] = bumps / bumps.sum(axis=1, keepdims=True)
    return np.append(0.0, np.exp(log_tau)), components


def _overall_prior(by_component: Floats) -> Floats:
    return mixture_weights(by_component, np.full(len(by_component), _FLAT_GENES / len(by_component)))


def _relative(log_likelihood: Floats) -> Floats:
    return np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=0), -700))


def _quantile_bins(values: Floats, n_bins: int) -> Ints:
    return np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)
