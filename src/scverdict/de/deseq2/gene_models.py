"""One round of DESeq2: moments, dispersions, coefficients."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats
from scverdict.de.deseq2.coefficients import fit_coefficients
from scverdict.de.deseq2.dispersion import Dispersions, estimate_dispersions
from scverdict.de.deseq2.moments import Moments, moments_of
from scverdict.de.deseq2.prior import Prior
from scverdict.stats.nb.regression import Fit, Regression


@dataclass(frozen=True)
class GeneModels:
    regression: Regression
    floor: Floats
    moments: Moments
    dispersions: Dispersions
    fit: Fit

    def summary(self) -> Floats:
        """Four rows: the base mean, the dispersion, the tested coefficient and its variance."""
        return np.array(
            [self.moments.mean, self.dispersions.final, self.fit.coefficients[-1], self.fit.variance]
        )


def fit_genes(regression: Regression, floor: Floats, prior: Prior | None = None) -> GeneModels:
    """The dispersions' prior is learned from these genes unless it is given."""
    moments = moments_of(regression)
    dispersions = estimate_dispersions(regression, moments, floor, prior)
    coefficients = fit_coefficients(regression, dispersions.final, moments.of_logs, floor)
    fit = regression.fit(
        dispersions.final, start=coefficients, tolerance=np.inf, floor=floor, keep_factor=True
    )
    return GeneModels(regression, floor, moments, dispersions, fit)
