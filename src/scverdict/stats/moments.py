"""The sums of squares and products that a linear model needs, per gene and stratum.

With u = (1, the gene's value, the terms that vary within strata), `moments[gene, stratum]` is the lower
triangle of Σ weight × u uᵀ.
"""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints, Matrix
from scverdict.stats.kernel import kernel
from scverdict.study.observations import LogScale, Observations

#: Places in u.
ONE, VALUE, VARYING = 0, 1, 2


def stored_values(observations: Observations) -> tuple[Matrix, LogScale | None]:
    """`observations.values`, as a matrix and the scale that is still to be applied to it."""
    if observations.corrected is not None:
        return observations.corrected, None
    return observations.counts, observations.scale


def entries(matrix: Matrix, genes: slice) -> tuple[Ints, Ints, Floats]:
    """Where each gene's entries start, their rows and their values. A dense matrix lists no rows."""
    if isinstance(matrix, csc_array):
        return matrix.indptr[genes.start : genes.stop + 1].astype(np.int64), matrix.indices, matrix.data
    values = matrix[:, genes].ravel(order="F")
    return np.arange(0, len(values) + 1, len(matrix)), np.empty(0, np.int32), values


def nonzero_moments(
    matrix: Matrix, scale: LogScale | None, genes: slice, stratum: Ints, n_strata: int, varying: Floats
) -> Floats:
    """Over the stored entries, each of weight 1."""
    starts, rows, values = entries(matrix, genes)
    size = VARYING + varying.shape[1]
    moments = np.zeros((len(starts) - 1, n_strata, size, size))
    factor, unit = (np.empty(0), 1.0) if scale is None else (scale.factor, scale.unit)
    _add_entries(starts, rows, values, factor, unit, stratum.astype(np.int32, copy=False), varying, moments)
    return moments


@kernel(inline="always")
def add_observation(
    moments: Floats, gene: int, stratum: int, weight: float, weighted_value: float, varying: Floats, row: int
) -> None:
    """Add everything but the value's square."""
    moments[gene, stratum, ONE, ONE] += weight
    moments[gene, stratum, VALUE, ONE] += weighted_value
    for i in range(varying.shape[1]):
        term = varying[row, i]
        moments[gene, stratum, VARYING + i, ONE] += weight * term
        moments[gene, stratum, VARYING + i, VALUE] += weighted_value * term
        for j in range(i + 1):
            moments[gene, stratum, VARYING + i, VARYING + j] += weight * term * varying[row, j]


@kernel
def _add_entries(
    starts: Ints,
    rows: Ints,
    values: Floats,
    factor: Floats,
    unit: float,
    stratum: Ints,
    varying: Floats,
    moments: Floats,
) -> None:
    for gene in range(len(moments)):
        first = np.uint64(starts[gene])
        for k in range(first, np.uint64(starts[gene + 1])):
            row = np.uint32(rows[k]) if len(rows) else np.uint32(k - first)
            # log takes a third of log1p's time, and only absolute error matters in a sum.
            value = unit * np.log(1 + factor[row] * values[k]) if len(factor) else np.float64(values[k])
            place = np.uint32(stratum[row])
            moments[gene, place, VALUE, VALUE] += value * value
            add_observation(moments, gene, place, 1.0, value, varying, row)
