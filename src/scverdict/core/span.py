"""What a model matrix can estimate."""

import numpy as np
from scipy.linalg import solve_triangular

from scverdict.arrays import Floats, Ints

_COLLINEAR = 1e-7


class Span:
    """The space of some columns, beside an effect for each block. With no blocks, that is the intercept."""

    def __init__(self, columns: Floats, block: Ints | None = None) -> None:
        self._block = np.zeros(len(columns), int) if block is None else block
        self._size = np.bincount(self._block)
        self._length = np.linalg.norm(columns, axis=0)
        centred = self._centred(columns)
        basis = np.empty((min(columns.shape), len(columns)))
        #: For each column, whether it adds to the blocks and to the columns before it.
        self.adds = np.zeros(columns.shape[1], bool)
        found = 0
        for index in np.flatnonzero(centred.any(axis=0)):
            rest = centred[:, index]
            for _ in range(2):  # once is not enough where columns are nearly alike
                rest = rest - (basis[:found] @ rest) @ basis[:found]
            if (length := np.linalg.norm(rest)) > _COLLINEAR * self._length[index]:
                self.adds[index], basis[found] = True, rest / length
                found += 1
        self._basis = basis[:found]
        self._coordinates = self._basis @ centred
        self._triangle = self._coordinates[:, self.adds]
        self.rank = found + int(np.count_nonzero(self._size))

    def _centred(self, values: Floats) -> Floats:
        sums = np.zeros((len(self._size), values.shape[1]))
        np.add.at(sums, self._block, values)
        return np.asarray(values - (sums / np.maximum(self._size, 1)[:, None])[self._block])

    def influence(self, weights: Floats) -> Floats | None:
        """Rows × hypotheses: what each row counts for in the least-squares estimate of `weights` @ the
        first columns' coefficients. None if that cannot be estimated."""
        weights = np.hstack([weights, np.zeros((len(weights), len(self.adds) - weights.shape[1]))])
        if not weights[:, self.adds].any():
            return None
        mix = solve_triangular(self._triangle, weights[:, self.adds].T, trans="T", check_finite=False)
        allowed = 10 * _COLLINEAR * np.outer(np.linalg.norm(mix, axis=0), self._length)
        if (np.abs(mix.T @ self._coordinates - weights) > allowed).any():
            return None
        return np.asarray(self._basis.T @ mix)

    def estimable(self, weights: Floats) -> bool:
        return self.influence(weights) is not None

    def residuals(self, values: Floats) -> Floats:
        """What least squares leaves of each column of `values`."""
        centred = self._centred(values)
        return np.asarray(centred - self._basis.T @ (self._basis @ centred))
