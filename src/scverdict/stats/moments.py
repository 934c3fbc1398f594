"""The sums of squares and products that a linear model needs, per gene and stratum.

With u = (1, the gene's value, the terms that vary within strata), `moments[gene, stratum]` is the lower
triangle of Σ weight × u uᵀ.
"""

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints, Matrix
from scverdict.core.kernel import kernel
from scverdict.core.observations import LogScale, Observations
from scverdict.stats.nb.elementary import log

#: Places in u.
ONE, VALUE, VARYING = 0, 1, 2

Terms = tuple[int, ...]
#: Kernels index with unsigned numbers, which spares the check for a negative index.
Index = int | np.integer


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
    design = stratum.astype(np.int32, copy=False), varying, unrolled(varying)
    _add_entries(starts, rows, values, factor, unit, *design, np.empty(len(stratum)), moments)
    return moments


def unrolled(varying: Floats) -> Terms:
    """A tuple's length is part of its type, so a kernel that loops over this one has no loop left."""
    return tuple(range(varying.shape[1]))


@kernel(inline="always")
def add_observation(
    moments: Floats,
    gene: int,
    stratum: Index,
    weight: float,
    weighted_value: float,
    varying: Floats,
    row: Index,
    terms: Terms,
) -> None:
    """Add everything but the value's square."""
    moments[gene, stratum, ONE, ONE] += weight
    moments[gene, stratum, VALUE, ONE] += weighted_value
    for i in range(len(terms)):
        term = varying[row, i]
        moments[gene, stratum, VARYING + i, ONE] += weight * term
        moments[gene, stratum, VARYING + i, VALUE] += weighted_value * term
        for j in range(i + 1):
            moments[gene, stratum, VARYING + i, VARYING + j] += weight * term * varying[row, j]


@kernel(fastmath={"contract"})
def _add_entries(
    starts: Ints,
    rows: Ints,
    values: Floats,
    factor: Floats,
    unit: float,
    stratum: Ints,
    varying: Floats,
    terms: Terms,
    scaled: Floats,
    moments: Floats,
) -> None:
    for gene in range(len(moments)):
        first, length = np.uint64(starts[gene]), np.uint64(starts[gene + 1] - starts[gene])
        for k in range(length):
            scaled[k] = values[first + k] * (factor[np.uint32(rows[first + k])] if len(factor) else 1.0)
        if len(factor):
            for k in range(length):
                scaled[k] = unit * log(1 + scaled[k])
        # Neighbours share a stratum, and would wait for each other's additions: take four runs in turn.
        quarter = (starts[gene + 1] - starts[gene] + 3) >> 2
        for turn in range(4 * quarter):
            entry = np.uint64((turn & 3) * quarter + (turn >> 2))
            if entry >= length:
                continue
            row = np.uint32(rows[first + entry]) if len(rows) else np.uint32(entry)
            place, value = np.uint32(stratum[row]), scaled[entry]
            moments[gene, place, VALUE, VALUE] += value * value
            add_observation(moments, gene, place, 1.0, value, varying, row, terms)
