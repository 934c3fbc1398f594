"""Large files are spooled, and nothing but the memory shows it. The limits are lowered to make them large."""

import io

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, csr_matrix, random_array
from support.studies import PAIRED, make_study, paired

import scverdict
from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.read import anndata_matrix, read_counts, spool
from scverdict.study.read.spool import Spool


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    monkeypatch.setattr(anndata_matrix, "MOST_HELD", 100)
    monkeypatch.setattr(spool, "PIECE", 700)


@pytest.fixture
def study():
    study = make_study([sample | {"type": kind} for sample in paired() for kind in "ab"], cells=25)
    return study[np.random.default_rng(0).permutation(study.n_obs)].copy()


def saved(study, tmp_path, **options):
    study.write_h5ad(tmp_path / "study.h5ad", **options)
    return tmp_path / "study.h5ad"


@pytest.mark.parametrize("seed", range(5))
def test_any_cells_come_back_as_they_went_in(seed):
    rng = np.random.default_rng(seed)
    matrix = random_array((600, 70_000), density=rng.choice([2e-5, 1e-3]), rng=rng, format="csr")
    matrix.data = rng.choice([0, 1, 2, 62, 63, 64, 0.1, 2.0**52 + 1, -3, np.inf], matrix.nnz)
    kept = Spool(matrix.__getitem__, np.diff(matrix.indptr))
    cells, genes = rng.permutation(600)[:400], np.sort(rng.permutation(70_000)[:50_000])
    matrix.eliminate_zeros()
    for found, expected in ((kept[cells], matrix[cells]), (kept[:, genes][:], matrix[:, genes])):
        assert found.shape == expected.shape
        for name in ("indptr", "indices", "data"):
            np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("source", ["h5ad", "gzip", "backed", "zarr", "unsorted", "sample sheet"])
def test_results_are_those_from_memory(study, tmp_path, source):
    study.var_names = ["MT-1", *study.var_names[1:]]
    study.var["feature_types"] = ["Gene Expression"] * 58 + ["Antibody Capture"] * 2
    options = PAIRED | {"cell_type": "type", "max_mito": 8, "workflow": ["Mixed", "MAST", "Pseudobulk_edgeR"]}
    expected = scverdict.test(study, **options, threads=1)
    if source == "unsorted":
        backwards = study.X[:, ::-1].sorted_indices()
        study.X = csr_matrix((backwards.data, 59 - backwards.indices, backwards.indptr), study.shape)
    data = saved(study, tmp_path, compression="gzip" if source == "gzip" else None)
    if source == "backed":
        data = anndata.read_h5ad(data, backed="r")
    if source == "zarr":
        study.write_zarr(data := tmp_path / "study.zarr")
    assert isinstance(read_counts(data, Options()).counts, Spool)
    if source == "sample sheet":
        (data := tmp_path / "sheet.csv").write_text("path\nstudy.h5ad\n")
    assert expected["pvalue"].notna().sum() > 300
    pd.testing.assert_frame_equal(scverdict.test(data, **options, threads=2), expected, check_exact=True)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "missing"),
        (-2, "negative values found, such as -2"),
        (2.5, "fractional values found, such as 2.5"),
    ],
)
def test_one_bad_value_deep_in_the_file_is_found(study, tmp_path, value, message):
    study.X = study.X.astype(np.float32)
    study.X.data[-900] = value
    with pytest.raises(InputError, match=message):
        read_counts(saved(study, tmp_path), Options())


def test_estimated_counts_keep_their_fractions(study, tmp_path):
    study.X = study.X.astype(float)
    study.X.data *= np.random.default_rng(0).uniform(0.7, 1, study.X.nnz)
    counts = read_counts(saved(study, tmp_path), Options(estimated_counts=True)).counts
    assert (counts[:] != csr_array(study.X)).nnz == 0


def test_equal_copies_are_one_and_different_ones_need_a_choice(study, tmp_path):
    study.layers["counts"] = study.X.copy()
    assert "'counts'" in read_counts(saved(study, tmp_path), Options()).notes[0].message
    study.X.data[-1] += 1
    with pytest.raises(InputError, match=f"they differ.*{study.X.sum():,} counts"):
        read_counts(saved(study, tmp_path), Options())


def test_a_full_disk_is_named_as_the_cause(study, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(spool.tempfile, "TemporaryFile", lambda *options: Full())
    with pytest.raises(OSError, match=r"No space left on device\. Set TMPDIR"):
        read_counts(saved(study, tmp_path), Options())
