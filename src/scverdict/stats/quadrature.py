"""Gauss quadrature for the cells of each stratum along one axis.

k weighted nodes reproduce the first 2k moments of a stratum's cells, so a sum of any smooth function over
the cells becomes a sum over the nodes. The weights are positive, which keeps a likelihood concave.
"""

import numpy as np

from scverdict.arrays import Floats, Ints


def gauss_nodes(axis: Floats, stratum: Ints, n_nodes: int) -> tuple[Ints, Floats, Floats]:
    """Each node's stratum, position and weight in cells (Golub and Welsch 1969, by Lanczos iteration)."""
    sizes = np.bincount(stratum)
    jacobi = np.zeros((len(sizes), n_nodes + 1, n_nodes))
    current, carried = 1 / np.sqrt(sizes[stratum]), np.zeros(len(axis))
    for k in range(n_nodes):
        following = axis * current - carried
        jacobi[:, k, k] = np.bincount(stratum, following * current)
        following -= jacobi[:, k, k][stratum] * current
        length = np.sqrt(np.bincount(stratum, following * following))
        # Nothing is left once a stratum has a node for each of its distinct values.
        length[length < 1e-10 * np.ptp(axis)] = 0
        jacobi[:, k + 1, k] = length
        carried = length[stratum] * current
        current = following / np.where(length > 0, length, np.inf)[stratum]
    positions, vectors = np.linalg.eigh(jacobi[:, :-1], UPLO="L")
    weights = sizes[:, None] * vectors[:, 0] ** 2
    used = weights > 1e-12
    return np.nonzero(used)[0].astype(np.int32), positions[used], weights[used]
