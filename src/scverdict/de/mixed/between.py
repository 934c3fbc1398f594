"""The variance between samples: τ for each gene, times a scale for each sample."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.de.mixed.levels import Levels
from scverdict.de.mixed.mixture import mixture_weights
from scverdict.de.mixed.regression import Candidates, regress_candidates
from scverdict.de.mixed.scales import sample_scales
from scverdict.de.mixed.tau_prior import TauGrid
from scverdict.study.design import NEITHER, Design
from scverdict.study.model import Model

#: The prior is no sharper than the samples allow. Its components get this many degrees of freedom for each
#: residual one, over the squared anisotropy, within these bounds.
_SHARPNESS, _COMPONENT_DF = 0.15, (5.0, 30.0)
#: In one gene, either side may vary this many times more than its samples' scales say. The imagined genes
#: keep those two cases in the prior.
_SIDE_RATIO = 6.0
_SIDE_GENES = np.array([2.0, 6.0, 2.0])
#: How far chance can inflate the variance, in logs, per unit of anisotropy at one degree of freedom.
_CAUTION = 5.0
#: The spread of the z-scores of changed genes.
_CHANGED_WIDTH = 4.0


@dataclass(frozen=True)
class Posterior:
    """Candidate variances between samples, the fit under each, and how likely each is for each gene."""

    #: Candidates × samples. The first candidate is all zero.
    between: Floats
    fits: Candidates
    #: Candidates × genes.
    probability: Floats
    #: The most that `inflation` may return.
    most_inflation: float

    def mean(self, per_candidate: Floats) -> Floats:
        return np.einsum("kg,kg->g", self.probability, per_candidate)

    def inflation(self, effect: Floats) -> float:
        """A factor for the variance between samples, in case the donors happen to line up with the condition.

        Real donors differ in whole programmes of genes. With few donors, a programme often splits them as
        the condition does. The residuals then understate the noise in all its genes at once, and a prior
        learned across genes repeats the error. What shows it is that the bulk of the centred effects is too
        wide, so this is the factor that fits the bulk best. Real changes widen the bulk too; hence the bound.
        """
        if self.most_inflation < 1.01:
            return 1.0
        factors = np.geomspace(1, self.most_inflation, 8)
        precision = self.mean(1 / self.fits.variance)
        squared = effect**2 * precision
        variance = 1 + (factors[:, None] - 1) * (1 - self.fits.variance[0] * precision)
        bell, wide = np.exp(-squared / variance / 2), _CHANGED_WIDTH**2
        unchanged = bell / np.sqrt(variance)
        # Changed genes are wide and keep away from 0, so that they can't pass for the bulk.
        changed = (1 - bell) * np.exp(-np.minimum(squared / wide, 100) / 2)
        changed /= _CHANGED_WIDTH - np.sqrt(wide * variance / (wide + variance))
        share = np.full((len(factors), 1), 0.9)
        for _ in range(10):
            density = share * unchanged + (1 - share) * changed + 1e-300
            share = share * (unchanged / density).mean(axis=1, keepdims=True)
        return float(factors[np.log(density).sum(axis=1).argmax()])


def no_variance(model: Model, levels: Levels) -> Posterior:
    """The posterior where cells are the replicates."""
    between = np.zeros((1, len(levels.response)))
    fits = regress_candidates(model, levels.response, levels.sampling_variance, between)
    return Posterior(between, fits, np.ones_like(fits.effect), 1.0)


def learn_variance(design: Design, model: Model, levels: Levels, strata: Ints) -> Posterior:
    """Each gene's posterior under its restricted likelihood and a prior learned in its stratum of genes."""
    samples, df = sample_scales(design, model, levels), model.residual_df
    grid = TauGrid.of(
        levels.sampling_variance,
        # The grid must resolve the likelihood, which narrows with the degrees of freedom.
        step=np.clip(2.2 / np.sqrt(df), 0.25, 0.55),
        component_df=np.clip(_SHARPNESS * df / max(samples.anisotropy**2, 1e-6), *_COMPONENT_DF),
    )
    scales = samples.scale[None]
    if design.kind == "nested" and design.side is not None:
        lean = np.where(design.side == NEITHER, 0.0, design.side - 0.5)
        scales = scales * _SIDE_RATIO ** np.outer([-1, 0, 1], lean)
    between = (scales[:, None, :] * grid.tau[:, None]).reshape(-1, scales.shape[1])
    fits = regress_candidates(model, levels.response, levels.sampling_variance, between)

    joint = fits.likelihood().reshape(len(scales), len(grid.tau), -1)
    if len(scales) > 1:
        overall = grid.overall_prior(np.tensordot(_SIDE_GENES, joint, 1))
        joint *= mixture_weights(overall @ joint, _SIDE_GENES)[:, None, None]
    joint *= grid.priors(joint.sum(axis=0), strata)
    joint /= joint.sum(axis=(0, 1))
    most_inflation = np.exp(_CAUTION * samples.anisotropy / np.sqrt(df))
    return Posterior(between, fits, joint.reshape(len(between), -1), most_inflation)
