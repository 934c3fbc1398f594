"""The variance between samples: τ for each gene, times a scale for each sample."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.fixed_design import NEITHER, REFERENCE, TARGET, FixedDesign
from scverdict.core.model import Model
from scverdict.de.mixed.levels import Levels
from scverdict.de.mixed.mixture import mixture_weights
from scverdict.de.mixed.regression import Candidates, regress_candidates
from scverdict.de.mixed.scales import sample_scales
from scverdict.de.mixed.tau_prior import TauGrid
from scverdict.de.mixed.traits import gene_traits

#: The prior is no sharper than the samples allow. Its components get this many degrees of freedom for each
#: residual one, over the squared anisotropy, within these bounds.
_SHARPNESS, _COMPONENT_DF = 0.15, (5.0, 100.0)
#: In one gene, either side may vary this many times more than its samples' scales say. The imagined genes
#: keep those two cases in the prior.
_SIDE_RATIO = 4.0
_SIDE_GENES = np.array([1.0, 8.0, 1.0])
#: Chance is taken to inflate the log variance by at most this × √(anisotropy / residual df). It was set on
#: random splits of real donors.
_CAUTION = 4.0
#: The spreads of the z-scores of changed genes.
_CHANGED_WIDTHS = np.array([2.5, 6.0, 15.0])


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
        squared, between_share = effect**2 * precision, 1 - self.fits.variance[0] * precision
        fits = [_bulk_likelihood(squared, 1 + (factor - 1) * between_share) for factor in factors]
        return float(factors[np.argmax(fits)])


def _bulk_likelihood(squared: Floats, variance: Floats) -> float:
    """The log-likelihood of squared z-scores, if those of unchanged genes have this variance.

    Those of changed genes are wide and keep away from 0, so that they can't pass for the bulk.
    """
    bell, wide = np.exp(-squared / variance / 2), _CHANGED_WIDTHS[:, None] ** 2
    changed = (1 - bell) * np.exp(-np.minimum(squared / wide, 100) / 2)
    changed /= np.sqrt(wide) - np.sqrt(wide * variance / (wide + variance))
    density = np.vstack([bell / np.sqrt(variance), changed])
    return float(np.log(mixture_weights(density, np.ones(len(density))) @ density).sum())


def no_variance(model: Model, levels: Levels) -> Posterior:
    """The posterior where cells are the replicates."""
    between = np.zeros((1, len(levels.response)))
    fits = regress_candidates(model, levels.response, levels.sampling_variance, between)
    return Posterior(between, fits, np.ones_like(fits.effect), 1.0)


def learn_variance(design: FixedDesign, model: Model, levels: Levels, dispersion: Floats) -> Posterior:
    """Each gene's posterior under its restricted likelihood and a prior learned from genes like it."""
    samples, df = sample_scales(design, model, levels), model.residual_df
    grid = TauGrid.of(
        levels.sampling_variance,
        # The grid must resolve the likelihood, which narrows with the degrees of freedom.
        step=np.clip(2.2 / np.sqrt(df), 0.25, 0.55),
        component_df=np.clip(_SHARPNESS * df / max(samples.anisotropy**2, 1e-6), *_COMPONENT_DF),
    )
    scales = samples.scale[None]
    # With two samples on a side, one gene says nothing of its own ratio.
    if design.kind == "nested" and design.side is not None and _smaller_side(design.side) > 2:
        lean = np.where(design.side == NEITHER, 0.0, design.side - 0.5)
        scales = scales * _SIDE_RATIO ** np.outer([-1, 0, 1], lean)
    between = (scales[:, None, :] * grid.tau[:, None]).reshape(-1, scales.shape[1])
    fits = regress_candidates(model, levels.response, levels.sampling_variance, between)

    joint = fits.likelihood().reshape(len(scales), len(grid.tau), -1)
    if len(scales) > 1:
        overall = grid.overall_prior(np.tensordot(_SIDE_GENES, joint, 1))
        joint *= mixture_weights(overall @ joint, _SIDE_GENES)[:, None, None]
    likelihood = joint.sum(axis=0)
    prior = grid.priors(likelihood, gene_traits(design, model, levels, dispersion))
    joint *= grid.or_none(prior, likelihood)
    joint /= joint.sum(axis=(0, 1))
    most_inflation = np.exp(_CAUTION * np.sqrt(samples.anisotropy / df))
    return Posterior(between, fits, joint.reshape(len(between), -1), most_inflation)


def _smaller_side(side: Ints) -> int:
    return int(min((side == REFERENCE).sum(), (side == TARGET).sum()))
