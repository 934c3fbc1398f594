import numpy as np
import pytest
from scipy.sparse import csc_array

from scverdict.core.model import build_model
from scverdict.stats.linear import LinearModel


def least_squares(matrix, values):
    coefficients, _, rank, _ = np.linalg.lstsq(matrix, values, rcond=1e-9)
    return coefficients, rank, np.sum((values - matrix @ coefficients) ** 2)


def test_fits_on_the_detected_cells_match_numpy_whatever_their_rank():
    rng = np.random.default_rng(0)
    block, group = rng.integers(5, size=200), rng.integers(2, size=200)
    model = build_model(group, block, rng.normal(size=(5, 2))[block, group][:, None])
    model = model.with_varying(rng.normal(size=200))
    values = rng.normal(4, 1, (200, 60)) * (rng.random((200, 60)) < np.geomspace(0.03, 1, 60))
    values[group == 0, -1] = values[block > 0, -2] = 0
    linear = LinearModel(model)
    fit = linear.solve(linear.nonzero_moments(csc_array(values), None, slice(0, 60)))
    assert not fit.estimable.all()
    for gene, column in enumerate(values.T):
        matrix, observed = model.matrix()[column != 0], column[column != 0]
        coefficients, rank, squares = least_squares(matrix, observed)
        _, null_rank, null_squares = least_squares(matrix[:, :-1], observed)
        assert (fit.rank[gene], fit.estimable[gene]) == (rank, rank > null_rank)
        assert fit.residual_squares[gene] == pytest.approx(squares, abs=1e-8)
        assert fit.explained_squares[gene] == pytest.approx(null_squares - squares, abs=1e-8)
        assert fit.coefficients[gene, -1] == pytest.approx(coefficients[-1] * (rank > null_rank), abs=1e-7)
