"""voom with one correlation between a donor's samples, as edgeR's `voomLmFit(block=)` computes it.

The trend and the correlation are each estimated twice, the second time given the other. Zeros that a Poisson
model fits exactly say nothing of the variance, so they are left out of it, of its df and of the correlation.
"""

from dataclasses import replace

import numpy as np

from scverdict.arrays import Flags, Floats
from scverdict.core.observations import Observations
from scverdict.de.effects import difference_scale
from scverdict.de.moderated_t import ModeratedFit, moderate, residual_df
from scverdict.errors import Skip
from scverdict.stats.block_correlation import BlockedModel
from scverdict.stats.lowess import lowess
from scverdict.stats.nb.regression import POISSON, Regression
from scverdict.stats.nb.strata import Strata
from scverdict.stats.tmm import effective_library_size

SPAN = 0.5
#: Only a curve through next to no genes comes this low, and a weight must stay finite.
LOWEST_HEIGHT = 1e-3
_ZERO = 1e-4


def fit(observations: Observations, n_kept: int) -> ModeratedFit:
    """For questions about the last `n_kept` terms."""
    assert observations.repeated is not None
    residual_df(observations.model)  # skips where there are none
    n_columns, matrix = observations.model.columns.shape[1], observations.model.matrix()
    # Centring keeps a term such as a year from rounding away, and changes only the intercept.
    matrix[:, -n_columns:] -= matrix[:, -n_columns:].mean(axis=0)
    model = BlockedModel(matrix, observations.repeated)
    counts, size = observations.counts.T.toarray(order="C"), effective_library_size(observations)
    offset = np.log2(size + 1) - np.log2(size + 1).mean()
    values = np.log2(counts + 0.5) - offset
    counted = ~_fitted_zeros(observations, counts, size, matrix)
    partial = np.flatnonzero(~counted.all(axis=1))
    mean = (values * counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)

    def least_squares(weights: Floats, correlation: float) -> list[Floats]:
        coefficients, covariance, squares, df = model.fit(values, weights, correlation, n_kept)
        if len(partial):
            rest = model.fit(values[partial], (weights * counted)[partial], correlation, 1)
            squares[partial], df[partial] = rest[2:]
        return [coefficients, covariance, squares, df]

    correlation = 0.0
    for _ in range(2):
        coefficients, _covariance, squares, df = least_squares(np.ones_like(values), correlation)
        if (used := df > 0).sum() < 2:
            raise Skip("voom needs at least two genes with counts for its mean-variance trend")
        root_deviation = (squares[used] / df[used]) ** 0.25
        knots, heights = lowess(mean[used], root_deviation, SPAN, weights=df[used] if len(partial) else None)
        weights = np.interp(coefficients @ matrix.T + offset, knots, np.maximum(heights, LOWEST_HEIGHT))
        weights = 1 / np.square(np.square(weights))
        correlation = model.correlation(values, weights * counted)
    coefficients, covariance, squares, df = least_squares(weights, correlation)
    scale = difference_scale(observations, log2=True)
    moderated = moderate(coefficients[:, -n_kept:], covariance, squares, df, scale)
    return replace(moderated, notes=(correlation_note(correlation),))


def correlation_note(correlation: float) -> str:
    return f"voom takes the samples of one donor to have a correlation of {correlation:.2f}."


def _fitted_zeros(observations: Observations, counts: Floats, size: Floats, matrix: Floats) -> Flags:
    """Genes × samples. Only genes with more zeros than the smallest group has samples are looked at."""
    zeros = counts < _ZERO
    smallest_group = 1 / np.square(np.linalg.qr(matrix).Q).sum(axis=1).max()
    genes = np.flatnonzero(zeros.sum(axis=1) > max(2, smallest_group) - _ZERO)
    fitted = np.zeros_like(zeros)
    if len(genes):
        strata = Strata.of(observations.model)
        poisson = Regression(observations.counts[:, genes], np.log(size), strata).fit(POISSON)
        fitted[genes] = strata.predict(poisson.coefficients)[strata.stratum].T + np.log(size) < np.log(_ZERO)
    return zeros & fitted
