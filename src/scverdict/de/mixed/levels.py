"""From rates to log levels that a linear model can take, even where a sample has few counts or none."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaln

from scverdict.arrays import Floats
from scverdict.core.kernel import in_parallel, kernel
from scverdict.core.model import Model
from scverdict.de.mixed.rates import SampleRates
from scverdict.de.mixed.regression import regress
from scverdict.stats.nb.elementary import exp, log

_ROUNDS = 4
#: The variance between samples that weighs them until it has been estimated.
_WORKING_VARIANCE = 0.05
_OFFSET_COUNT = 2.0
#: Shared among the samples that limit the effect's precision. It keeps the effect finite where one side is
#: all zero; a sixth is the amount that makes the logarithm of a Poisson count median-unbiased.
_PRIOR_COUNT = 1 / 6
_TABLE_STEPS = 64


@dataclass(frozen=True)
class Levels:
    """Samples × genes, on the natural log scale."""

    #: Without the shift that a sample has in all its genes.
    response: Floats
    sampling_variance: Floats
    #: The log rate that the design predicts, with that shift.
    expected: Floats


def sample_levels(rates: SampleRates, model: Model) -> Levels:
    """Fit the design to the rates by Fisher scoring, and return the working response at the fit.

    A rate with sampling variance v acts like a Poisson count y of mean 1 / v. The response is log(y + 2),
    shifted and scaled by its exact Poisson moments so that it has the true level as its mean. It is thus the
    log rate where counts are many, and linear in them where they are few, and small samples bring no bias.
    """
    response = rates.rough_level()
    sampling = rates.variance(response)
    shift = np.median(response - response.mean(axis=0), axis=1, overwrite_input=True)
    response -= shift[:, None]
    expected = np.empty_like(response)
    for _ in range(_ROUNDS):
        fit = regress(model, response, sampling, _WORKING_VARIANCE)
        in_parallel(_predict, len(response), response, fit.weight, fit.residual, shift, expected)
        cells, precision = (rates.rate, rates.shot, rates.excess), (fit.weight, fit.contrast, fit.variance)
        at_fit = (expected, shift, _poisson_moments())
        in_parallel(_linearise, len(response), *cells, *precision, *at_fit, response, sampling)
    return Levels(response, sampling, expected)


@kernel(fastmath={"reassoc"})
def _predict(
    start: int, stop: int, response: Floats, weight: Floats, residual: Floats, shift: Floats, expected: Floats
) -> None:
    """Move each sample's `shift` one step towards Huber's location of its residuals, and fill `expected`."""
    n_genes = response.shape[1]
    for s in range(start, stop):
        bound = pull = mass = 0.0
        for g in range(n_genes):
            bound += abs(residual[s, g] * np.sqrt(weight[s, g]))
        bound *= 1.5 / n_genes
        for g in range(n_genes):
            root = np.sqrt(weight[s, g])
            standard = residual[s, g] * root
            inside = abs(standard) <= bound
            pull += root * (standard if inside else np.copysign(bound, standard))
            mass += weight[s, g] * inside
        moved = shift[s] = shift[s] + pull / mass
        for g in range(n_genes):
            expected[s, g] = response[s, g] + moved - residual[s, g]


@cache
def _poisson_moments() -> Floats:
    """Rows over u = m / (m + c) from 0 to 1, for t = log((y + c) / (m + c)) and y Poisson with mean m.

    The columns are E t / u, the slope of E t in log m over u, and Var t / slope² × m.
    """
    share = np.linspace(0, 1, _TABLE_STEPS + 1)[:-1].clip(1e-6)
    mean = _OFFSET_COUNT * share / (1 - share)
    count = np.arange(300.0)[:, None]
    mass = np.exp(count * np.log(mean) - mean - gammaln(count + 1))
    value = np.log((count + _OFFSET_COUNT) / (mean + _OFFSET_COUNT))
    centre, slope = (mass * value).sum(axis=0), (mass * value * (count - mean)).sum(axis=0)
    variance = (mass * (value - centre) ** 2).sum(axis=0)
    table = np.column_stack([centre / share, slope / share, variance / slope**2 * mean])
    return np.vstack([table, [0.0, 1.0, 1.0]])


@kernel
def _linearise(
    start: int,
    stop: int,
    rate: Floats,
    shot: Floats,
    excess: Floats,
    weight: Floats,
    contrast: Floats,
    variance: Floats,
    expected: Floats,
    shift: Floats,
    table: Floats,
    response: Floats,
    sampling: Floats,
) -> None:
    shares, means, changes = np.empty(rate.shape[1]), np.empty(rate.shape[1]), np.empty(rate.shape[1])
    # In several loops, since all but the look-up vectorise.
    for s in range(start, stop):
        for g in range(len(means)):
            # The bound stops a donor with no counts at all from sinking without end.
            predicted, least = exp(expected[s, g]), 1e-6 * shot[s, g]
            predicted = predicted if predicted > least else least
            counts_per_rate = 1 / (shot[s, g] + excess[s, g] * predicted)
            means[g] = predicted * counts_per_rate
            changes[g] = rate[s, g] * counts_per_rate
        for g in range(len(means)):
            changes[g] += _PRIOR_COUNT * weight[s, g] * contrast[s, g] ** 2 * variance[g]
        for g in range(len(means)):
            inverse = 1 / (means[g] + _OFFSET_COUNT)
            shares[g], changes[g] = means[g] * inverse, log((changes[g] + _OFFSET_COUNT) * inverse)
        for g in range(len(means)):
            share = shares[g]
            row = min(np.uint32(share * _TABLE_STEPS), np.uint32(_TABLE_STEPS - 1))
            above, following = share * _TABLE_STEPS - row, np.uint32(row + 1)
            centre = table[row, 0] + above * (table[following, 0] - table[row, 0])
            slope = table[row, 1] + above * (table[following, 1] - table[row, 1])
            inflation = table[row, 2] + above * (table[following, 2] - table[row, 2])
            response[s, g] = expected[s, g] + (changes[g] - centre * share) / (slope * share) - shift[s]
            sampling[s, g] = inflation / means[g]
