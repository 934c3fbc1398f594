"""What all genes together say about the samples: which of them vary more, and whether genes move together."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.model import Model
from scverdict.de.mixed.levels import Levels
from scverdict.de.mixed.regression import regress, regress_candidates
from scverdict.de.mixed.tau_prior import TauGrid

#: The most precise genes are enough.
_GENES = 500
#: About two standard errors of the squared anisotropy of that many independent genes.
_CHANCE = 0.015
_PRIOR_SD = 1.5
_MOST_INDEPENDENT_GENES = 100
_FEW_GENES = 50
_ROUNDS = 8


@dataclass(frozen=True)
class SampleScales:
    #: Per sample: its variance beside the others', as a multiple of a gene's τ.
    scale: Floats
    #: The coefficient of variation of the residuals' eigenvalues, beyond chance: 0 for independent genes.
    anisotropy: float


def sample_scales(design: FixedDesign, model: Model, levels: Levels) -> SampleScales:
    """Penalised Fisher scoring of the restricted likelihood, summed over genes.

    A condition that varies more, or one outlying donor, gets a larger scale and so less weight. No sample
    gets less than the median of its condition: among few samples, one lies near their mean by chance.
    """
    typical = levels.sampling_variance.mean(axis=0)
    genes = np.argsort(typical, kind="stable")[:_GENES]
    response, sampling = (
        values.take(genes, axis=1) for values in (levels.response, levels.sampling_variance)
    )
    typical, condition = typical[genes], _conditions(design)
    grid = TauGrid.of(sampling, step=0.9, component_df=6)
    # In a small panel, a gene's own residuals would choose its weights.
    trust = len(genes) / (len(genes) + _FEW_GENES)
    log_scale = np.zeros(len(response))
    for _ in range(_ROUNDS):
        scale = np.exp(log_scale)
        likelihood = regress_candidates(model, response, sampling, np.outer(grid.tau, scale)).likelihood()
        joint = likelihood * grid.overall_prior(likelihood)[:, None]
        # The score is linear in the precision, so the harmonic mean stands for the posterior.
        tau = joint.sum(axis=0) / (joint / (grid.tau[:, None] + typical)).sum(axis=0) - typical
        between = np.outer(scale, np.maximum(tau, 0))
        fit = regress(model, response, sampling + between)
        share, free, residual = between * fit.weight, 1 - fit.leverage, fit.residual * np.sqrt(fit.weight)
        anisotropy = _anisotropy(residual, share.mean(axis=0), model.residual_df)

        # Genes that move together say less than their number suggests.
        independent = min(2 / max(anisotropy**2, 2 / _MOST_INDEPENDENT_GENES) / len(genes), trust)
        score = independent * (share * (residual**2 - free)).sum(axis=1) / 2 - log_scale / _PRIOR_SD**2
        information = independent * (share**2 * free).sum(axis=1) / 2 + 1 / _PRIOR_SD**2
        updated = log_scale + np.clip(score / information, -1.5, 1.5)
        for code in range(condition.max() + 1):
            members = condition == code
            updated[members] = np.maximum(updated[members], np.median(updated[members]))
        updated -= np.median(updated)
        moved, log_scale = np.abs(updated - log_scale).max(), updated
        if moved < 0.05:
            break
    return SampleScales(np.exp(log_scale), anisotropy)


def _conditions(design: FixedDesign) -> Ints:
    """Each sample's condition as a code; all one where the condition is a number that few samples share."""
    terms = np.column_stack([design.structure, design.tested])
    _, codes, members = np.unique(terms, axis=0, return_inverse=True, return_counts=True)
    return codes if design.side is not None or members.min() > 1 else np.zeros_like(codes)


def _anisotropy(residual: Floats, share: Floats, df: int) -> float:
    """Each gene counts by the share of its variance that lies between samples, and hardly by its size."""
    length = np.einsum("sg,sg->g", residual, residual)
    weight = share / (length + df / 4)
    covariance, mass = (residual * weight) @ residual.T, weight * length
    # Each gene's product with itself is all that independent genes would give, so it's left out.
    pairs = mass.sum() ** 2 - mass @ mass
    if pairs <= 1e-12:
        return 0.0
    return float(np.sqrt(max(df * (np.sum(covariance**2) - mass @ mass) / pairs - 1 - _CHANCE, 0)))
