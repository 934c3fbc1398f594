"""One round of DESeq2: moments, dispersions, coefficients."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.de.deseq2.coefficients import fit_coefficients
from scverdict.de.deseq2.dispersion import Dispersions, estimate_dispersions
from scverdict.de.deseq2.moments import Moments, moments_of
from scverdict.de.deseq2.prior import Prior
from scverdict.stats.nb.regression import Fit, Regression
from scverdict.stats.nb.strata import Strata


def fitted_means(strata: Strata, coefficients: Floats, stratum: Ints, size: Floats) -> Floats:
    """Genes × observations."""
    return np.exp(strata.predict(coefficients)).T.take(stratum, axis=1) * size


@dataclass(frozen=True)
class GeneModels:
    regression: Regression
    floor: Floats
    moments: Moments
    dispersions: Dispersions
    fit: Fit
    #: Where Fisher scoring stopped. DESeq2 takes its leverages from there, even if it then fell back.
    scored: Fit

    def hat(self, genes: Ints | slice, stratum: Ints, size: Floats) -> Floats:
        """Genes × observations: the unweighted hat values at these strata and size factors."""
        strata = self.regression.strata
        mean = fitted_means(strata, self.scored.coefficients[:, genes], stratum, size)
        variance = 1 / np.maximum(mean, self.floor[genes, None]) + self.dispersions.final[genes, None]
        return self.scored.leverage(strata, genes).T.take(stratum, axis=1) / variance

    def summary(self) -> Floats:
        """Four rows: the base mean, the dispersion, the tested coefficient and its variance."""
        return np.array(
            [self.moments.mean, self.dispersions.final, self.fit.coefficients[-1], self.fit.variance]
        )


def fit_genes(regression: Regression, floor: Floats, prior: Prior | None = None) -> GeneModels:
    """The dispersions' prior is learned from these genes unless it is given."""
    moments = moments_of(regression)
    dispersions = estimate_dispersions(regression, moments, floor, prior)
    coefficients, scored = fit_coefficients(regression, dispersions.final, moments.of_logs, floor)
    fit = regression.evaluate(dispersions.final, coefficients, floor)
    return GeneModels(regression, floor, moments, dispersions, fit, scored)
