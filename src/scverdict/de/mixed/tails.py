"""P-values and intervals from an effect's distribution: a mixture of normals, one per candidate variance."""

import math

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from scverdict.arrays import Floats
from scverdict.core.kernel import in_parallel, kernel

_NORMAL_QUANTILE = 1.959963984540054
#: Candidates less likely than this can't move the end of a 95% interval.
_NEGLIGIBLE = 1e-5


def tail_and_interval(
    probability: Floats, effect: Floats, variance: Floats, change_at_null: Floats, cell_df: Floats
) -> tuple[Floats, Floats]:
    """Each gene's two-sided natural log p-value, and genes × 2, its 95% interval.

    The first three are candidates × genes. Between the estimate and 0, each variance changes linearly by
    `change_at_null`; the interval inverts that same test, so it leaves out 0 just when p < 0.05.
    `cell_df` is the degrees of freedom with which the cells fix the variance.
    """
    n_genes = effect.shape[1]
    by_gene = (np.ascontiguousarray(values.T) for values in (probability, effect, variance))
    # Wallace's approximation takes Student's t to a normal deviate: z² = (ν - ½) log(1 + t² / ν).
    needed = np.sqrt(cell_df * np.expm1(_NORMAL_QUANTILE**2 / (cell_df - 0.5)))
    log_tail, interval = np.empty(n_genes), np.empty((n_genes, 2))
    in_parallel(_solve, n_genes, *by_gene, change_at_null, log_ndtr(-needed), needed, log_tail, interval)
    deviate = ndtri_exp(np.minimum(log_tail, np.log(0.5)))
    log_pvalue = np.log(2) + log_ndtr(-np.sqrt((cell_df - 0.5) * np.log1p(deviate**2 / cell_df)))
    return np.minimum(log_pvalue, 0.0), interval


@kernel
def _log_tail(probability: Floats, effect: Floats, variance: Floats, added: float, sign: float) -> float:
    """The log of the mixture's mass on the far side of 0, where `sign` is that of its mean."""
    largest, total = -np.inf, 0.0
    for k in range(len(probability)):
        if probability[k] > 0:
            z = sign * effect[k] / math.sqrt(variance[k] + added)
            # Beyond 30, erfc nears underflow and its leading term is right to 0.1%.
            exponent = 0.0 if z < 30 else -z * z / 2
            mass = math.erfc(z / math.sqrt(2)) / 2 if z < 30 else 1 / (z * math.sqrt(2 * math.pi))
            mass *= probability[k]
            if mass < 1e-290:
                mass, exponent = 1.0, exponent + math.log(max(mass, 1e-320))
            if exponent > largest:
                total, largest = total * math.exp(largest - exponent), exponent
            total += mass if exponent == largest else mass * math.exp(exponent - largest)
    return largest + math.log(total)


@kernel
def _solve(
    start: int,
    stop: int,
    probability: Floats,
    effect: Floats,
    variance: Floats,
    change_at_null: Floats,
    log_target: Floats,
    needed: Floats,
    log_tail: Floats,
    interval: Floats,
) -> None:
    for gene in range(start, stop):
        mass, centre, spread = probability[gene], effect[gene], variance[gene]
        mean = typical = 0.0
        for k in range(len(mass)):
            mean += mass[k] * centre[k]
            typical += mass[k] * spread[k]
        log_tail[gene] = _log_tail(mass, centre, spread, change_at_null[gene], math.copysign(1.0, mean))
        for end in range(2):
            direction = 2.0 * end - 1
            reach = needed[gene] * math.sqrt(typical)
            for _ in range(30):
                towards_null = min(reach / abs(mean), 1.0) if direction * mean < 0 else 0.0
                tail = density = 1e-300
                for k in range(len(mass)):
                    if mass[k] > _NEGLIGIBLE:
                        inverse = 1 / math.sqrt(spread[k] + towards_null * change_at_null[gene])
                        z = (reach + direction * (mean - centre[k])) * inverse
                        tail += mass[k] * math.erfc(z / math.sqrt(2)) / 2
                        density += mass[k] * math.exp(-z * z / 2) * inverse / math.sqrt(2 * math.pi)
                # Newton's step on the log of the tail, which is nearly linear.
                step = (math.log(tail) - log_target[gene]) * tail / density
                reach += min(max(step, -reach / 2), reach)
                if abs(step) < 0.02 * reach:
                    break
            interval[gene, end] = mean + direction * reach
