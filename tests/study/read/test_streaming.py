"""Large inputs of every layout go into a spool unchanged. The limits are lowered to make them large."""

import anndata
import h5py
import numpy as np
import pytest
import scipy.io

from scverdict.study.read import anndata_matrix, sparse, stash
from scverdict.study.read.spool import Spool

pytestmark = pytest.mark.filterwarnings("ignore:Writing zarr")


@pytest.fixture(autouse=True)
def low_limits(monkeypatch, study):
    monkeypatch.setattr(anndata_matrix, "MOST_HELD", 40)
    monkeypatch.setattr(stash, "MOST_CONVERTED", 40)
    monkeypatch.setattr(stash, "BLOCK", 15)
    monkeypatch.setattr(sparse, "_VALUES_PER_BLOCK", 30)
    study.X.data[:3] = 300, 70_000, 255


def matrix_market(study, folder):
    scipy.io.mmwrite(folder / "matrix.mtx", study.X.T)
    (folder / "genes.tsv").write_text("\n".join(study.var_names))
    (folder / "barcodes.tsv").write_text("\n".join(study.obs_names))
    return folder


def tenx(study, folder):
    with h5py.File(folder / "a.h5", "w") as root:
        root.update({f"matrix/{name}": getattr(study.X, name) for name in ("data", "indices", "indptr")})
        root["matrix/shape"], root["matrix/barcodes"] = study.shape[::-1], np.array(study.obs_names, "S")
        root["matrix/features/name"] = np.array(study.var_names, "S")
    return folder / "a.h5"


def loom(study, folder):
    with h5py.File(folder / "a.loom", "w") as root:
        root["matrix"], root["row_attrs/Gene"] = study.X.T.toarray(), np.array(study.var_names, "S")
        root["col_attrs/CellID"] = np.array(study.obs_names, "S")
    return folder / "a.loom"


def sample_sheet(study, folder):
    """The first file is held, and the others are stashed. One has its genes in another order."""
    for number, part in enumerate((study[:3], study[3:7, ::-1], study[7:])):
        part.copy().write_h5ad(folder / f"{number}.h5ad")
    (folder / "sheet.csv").write_text("path,file\n0.h5ad,a\n1.h5ad,b\n2.h5ad,c\n")
    return folder / "sheet.csv"


@pytest.mark.parametrize("save", [matrix_market, tenx, loom, sample_sheet])
def test_other_formats(save, study, tmp_path, read):
    found = read(save(study, tmp_path)).counts
    assert isinstance(found, Spool) and (found[:] != study.X).nnz == 0


@pytest.mark.parametrize("layout", ["tocsc", "toarray"])
@pytest.mark.parametrize("store", ["h5ad", "backed", "zarr"])
def test_anndata_by_gene_or_dense(layout, store, study, tmp_path, read):
    saved = anndata.AnnData(getattr(study.X, layout)())
    (saved.write_zarr if store == "zarr" else saved.write_h5ad)(path := tmp_path / f"{store}.h5ad")
    found = read(anndata.read_h5ad(path, backed="r") if store == "backed" else path).counts
    assert isinstance(found, Spool) and (found[:] != study.X).nnz == 0


def test_a_large_matrix_that_was_cut(study, tmp_path, refusal):
    matrix = matrix_market(study, tmp_path) / "matrix.mtx"
    matrix.write_text("".join(matrix.read_text().splitlines(keepends=True)[:-2]))
    assert "truncated" in refusal(matrix)
