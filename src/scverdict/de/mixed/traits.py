"""What else is known of a gene that foretells how much it varies between samples."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.model import Model
from scverdict.de.mixed.levels import Levels
from scverdict.de.mixed.regression import regress


def gene_traits(design: FixedDesign, model: Model, levels: Levels, dispersion: Floats) -> Floats:
    """Traits × genes. None draws on the residuals, which the likelihood already counts."""
    abundance = levels.expected.mean(axis=0)
    traits = [abundance, (abundance - abundance.mean()) ** 2, np.log(dispersion + 0.1)]
    if design.kind == "paired" and (np.bincount(design.donor) > 1).sum() > 2:
        traits.append(np.log(_donor_spread(design, model, levels) + 1e-3))
    return np.array(traits)


def _donor_spread(design: FixedDesign, model: Model, levels: Levels) -> Floats:
    """The variance of the paired donors' mean levels, which the pairing would otherwise throw away."""
    n_samples = np.bincount(design.donor)
    members = (design.donor == np.flatnonzero(n_samples > 1)[:, None]) / n_samples[design.donor]
    fit = regress(model, levels.response, np.ones_like(levels.response))
    means, responses = members @ levels.response, members @ (fit.contrast * fit.residual)
    means -= means.mean(axis=0)
    # Where one condition varies more, a donor's mean follows its response. Left in, that would count twice.
    weighted = responses / (means.var(axis=0) + responses.var(axis=0) + 1e-12)
    slope = np.sum(weighted * means) / (np.sum(weighted * responses) + 1e-12)
    return np.asarray((means - slope * responses).var(axis=0))
