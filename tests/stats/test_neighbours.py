import numpy as np
import pytest
from scipy.spatial import KDTree

from scverdict.stats import neighbours


@pytest.mark.parametrize("k", [7, 500])
def test_nearest_agrees_with_a_tree(k, monkeypatch):
    monkeypatch.setattr(neighbours, "_BLOCK_ENTRIES", 1)
    rng = np.random.default_rng(0)
    queries, points = rng.normal(size=(150, 6)), rng.normal(size=(90, 6))
    indices, distances = neighbours.nearest(queries, points, k)
    expected_distances, expected = KDTree(points).query(queries, min(k, len(points)))
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(distances, expected_distances)


def test_mutual_pairs_leave_out_one_sided_neighbours():
    distances = np.abs(np.subtract.outer([0.0, 1.0, 10.0], [1.2, 2.0, 9.0]))
    rows, columns = neighbours.mutual_nearest(distances, 1)
    assert (rows.tolist(), columns.tolist()) == ([1, 2], [0, 2])


def test_ties_at_the_radius_never_displace_a_closer_point():
    points = np.random.default_rng(0).integers(4, size=(60, 2)).astype(float)
    indices, distances = neighbours.nearest(points, points, 9)
    np.testing.assert_allclose(distances, KDTree(points).query(points, 9)[0])
    assert all(len(set(row)) == 9 for row in indices)


def test_mutual_pairs_are_counted_without_being_listed():
    distances = np.random.default_rng(0).random((40, 70))
    assert neighbours.count_mutual(distances, 6) == len(neighbours.mutual_nearest(distances, 6)[0])
