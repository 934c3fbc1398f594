"""Deviances that behave like χ² even where counts are small (Chen et al. 2025).

If a count's deviance has mean m and variance v, then 2m / v times it has the mean and variance of a χ² on
2m² / v degrees of freedom. A gene's df is the sum of those, each times one less its leverage.
"""

import numpy as np
from scipy.special import betaln, xlogy

from scverdict.arrays import Floats
from scverdict.stats.linear import over_genes
from scverdict.stats.nb.regression import Regression

#: The moments are tabulated at these means. Beyond them they no longer change.
_LOWEST, _STEP, _N_MEANS = -24.0, 0.1, 335
#: Counts are summed one by one up to here, and then in steps of that share of the count.
_WHOLE_UP_TO = 200
#: An observation with less residual freedom, or a gene with less in all, says nothing.
_LEAST_DF = 1e-4


def unit_deviance(count: Floats, mean: Floats, dispersion: float) -> Floats:
    size = 1 / dispersion
    return 2 * (xlogy(count, count / mean) - (count + size) * np.log1p((count - mean) / (mean + size)))


class AdjustedDeviance:
    """For counts whose variance is scale × mean + dispersion × mean²."""

    def __init__(self, regression: Regression, dispersion: float) -> None:
        self._regression, self._dispersion = regression, dispersion
        mean, size = np.exp(_LOWEST + _STEP * np.arange(_N_MEANS))[:, None], 1 / dispersion
        highest = mean.max() * (2 + 40 * dispersion)
        sparser = np.exp(np.arange(np.log(_WHOLE_UP_TO), np.log(highest), 1 / _WHOLE_UP_TO))
        count = np.append(np.arange(_WHOLE_UP_TO), sparser)
        log_mass = -count * np.log1p(size / mean) - betaln(size, count + 1) - np.log(size + count)
        mass = np.exp(log_mass - size * np.log1p(mean / size)) * np.gradient(count)
        mass /= mass.sum(axis=1, keepdims=True)
        deviance = unit_deviance(count, mean, dispersion)
        centre = (mass * deviance).sum(axis=1)
        variance = (mass * np.square(deviance - centre[:, None])).sum(axis=1)
        self._factor, self._df = 2 * centre / variance, 2 * centre**2 / variance

    def variance(self, coefficients: Floats, scale: float) -> tuple[Floats, Floats]:
        """Each gene's adjusted deviance per df, and those df."""
        regression, strata, working = self._regression, self._regression.strata, self._dispersion / scale
        fit = regression.fit(working, start=coefficients, tolerance=np.inf, keep_factor=True)

        def add_up(genes: slice) -> list[Floats]:
            log_mean = strata.predict(coefficients[:, genes])[strata.stratum] + regression.offset[:, None]
            mean = np.exp(np.clip(log_mean, -100, 100))
            free = 1 - fit.leverage(strata, genes)[strata.stratum] * mean / (1 + working * mean)
            place = np.clip((log_mean - np.log(scale) - _LOWEST) / _STEP, 0, _N_MEANS - 1.001)
            row = place.astype(np.intp)
            factor, df = (
                (table[row] + (place - row) * np.diff(table)[row]) * (free >= _LEAST_DF)
                for table in (self._factor, self._df)
            )
            deviance = unit_deviance(regression.counts[:, genes].toarray(), mean, working)
            return [(factor * deviance).sum(axis=0), (df * free).sum(axis=0)]

        deviance, df = over_genes(add_up, regression.n_genes)
        return np.where(df < _LEAST_DF, 0, np.maximum(deviance, 0) / np.maximum(df, _LEAST_DF)), df
