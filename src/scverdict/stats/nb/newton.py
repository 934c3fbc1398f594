"""Newton's method for a tile of genes. Every inner loop runs over the tile's lanes, one gene in each.

The terms are the one-hot blocks, then the columns. The information matrix is stored as
`system[term, column]`, with the diagonal in the last place but one and the score in the last. No block is
linked to another, so eliminating them takes time in proportion to their number.

The log-likelihood is concave and its third derivative is bounded by its second. A step that moves no linear
predictor by more than 1 therefore goes uphill, as does a longer one cut to a logarithmic length, and there
is no line search. Plain Fisher scoring, which has no such guard, is there for DESeq2.
"""

import math

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.stats.nb.elementary import exp, log, rough_log

#: A stratum of zeros sends its mean to zero. Once its expected total is below this, it is left out.
_VANISHED = 1e-5
#: A pivot this much smaller than its diagonal marks a term that the remaining strata cannot estimate.
_ALIASED = 1e-12
#: Fisher scoring gives up before a step that would make a coefficient larger than this.
_DIVERGED = 30.0

# Rows of the summary.
COUNT_TERM, MEAN_TERM, LOG_DETERMINANT, RANK, VARIANCE, LAST_MOVE = range(6)
SUMMARY_ROWS = 6
# Rows of the scratch array.
_ALPHA, _FLOOR, _LOG_FLOOR, _ETA, _RATE, _SCORE, _CURVATURE, _MOVE = range(8)
WORK_ROWS = 8


@kernel(fastmath={"contract"})
def _combine(stratum: int, block: Ints, columns: Floats, coefficients: Floats, work: Floats) -> None:
    """The linear predictor of one stratum."""
    n_blocks = len(coefficients) - columns.shape[1]
    own = block[stratum]
    for lane in range(work.shape[1]):
        work[_ETA, lane] = coefficients[own, lane]
    for column in range(columns.shape[1]):
        x = columns[stratum, column]
        for lane in range(work.shape[1]):
            work[_ETA, lane] += x * coefficients[n_blocks + column, lane]


@kernel(fastmath={"contract"})
def _accumulate(
    bounds: Ints,
    block: Ints,
    columns: Floats,
    rows: Floats,
    counts: Floats,
    cells: Floats,
    beta: Floats,
    observed: float,
    summarise: bool,
    work: Floats,
    mass: Floats,
    system: Floats,
    summary: Floats,
) -> None:
    """Add up the score and the information, observed (1) or expected (0); and the likelihood if asked."""
    n_columns, lanes = columns.shape[1], work.shape[1]
    n_blocks = len(beta) - n_columns
    # The margin keeps out a stratum that the last small step lifted back over the line.
    least = 2 * _VANISHED if summarise else _VANISHED
    for stratum in range(len(block)):
        _combine(stratum, block, columns, beta, work)
        for lane in range(lanes):
            work[_RATE, lane] = exp(work[_ETA, lane])
            work[_SCORE, lane] = work[_CURVATURE, lane] = mass[stratum, lane] = 0.0
        for row in range(bounds[stratum], bounds[stratum + 1]):
            offset, size, added = rows[row, 0], rows[row, 1], rows[row, 2]
            for lane in range(lanes):
                alpha, weight = work[_ALPHA, lane], cells[row, lane]
                count = counts[row, lane] + added * weight
                below = work[_LOG_FLOOR, lane] - work[_ETA, lane] - offset
                free, floor = size * work[_RATE, lane], work[_FLOOR, lane]
                mean = floor if below > 0.0 else free
                shrink = 1.0 / (1.0 + alpha * mean)
                residual = (count - weight * mean) * shrink
                expected = weight * mean * shrink
                # Below the floor the likelihood goes on as the parabola that touches it there.
                work[_SCORE, lane] += residual + (expected * below if below > 0.0 else 0.0)
                surprise = observed * alpha * mean * shrink * residual
                work[_CURVATURE, lane] += expected + (0.0 if below > 0.0 else surprise)
                mass[stratum, lane] += count + weight * mean
            if summarise:
                for lane in range(lanes):
                    alpha, weight = work[_ALPHA, lane], cells[row, lane]
                    count = counts[row, lane] + added * weight
                    log_free, log_floor = work[_ETA, lane] + offset, work[_LOG_FLOOR, lane]
                    free, floor = size * work[_RATE, lane], work[_FLOOR, lane]
                    excess = alpha * (floor if log_floor > log_free else free)
                    # The second term restores what 1 + excess rounds away.
                    lost = excess - ((1.0 + excess) - 1.0)
                    log1p = log(1.0 + excess) + (lost if excess < 0.01 else 0.0)
                    summary[COUNT_TERM, lane] += count * (log_floor if log_floor > log_free else log_free)
                    summary[MEAN_TERM, lane] -= (count * alpha + weight) * log1p
        own = block[stratum]
        for lane in range(lanes):
            present = 1.0 if mass[stratum, lane] > least else 0.0
            work[_SCORE, lane] *= present
            work[_CURVATURE, lane] *= present
            system[own, n_columns, lane] += work[_CURVATURE, lane]
            system[own, n_columns + 1, lane] += work[_SCORE, lane]
        for column in range(n_columns):
            x, term = columns[stratum, column], n_blocks + column
            for lane in range(lanes):
                system[own, column, lane] += x * work[_CURVATURE, lane]
                system[term, n_columns, lane] += x * x * work[_CURVATURE, lane]
                system[term, n_columns + 1, lane] += x * work[_SCORE, lane]
            for later in range(column + 1, n_columns):
                product = x * columns[stratum, later]
                for lane in range(lanes):
                    system[term, later, lane] += product * work[_CURVATURE, lane]


@kernel(fastmath={"contract"})
def _eliminate(system: Floats, step: Floats) -> None:
    """Solve for the step. Each diagonal is replaced by the inverse of its pivot, or by 0 if aliased."""
    n_terms, lanes = step.shape
    n_columns = system.shape[1] - 2
    n_blocks, diagonal, score = n_terms - n_columns, n_columns, n_columns + 1
    for term in range(n_terms):
        for lane in range(lanes):
            step[term, lane] = _ALIASED * system[term, diagonal, lane]
    for term in range(n_terms):
        for lane in range(lanes):
            pivot = system[term, diagonal, lane]
            system[term, diagonal, lane] = 1.0 / pivot if pivot > step[term, lane] else 0.0
        for column in range(max(0, term - n_blocks + 1), n_columns):
            target = n_blocks + column
            for lane in range(lanes):
                ratio = system[term, column, lane] * system[term, diagonal, lane]
                system[target, diagonal, lane] -= ratio * system[term, column, lane]
                system[target, score, lane] -= ratio * system[term, score, lane]
            for later in range(column + 1, n_columns):
                for lane in range(lanes):
                    ratio = system[term, column, lane] * system[term, diagonal, lane]
                    system[target, later, lane] -= ratio * system[term, later, lane]
    for term in range(n_terms - 1, -1, -1):
        for column in range(max(0, term - n_blocks + 1), n_columns):
            for lane in range(lanes):
                system[term, score, lane] -= system[term, column, lane] * step[n_blocks + column, lane]
        for lane in range(lanes):
            step[term, lane] = system[term, score, lane] * system[term, diagonal, lane]


@kernel(fastmath={"contract"})
def _advance(
    block: Ints,
    columns: Floats,
    step: Floats,
    tolerance: float,
    scoring: bool,
    work: Floats,
    mass: Floats,
    beta: Floats,
    summary: Floats,
) -> bool:
    """Take the step, or a safe share of it, for the genes that have not stopped. True if any must go on."""
    lanes = work.shape[1]
    for lane in range(lanes):
        work[_MOVE, lane] = 0.0
    for stratum in range(len(block)):
        _combine(stratum, block, columns, step, work)
        for lane in range(lanes):
            move, longest = work[_ETA, lane], work[_MOVE, lane]
            # A vanished stratum may sink at any pace, and rise until it reappears.
            depth = rough_log(mass[stratum, lane] * (1 / _VANISHED))
            move = abs(move) if mass[stratum, lane] > _VANISHED else move + depth
            work[_MOVE, lane] = move if move > longest else longest
    for lane in range(lanes):
        move, share = work[_MOVE, lane], 0.0
        if summary[LAST_MOVE, lane] > tolerance:
            share = math.log1p((math.e - 1) * move) / move if move > 1.0 and not scoring else 1.0
            summary[LAST_MOVE, lane] = move
        work[_MOVE, lane] = share
    if scoring:
        for term in range(len(beta)):
            for lane in range(lanes):
                if work[_MOVE, lane] > 0.0 and abs(beta[term, lane] + step[term, lane]) > _DIVERGED:
                    work[_MOVE, lane], summary[LAST_MOVE, lane] = 0.0, np.nan
    for term in range(len(beta)):
        for lane in range(lanes):
            beta[term, lane] += work[_MOVE, lane] * step[term, lane]
    moving = False
    for lane in range(lanes):
        moving |= summary[LAST_MOVE, lane] > tolerance
    return moving


@kernel(fastmath={"contract"})
def solve_tiles(
    bounds: Ints,
    block: Ints,
    columns: Floats,
    rows: Floats,
    counts: Floats,
    cells: Floats,
    settings: Floats,
    precision: Floats,
    coefficients: Floats,
    systems: Floats,
    summaries: Floats,
    max_steps: int,
    tolerance: float,
    scoring: bool,
    observed: bool,
    work: Floats,
    mass: Floats,
    step: Floats,
) -> None:
    """Move the coefficients to the maximum; there, fill the summaries and eliminate the information.

    `rows` has each pseudo-cell's offset, its exponential, and the count to add per cell. The next seven
    arrays have one item per tile, though all tiles may share one of `cells` or of `systems`. `settings` has
    the dispersion, the floor on the mean and the floor's logarithm; `precision` is that of a normal prior on
    each term, or empty. A gene stops once a step moves no linear predictor by more than `tolerance`, so its
    result does not depend on its neighbours.
    """
    n_terms, lanes = step.shape
    diagonal = columns.shape[1]
    for tile in range(len(counts)):
        beta, summary = coefficients[tile], summaries[tile]
        held, weights, system = counts[tile], cells[tile % len(cells)], systems[tile % len(systems)]
        for setting in range(settings.shape[1]):
            for lane in range(lanes):
                work[setting, lane] = settings[tile, setting, lane]
        for lane in range(lanes):
            summary[LAST_MOVE, lane] = np.inf if max_steps else 0.0
        moving = True
        for taken in range(max_steps + 1):
            last = taken == max_steps or not moving
            for term in range(n_terms):
                for place in range(diagonal + 2):
                    for lane in range(lanes):
                        system[term, place, lane] = 0.0
            kind = 1.0 if (observed if last else not scoring) else 0.0
            _accumulate(
                bounds, block, columns, rows, held, weights, beta, kind, last, work, mass, system, summary
            )
            for term in range(precision.shape[1]):
                for lane in range(lanes):
                    system[term, diagonal, lane] += precision[tile, term, lane]
                    system[term, diagonal + 1, lane] -= precision[tile, term, lane] * beta[term, lane]
            _eliminate(system, step)
            if last:
                break
            moving = _advance(block, columns, step, tolerance, scoring, work, mass, beta, summary)
        for term in range(n_terms):
            for lane in range(lanes):
                inverse = system[term, diagonal, lane]
                summary[LOG_DETERMINANT, lane] -= log(inverse if inverse > 0.0 else 1.0)
                summary[RANK, lane] += 1.0 if inverse > 0.0 else 0.0
        for lane in range(lanes):
            summary[MEAN_TERM, lane] /= work[_ALPHA, lane]
            summary[VARIANCE, lane] = system[n_terms - 1, diagonal, lane]
