"""Ridge-penalised zero-inflated regressions by Newton's method: one for each gene, or for each cell."""

from typing import NamedTuple

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.correct.zinb_likelihood import SCRATCH_ROWS, STRETCH, evaluate

#: A step that promises less log-likelihood than this, and is short, is taken unchecked and is the last.
_SMALL_GAIN = 0.3
_SHORT_STEP = 0.3
_NEGLIGIBLE_GAIN = 1e-3
#: Where nearly no count is a dropout, the likelihood is flat in logit π and a full step overshoots.
_LONGEST_STEP = 3.0
_LEAST_DAMPING = 0.1
_MOST_DAMPING = 1e12


class Regressions(NamedTuple):
    """The data of many regressions, called units, that share a layout.

    A unit's counts fall into segments. In each, the six coefficients of `zinb_likelihood` are sums of the
    unit's parameters.
    """

    #: Each unit's nonzero counts, as a compressed sparse matrix has them; float32.
    indptr: Ints
    indices: Ints
    counts: Floats
    #: The first count of each segment, and the end of the last.
    bounds: Ints
    #: Segments × 6 × 2: the parameters that add up to each coefficient; -1 is none.
    sources: Ints
    #: The penalty is Σ ridge × parameter² / 2.
    ridge: Floats
    #: Which of the tables of `terms` each unit uses.
    table: Ints


def improve(units: Regressions, terms: Floats, log_size: float, parameters: Floats, steps: int) -> Floats:
    """Take up to `steps` steps for each row of `parameters`, in place; `terms` is tables × 6 × counts.

    Returns the sums of the penalised log-likelihood, and of its score and information in ln θ, as they
    stood at the last point that was evaluated.
    """
    totals = np.empty((len(parameters), 3))
    terms = np.ascontiguousarray(terms, np.float32)
    in_parallel(_improve, len(parameters), units, terms, float(log_size), parameters, steps, totals)
    return totals.sum(axis=0)


@kernel
def _assemble(
    units: Regressions, counts: Floats, terms: Floats, log_size: float, parameters: Floats, scratch: Floats
) -> tuple[Floats, Floats, Floats]:
    """The penalised totals, score and information of one unit."""
    n = len(parameters)
    totals, score, information = np.zeros(3), np.zeros(n), np.zeros((n, n))
    for p in range(n):
        totals[0] -= units.ridge[p] * parameters[p] ** 2 / 2
        score[p] = -units.ridge[p] * parameters[p]
        information[p, p] = units.ridge[p]
    for segment in range(len(units.sources)):
        sources, start, stop = units.sources[segment], units.bounds[segment], units.bounds[segment + 1]
        coefficients, own_score, own_information = np.zeros(6), np.zeros(6), np.zeros((6, 6))
        for i in range(12):
            if sources[i // 2, i % 2] >= 0:
                coefficients[i // 2] += parameters[sources[i // 2, i % 2]]
        evaluate(
            counts, terms, start, stop, coefficients, log_size, scratch, totals, own_score, own_information
        )
        for i in range(12):
            p = sources[i // 2, i % 2]
            if p >= 0:
                score[p] += own_score[i // 2]
                for j in range(12):
                    if sources[j // 2, j % 2] >= 0:
                        information[p, sources[j // 2, j % 2]] += own_information[i // 2, j // 2]
    return totals, score, information


@kernel
def _solve(information: Floats, score: Floats, damping: float, step: Floats) -> bool:
    """Solve (information + damping I) step = score, unless that matrix is not positive definite.

    Elimination passes over zeros, so parameters that belong to one segment cost little if they come first.
    """
    n = len(score)
    upper = information.copy()
    for i in range(n):
        upper[i, i] += damping
        step[i] = score[i]
    for k in range(n):
        if not upper[k, k] > 0:
            return False
        for i in range(k + 1, n):
            if upper[k, i] != 0:
                factor = upper[k, i] / upper[k, k]
                step[i] -= factor * step[k]
                for j in range(i, n):
                    upper[i, j] -= factor * upper[k, j]
    for k in range(n - 1, -1, -1):
        for j in range(k + 1, n):
            step[k] -= upper[k, j] * step[j]
        step[k] /= upper[k, k]
    return True


@kernel
def _improve(
    start: int,
    stop: int,
    units: Regressions,
    tables: Floats,
    log_size: float,
    parameters: Floats,
    steps: int,
    out: Floats,
) -> None:
    n = parameters.shape[1]
    counts, scratch = np.empty(tables.shape[2], np.float32), np.empty((SCRATCH_ROWS, STRETCH), np.float32)
    step, trial = np.zeros(n), np.zeros(n)
    for unit in range(start, stop):
        counts.fill(0)
        for k in range(units.indptr[unit], units.indptr[unit + 1]):
            counts[units.indices[k]] = units.counts[k]
        terms, current, damping = tables[units.table[unit]], parameters[unit], 0.0
        totals, score, information = _assemble(units, counts, terms, log_size, current, scratch)
        for _ in range(steps):
            while damping < _MOST_DAMPING and not _solve(information, score, damping, step):
                damping = max(4 * damping, _LEAST_DAMPING)
            if damping >= _MOST_DAMPING:
                break
            gain, longest = 0.0, 0.0
            for p in range(n):
                gain += score[p] * step[p] / 2
                longest = max(longest, abs(step[p]))
            for p in range(n):
                trial[p] = current[p] + step[p] * _LONGEST_STEP / max(longest, _LONGEST_STEP)
            last = gain < _SMALL_GAIN and longest < _SHORT_STEP and damping == 0
            if not last:
                if gain < _NEGLIGIBLE_GAIN:
                    break
                found = _assemble(units, counts, terms, log_size, trial, scratch)
                if not found[0][0] > totals[0]:
                    damping = max(10 * damping, _LEAST_DAMPING, gain / longest**2)
                    continue
                totals, score, information = found
                damping = damping / 10 if damping > _LEAST_DAMPING else 0.0
            for p in range(n):
                current[p] = trial[p]
            if last:
                break
        for k in range(3):
            out[unit, k] = totals[k]
