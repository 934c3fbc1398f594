"""Finding the counts, and refusing what is not counts."""

import subprocess
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_matrix, csr_matrix
from support.reference import SMALL

from scverdict.study.read import limits


@pytest.fixture
def counts():
    rng = np.random.default_rng(1)
    return rng.poisson(rng.gamma(1, 2, 200) * rng.uniform(0.5, 2, (80, 1))).astype(float)


def per_total(counts):
    return counts / counts.sum(axis=1, keepdims=True) * 1e4


@pytest.mark.parametrize("estimated", [False, True])
@pytest.mark.parametrize(
    ("transform", "name"),
    [
        (lambda counts: np.log1p(per_total(counts)), "look log-normalised"),
        (lambda counts: np.log2(1 + per_total(counts))[:, :40], "look log-normalised"),
        (lambda counts: np.log1p(per_total(counts + 3))[:, :40], "look log-normalised"),
        (lambda counts: np.log1p(per_total(counts)).round(3), "look log-normalised"),
        (np.log1p, "look log-normalised"),
        (per_total, "look normalised"),
        (lambda counts: per_total(counts)[:, :40], "look normalised"),
        (lambda counts: counts - counts.mean(axis=0), "negative values found"),
        (lambda counts: counts > 0, "true or false"),
        (np.zeros_like, "every value is zero"),
    ],
)
def test_transformed_values_are_refused_by_name(counts, transform, name, estimated, refusal):
    assert name in refusal(anndata.AnnData(transform(counts)), estimated_counts=estimated)


@pytest.mark.parametrize(
    ("value", "dtype", "name"),
    [
        (-0.3, "float32", "negative values found"),
        (-1, "int32", "negative values found"),
        (np.nan, "float32", "NaN"),
        (np.inf, "float64", "infinite"),
        (2.5, "float64", "--estimated-counts"),
        (2**60, "uint64", "beyond any count"),
    ],
)
def test_the_last_value_is_checked_too(counts, value, dtype, name, refusal):
    counts[-1, -1] = value
    assert name in refusal(anndata.AnnData(csr_matrix(counts.astype(dtype))))


@pytest.mark.parametrize(
    "estimate",
    [
        lambda counts: np.c_[counts, np.full(80, 0.4)],
        lambda counts: np.full((100, 1), 0.4),
        lambda counts: counts * 0.5,
        lambda counts: counts * np.random.default_rng(0).uniform(0.8, 1, counts.shape),
        lambda counts: np.maximum(counts - 0.05 * counts.mean(axis=0), 0),
    ],
)
def test_estimated_counts_need_their_option_and_stay_unrounded(counts, estimate, read, refusal):
    adata = anndata.AnnData(estimate(counts))
    assert "--estimated-counts" in refusal(adata)
    np.testing.assert_array_equal(read(adata, estimated_counts=True).counts.toarray(), adata.X)


@pytest.fixture(params=["memory", "h5ad", "backed", "zarr"])
def stored(request, tmp_path):
    def store(adata):
        if request.param == "memory":
            return adata
        if request.param == "zarr":
            adata.write_zarr(tmp_path / "a.zarr")
            return tmp_path / "a.zarr"
        adata.write_h5ad(path := tmp_path / "a.h5ad")
        return path if request.param == "h5ad" else anndata.read_h5ad(path, backed="r")

    return store


def test_raw_brings_its_own_genes(study, stored, read, assert_is_study):
    scaled = anndata.AnnData(study.X[:, :2].toarray() - 1.5, study.obs, study.var[:2])
    scaled.raw = study
    found = read(stored(scaled))
    assert_is_study(found)
    assert "'raw'" in found.notes[0].message


def test_equal_copies_are_one_and_different_ones_need_a_choice(study, stored, read, refusal):
    study.layers["counts"] = study.X.toarray().astype(int)
    assert "'counts'" in read(study).notes[0].message
    study.layers["spliced"] = csc_matrix(study.X * 2)
    data = stored(study)
    assert "'spliced'" in refusal(data) and "--layer" in refusal(data)
    assert read(data, layer="spliced").counts.sum() == 2 * study.X.sum()
    assert "Did you mean 'spliced'" in refusal(data, layer="splicd")


def test_a_named_layer_is_never_swapped_for_another(study, refusal):
    study.layers["scaled"] = study.X.toarray() - 1
    assert "negative values found" in refusal(study, layer="scaled")


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float64", ">f4"])
def test_dense_of_any_type(study, dtype, read, assert_is_study):
    assert_is_study(read(anndata.AnnData(np.asfortranarray(study.X.toarray(), dtype), study.obs, study.var)))


def test_csr_is_neither_copied_nor_changed(read):
    matrix = csr_matrix(([5.0, 0.0, 7.0], [2, 0, 1], [0, 2, 3]), (2, 3))
    found = read(anndata.AnnData(matrix)).counts
    assert np.shares_memory(found.data, matrix.data) and np.shares_memory(found.indices, matrix.indices)
    assert list(matrix.indices) == [2, 0, 1] and list(matrix.data) == [5, 0, 7]


@pytest.mark.parametrize("layout", [csr_matrix, csc_matrix])
def test_duplicate_entries_add_up_without_overflow(layout, read):
    matrix = layout((np.array([200, 100, 1], np.uint8), [0, 0, 1], [0, 2, 3]), (2, 2))
    found = read(anndata.AnnData(matrix)).counts
    assert found.nnz == 2 and found.toarray().tolist() == [[300, 0], [0, 1]]
    assert list(matrix.data) == [200, 100, 1]


@pytest.mark.parametrize("layout", [csr_matrix, csc_matrix])
def test_indices_outside_the_matrix_are_refused(layout, refusal):
    assert "damaged" in refusal(anndata.AnnData(layout(([1.0, 2.0], [0, 9], [0, 1, 2]), (2, 2))))


def test_numeric_labels_read_alike(study, read):
    study.obs = pd.DataFrame(
        {
            "real": 1015.0,
            "gaps": [1015.0] * 11 + [np.nan],
            "factor": pd.Categorical([1015.0] * 12),
            "raw": b"1015",
        },
        study.obs_names,
    )
    assert set(read(study).cells.astype(str).iloc[0]) == {"1015"}
    assert study.obs["real"].dtype == float


def test_limits_are_stated(study, monkeypatch, stored, refusal):
    data = stored(study)
    monkeypatch.setattr(limits, "MAX_GENES", 7)
    assert "8 genes, and the limit is 7" in refusal(data)
    monkeypatch.setattr(limits, "MAX_CELLS", 11)
    assert "12 cells, and the limit is 11" in refusal(data)


def test_other_objects_are_refused(study, refusal):
    assert "not a DataFrame" in refusal(study.to_df())
    assert "empty" in refusal(study[:0].copy())


def test_a_matrix_folder_needs_no_heavy_library():
    script = (
        "import sys; from scverdict.options import Options; from scverdict.study.read import read_counts;"
        "read_counts(sys.argv[1], Options());"
        "print({'anndata', 'scanpy', 'zarr', 'rdata'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, SMALL], text=True) == "set()\n"
