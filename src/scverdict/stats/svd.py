"""The leading singular vectors of a matrix."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, aslinearoperator, svds

from scverdict.arrays import Floats, Matrix

#: Up to this many rows or columns, a full decomposition is quicker than iterating.
_SMALL = 150
#: scipy squares this for the residuals of its eigenproblem.
_TOLERANCE = 1e-2


def truncated_svd(matrix: Matrix | LinearOperator, rank: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Left vectors, singular values from the largest, and right vectors; the vectors are columns.

    There are fewer than `rank` only if the matrix has fewer rows or columns.
    """
    operator = aslinearoperator(matrix)
    if operator.shape[0] < operator.shape[1]:
        right, values, left = truncated_svd(operator.H, rank, seed)
        return left, values, right
    if operator.shape[1] <= max(_SMALL, 2 * rank):
        dense = operator @ np.eye(operator.shape[1], dtype=operator.dtype)
        left, values, right = np.linalg.svd(dense, full_matrices=False)
        return left[:, :rank], values[:rank], right[:rank].T
    rng = np.random.default_rng(seed)
    start = rng.standard_normal(operator.shape[1]).astype(operator.dtype)
    if not (operator @ start).any():
        # ARPACK stops with an error on a matrix of zeros.
        left, right = (np.eye(length, rank, dtype=operator.dtype) for length in operator.shape)
        return left, np.zeros(rank, operator.dtype), right
    left, values, right = svds(operator, rank, tol=_TOLERANCE, v0=start, rng=rng)
    order = np.argsort(-values)
    return left[:, order], values[order], right[order].T
