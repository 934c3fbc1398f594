"""Matrix folders, HDF5, Zarr and R files, whole and damaged."""

import gzip
import io
import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
import scipy.io
from support.reference import SMALL

from scverdict.options import Options
from scverdict.study.read import input_files

BANNER = "%%MatrixMarket matrix coordinate integer general\n"


@pytest.fixture
def tenx(study, write):
    """Writes the study as Cell Ranger does, and gives the matrix file."""

    def files(prefix="", matrix=study.X.T):
        text = io.BytesIO()
        scipy.io.mmwrite(text, matrix.astype(int))
        features = "".join(
            f"ENSG{row}\t{name}\tGene Expression\n" for row, name in enumerate(study.var_names)
        )
        write(f"tenx/{prefix}features.tsv.gz", gzip.compress(features.encode()))
        write(f"tenx/{prefix}barcodes.tsv", "\n".join(study.obs_names))
        return write(f"tenx/{prefix}matrix.mtx.gz", gzip.compress(text.getvalue()))

    return files


@pytest.fixture
def two_by_two(write):
    write("genes.tsv", "ACTB\nLYZ\n")
    write("barcodes.tsv", "a\nb\n")
    return lambda text: write("matrix.mtx", text)


def test_a_folder_with_headers(read):
    found = read(SMALL)
    assert (found.counts != scipy.io.mmread(SMALL / "counts.mtx.gz").T).nnz == 0
    assert list(found.cells) == ["batch", "group"] and found.genes["gene"][0] == "Gene3"
    assert [file.name for file in input_files(SMALL, Options())] == [
        "counts.mtx.gz",
        "genes.tsv",
        "cells.tsv",
    ]


def test_a_cell_ranger_folder_either_way_round(study, tenx, read, assert_is_study):
    assert_is_study(read(tenx().parent))
    assert_is_study(read(tenx(matrix=study.X).parent))
    assert read(tenx()).genes["gene"][0] == "ENSG0"


def test_prefixed_files_as_geo_gives_them(tenx, read, refusal, assert_is_study):
    assert_is_study(read(tenx("GSM1_").parent))
    assert_is_study(read(second := tenx("GSM2_")))
    assert "several matrices" in refusal(second.parent)
    assert "Give one of 'tenx'" in refusal(second.parent.parent)


def test_lists_must_fit_the_matrix(study, tenx, write, refusal):
    folder = tenx().parent
    for names in (study.obs_names[1:], ["TTTTTTTT-1", *study.obs_names], ["barcode", *study.obs_names[1:]]):
        write("tenx/barcodes.tsv", "\n".join(names))
        assert "barcodes.tsv lists" in refusal(folder)
    (folder / "barcodes.tsv").unlink()
    assert "barcodes.tsv beside it" in refusal(folder)


@pytest.mark.parametrize("text", ['"","x"\n"1","ACTB"\n"2","LYZ"\n', '"x"\n"1"\t"ACTB"\n"2"\t"LYZ"\n'])
def test_row_numbers_from_r_are_not_names(text, two_by_two, write, read):
    write("genes.tsv", text)
    assert list(read(two_by_two(BANNER + "2 2 1\n1 1 1\n")).genes["gene"]) == ["ACTB", "LYZ"]


def test_a_bar_in_a_barcode_does_not_split_it(two_by_two, write, read):
    write("barcodes.tsv", "s1|AAAC\ns1|AAAG\n")
    assert list(read(two_by_two(BANNER + "2 2 1\n1 1 1\n")).cells.index) == ["s1|AAAC", "s1|AAAG"]


def test_values_are_not_cut_to_fit_an_integer_header(two_by_two, read):
    found = read(two_by_two(BANNER + "2 2 2\n1 2 1e+05\n2 2 2.5"), estimated_counts=True)
    assert found.counts.toarray().tolist() == [[0, 0], [100_000, 2.5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        (BANNER[:20], "truncated"),
        (BANNER, "truncated"),
        (BANNER + "2 2 2\n1 1 1\n", "truncated"),
        (BANNER + "2 2 2\n1 1 1\n2 ", "truncated"),
        (BANNER + "2 2 1\n3 1 1\n", "damaged"),
        (BANNER + "2 2 99999999999\n", "damaged"),
        (BANNER + "2 2 1\n1 1 1,5\n", "plain numbers"),
        (BANNER.replace("integer", "pattern") + "2 2 1\n1 1\n", "no raw counts"),
        (BANNER + "2 30000000 1\n", "the limit is 20,000,000"),
        (BANNER + "600000 2 1\n", "the limit is 500,000"),
    ],
)
def test_a_bad_matrix_gets_one_line(text, cause, two_by_two, refusal):
    path = two_by_two(text)
    assert refusal(path.parent).startswith(str(path)) and cause in refusal(path.parent)


def test_a_truncated_compressed_matrix(tmp_path, refusal):
    for file in input_files(SMALL, Options()):
        shutil.copy(file, tmp_path)
    (tmp_path / "counts.mtx.gz").write_bytes((SMALL / "counts.mtx.gz").read_bytes()[:30_000])
    assert "truncated" in refusal(tmp_path)


@pytest.mark.parametrize(
    "name", ["a.h5ad", "a.h5", "a.loom", "a.rds", "a.rda", "a.zarr.zip", "a.csv.gz", "a.xlsx"]
)
def test_a_missing_empty_or_foreign_file(name, tmp_path, write, refusal):
    assert "no such file" in refusal(tmp_path / name)
    assert "is a URL" in refusal(f"s3://bucket/{name}")
    assert "is empty" in refusal(write(name, ""))
    assert "damaged" in refusal(write(name, "<html>Not found</html>"))
    assert "git lfs pull" in refusal(write(name, "version https://git-lfs.github.com/spec/v1\n"))


@pytest.mark.parametrize(
    ("name", "advice"), [("a.pkl", "Give one of"), ("a.h5ad.gz", "Decompress"), ("a.xls", "Save it as .xlsx")]
)
def test_formats_that_are_not_read(name, advice, write, refusal):
    assert advice in refusal(write(name, "content"))


def test_cell_ranger_h5_with_two_genomes(study, tmp_path, read, assert_is_study):
    with h5py.File(path := tmp_path / "a.h5", "w") as root:
        for name in ("data", "indices", "indptr"):
            root[f"matrix/{name}"] = getattr(study.X, name)
        root["matrix/shape"] = study.shape[::-1]
        root["matrix/barcodes"] = np.array(study.obs_names, "S")
        root["matrix/features/name"] = np.array(study.var_names, "S")
        root["matrix/features/genome"] = np.array(["GRCh38"] * 5 + ["mm10"] * 3, "S")
    assert_is_study(read(path, genome="all"))
    np.testing.assert_array_equal(read(path, layer="mm10").counts.toarray(), study.X[:, 5:].toarray())


def test_loom(study, tmp_path, read, assert_is_study):
    with h5py.File(path := tmp_path / "a.loom", "w") as root:
        root["matrix"] = np.log1p(study.X.T.toarray())
        root["layers/counts"] = study.X.T.toarray()
        root["row_attrs/Gene"] = np.array(study.var_names, "S")
        root["col_attrs/CellID"] = np.array(study.obs_names, "S")
        root["col_attrs/group"] = np.array(["IFN-&#946;"] * 12, "S")
        root["col_attrs/umap"] = np.ones((12, 2))
    assert_is_study(found := read(path))
    assert found.cells.to_dict("list") == {"group": ["IFN-β"] * 12}


def test_labels_that_are_not_utf8_stay_apart(study, tmp_path, read):
    with h5py.File(path := tmp_path / "a.loom", "w") as root:
        root["matrix"] = study.X.T.toarray()
        root["row_attrs/Gene"] = np.array(study.var_names, "S")
        root["col_attrs/donor"] = np.array([name.encode("latin-1") for name in ["Müller", "Möller"] * 6])
    assert read(path).cells["donor"].nunique() == 2


def test_zarr_zipped_incomplete_or_pickled(study, tmp_path, read, refusal, assert_is_study):
    study.write_zarr(store := tmp_path / "a.zarr")
    assert_is_study(read(shutil.make_archive(store, "zip", tmp_path, store.name)))
    for array in ("data", "indptr"):
        next((store / "X" / array).rglob("0")).unlink()
        assert f"incomplete: X/{array}" in refusal(store)
    description = next(
        file for file in (store / "X/indptr").iterdir() if file.name in (".zarray", "zarr.json")
    )
    description.write_text(json.dumps(json.loads(description.read_text()) | {"filters": [{"id": "pickle"}]}))
    assert "pickled" in refusal(store)


R_OBJECTS = """
counts <- matrix(c(1, 0, 2, 3, 0, 4), 2, dimnames = list(c("ACTB", "NA"), c("c1", "c2", "c3")))
sparse <- as(Matrix::Matrix(counts, sparse = TRUE), "CsparseMatrix")
saveRDS(counts, "dense.rds", compress = "xz")
saveRDS(as(sparse, "TsparseMatrix"), "triplets.rds", compress = FALSE)
saveRDS(as.data.frame(t(counts)), "frame.rds")
saveRDS(list(1, 2), "list.rds")
doubled <- 2 * counts
save(counts, doubled, file = "two.rda")

setClass("Assay", representation(counts = "ANY", data = "ANY", meta.features = "ANY"))
setClass("Seurat", representation(assays = "list", meta.data = "ANY", active.ident = "factor"))
cells <- data.frame(donor = as.character(c(1015, NA, 7)), group = factor(c("NA", NA, "\\u03b2")),
                    kept = c(TRUE, NA, FALSE), row.names = c("c3", "c2", "c1"))
assays <- list(SCT = new("Assay", counts = sparse * 3),
               RNA = new("Assay", counts = sparse, data = log1p(sparse)))
identities <- factor(c(c3 = "T", c2 = "T", c1 = "B"))
saveRDS(new("Seurat", assays = assays, meta.data = cells, active.ident = identities), "seurat.rds")
"""


@pytest.mark.r("Matrix")
def test_what_r_saves(tmp_path, write, read, refusal):
    subprocess.run(["Rscript", write("save.R", R_OBJECTS)], cwd=tmp_path, check=True)
    for name in ("dense.rds", "triplets.rds", "frame.rds", "seurat.rds"):
        found = read(tmp_path / name)
        assert found.counts.toarray().tolist() == [[1, 0], [2, 3], [0, 4]]
        assert list(found.genes["gene"]) == ["ACTB", "NA"]
    assert found.cells.astype(object).where(found.cells.notna(), None).to_dict("list") == {
        "donor": ["7", None, "1015"],
        "group": ["β", None, "NA"],
        "kept": [False, None, True],
        "ident": ["B", "T", "T"],
    }
    assert read(tmp_path / "seurat.rds", layer="SCT").counts.sum() == 30
    assert "'counts/counts'" in refusal(tmp_path / "two.rda")
    assert read(tmp_path / "two.rda", layer="doubled").counts.sum() == 20
    assert "no raw counts" in refusal(tmp_path / "list.rds")


EXPERIMENT = """
counts <- Matrix::sparseMatrix(c(1, 2), c(1, 3), x = c(4, 5), dimnames = list(c("a", "b"), c("x", "y", "z")))
assays <- list(counts = DelayedArray::DelayedArray(counts), detected = counts > 0)
saveRDS(SummarizedExperiment::SummarizedExperiment(assays), "experiment.rds")
"""


@pytest.mark.r("SummarizedExperiment")
def test_wrapped_counts_are_read_beside_an_assay_that_is_not(tmp_path, write, read):
    subprocess.run(["Rscript", write("save.R", EXPERIMENT)], cwd=tmp_path, check=True)
    assert read(tmp_path / "experiment.rds").counts.toarray().tolist() == [[4, 0], [0, 0], [0, 5]]
