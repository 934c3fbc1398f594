"""The leading singular vectors of a matrix."""

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import ArpackError, LinearOperator, aslinearoperator, svds

from scverdict.arrays import Floats, Matrix

#: Up to this many rows or columns, a full decomposition is quicker than iterating.
_SMALL = 150
#: For this many vectors of a tall dense matrix, decomposing its Gram matrix is quicker too.
_MANY, _LARGEST_GRAM = 20, 2500
#: scipy squares this for the residuals of its eigenproblem.
_TOLERANCE = 1e-2
_POWER_STEPS = 4


def truncated_svd(matrix: Matrix | LinearOperator, rank: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Left vectors, singular values from the largest, and right vectors; the vectors are columns.

    There are fewer than `rank` only if the matrix has fewer rows or columns.
    """
    operator = aslinearoperator(matrix)
    if operator.shape[0] < operator.shape[1]:
        right, values, left = truncated_svd(matrix.T, rank, seed)
        return left, values, right
    if operator.shape[1] <= max(_SMALL, 2 * rank):
        dense = operator @ np.eye(operator.shape[1], dtype=operator.dtype)
        left, values, right = np.linalg.svd(dense, full_matrices=False)
        return left[:, :rank], values[:rank], right[:rank].T
    rows, columns = operator.shape
    if isinstance(matrix, np.ndarray) and rank >= _MANY and columns <= min(500 + rows / 10, _LARGEST_GRAM):
        basis = eigh(matrix.T @ matrix, subset_by_index=(columns - rank, columns - 1))[1]
        left, values, turn = np.linalg.svd(matrix @ basis, full_matrices=False)
        return left, values, basis @ turn.T
    rng = np.random.default_rng(seed)
    start = rng.standard_normal(operator.shape[1]).astype(operator.dtype)
    try:
        left, values, right = svds(operator, rank, tol=_TOLERANCE, v0=start, rng=rng)
    except ArpackError:
        return _from_random_subspace(operator, rank, rng)
    order = np.argsort(-values)
    return left[:, order], values[order], right[order].T


def _from_random_subspace(
    operator: LinearOperator, rank: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Subspace iteration (Halko et al. 2011), for the matrices on which ARPACK breaks down.

    It does when its 2 × rank + 1 vectors exhaust the matrix's range, and then only as rounding falls. As many
    random vectors span that range too, so the answer is exact.
    """
    right = rng.standard_normal((operator.shape[1], 2 * rank + 1)).astype(operator.dtype)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(operator @ right).Q
        right, values, turn = np.linalg.svd(operator.H @ basis, full_matrices=False)
    return basis @ turn[:rank].T, values[:rank], right[:, :rank]
