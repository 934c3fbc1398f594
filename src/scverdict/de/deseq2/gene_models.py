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

    def contrast(self, strata: Strata, change: Floats) -> Floats:
        """2 × genes: the last coefficient and its variance, where `strata` has the columns times `change`."""
        fit = self.fit
        if not np.array_equal(change, np.eye(len(change))):
            blocks, columns = np.split(fit.coefficients, [strata.n_blocks])
            start = np.vstack([blocks, np.linalg.solve(change, columns)])
            fit = self.regression.evaluate(self.dispersions.final, start, self.floor, strata)
        return np.array([fit.coefficients[-1], fit.variance])

    def likelihood_ratio(self, reduced: Strata) -> Floats:
        """Against fewer terms. Both fits have the floor, but their likelihoods do not."""
        regression, dispersion = self.regression, self.dispersions.final
        if reduced.n_terms == 1:
            # DESeq2 takes the mean of the normalised counts for the fit of an intercept.
            coefficients = np.log(np.maximum(self.moments.mean, 1e-20))[None]
        else:
            start = reduced.least_squares(regression.strata.predict(self.moments.of_logs))
            coefficients = fit_coefficients(regression, dispersion, start, self.floor, reduced)[0]
        full = regression.evaluate(dispersion, self.fit.coefficients)
        return 2 * (
            full.log_likelihood - regression.evaluate(dispersion, coefficients, strata=reduced).log_likelihood
        )


def fit_genes(regression: Regression, floor: Floats, prior: Prior | None = None) -> GeneModels:
    """The dispersions' prior is learned from these genes unless it is given."""
    moments = moments_of(regression)
    dispersions = estimate_dispersions(regression, moments, floor, prior)
    coefficients, scored = fit_coefficients(regression, dispersions.final, moments.of_logs, floor)
    fit = regression.evaluate(dispersions.final, coefficients, floor)
    return GeneModels(regression, floor, moments, dispersions, fit, scored)
