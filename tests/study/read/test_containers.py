"""Counts beside corrected values, other modalities and extras, as R and Python tools save them."""

import subprocess
from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pytest
from anndata.io import write_elem

R_MISSING = -(2**31)


def test_seuratdisk_factors_and_bare_gene_names(study, tmp_path, read, assert_is_study):
    def frame(group, names, **columns):
        group.attrs.update({"_index": "_index", "encoding-type": "dataframe", "encoding-version": "0.1.0"})
        group.attrs["column-order"] = np.array(list(columns), h5py.string_dtype())
        group.update({"_index": np.array(names, h5py.string_dtype()), **columns})

    with h5py.File(path := tmp_path / "a.h5ad", "w") as root:
        write_elem(root, "X", study.X.log1p())
        write_elem(root.create_group("raw"), "X", study.X)
        site, age = np.array([[2, 0, R_MISSING] * 4, [30, R_MISSING, 50] * 4], np.int32)
        frame(root.create_group("obs"), study.obs_names, site=site, age=age)
        frame(root.create_group("var"), study.var_names, mean=np.ones(8))
        root["obs/__categories/site"] = np.array(["north", "south", "west"], h5py.string_dtype())
        root["raw/var/_index"] = np.array(study.var_names, h5py.string_dtype())
    assert_is_study(found := read(path))
    cells = found.cells[:3].astype(object)
    assert cells.where(cells.notna(), None).to_dict("list") == {
        "site": ["west", "north", None],
        "age": [30, None, 50],
    }


def test_mudata_gives_its_rna(study, tmp_path, read, assert_is_study):
    modalities = {
        "prot": anndata.AnnData(study.X[:, :2] * 9),
        "rna": anndata.AnnData(study.X, study.obs[[]], study.var),
    }
    with h5py.File(path := tmp_path / "a.h5mu", "w") as root:
        write_elem(root, "obs", study.obs[::-1])
        write_elem(root, "mod", modalities)
    for data in (path, SimpleNamespace(mod=modalities, obs=study.obs[::-1])):
        assert_is_study(found := read(data))
        assert found.cells["donor"].tolist() == study.obs["donor"].tolist()
    assert read(path, layer="prot").counts.shape == (12, 2)


def test_sct_counts_are_known_by_the_totals_that_seurat_records(study, read, refusal, assert_is_study):
    corrected = anndata.AnnData(study.X.minimum(2), study.obs, study.var)
    corrected.obs = study.obs.assign(nCount_RNA=study.X.sum(axis=1).A1, nCount_SCT=corrected.X.sum(axis=1).A1)
    assert "SCTransform" in refusal(corrected)
    assert read(corrected, layer="X").counts.max() == 2
    corrected.layers["umi"] = study.X
    assert_is_study(read(corrected))


R_OBJECTS = """
suppressMessages(library(SummarizedExperiment))
counts <- matrix(c(1, 0, 2, 3, 0, 4), 2, dimnames = list(c("ACTB", "LYZ"), c("c1", "c2", "c3")))
cells <- data.frame(donor = c("a", "b", "c"), row.names = colnames(counts))
setClass("Assay", representation(counts = "ANY"))
setClass("SCTAssay", contains = "Assay")
setClass("Assay5", representation(layers = "list", cells = "ANY", features = "ANY"))
setClass("Seurat", representation(misc = "list", assays = "list", meta.data = "ANY"))
seurat <- function(..., misc = list(), meta = cells)
  new("Seurat", misc = misc, assays = list(...), meta.data = meta)
raw <- new("Assay", counts = counts)

saveRDS(seurat(norm = new("SCTAssay", counts = counts * 2), originalexp = raw), "renamed_sct.rds")

setClass("Experiment", contains = "SummarizedExperiment",
         representation(int_colData = "ANY", int_metadata = "list"))
setClass("ByColumn", representation(se = "ANY"))
alternatives <- DataFrame()
alternatives@listData <- list(RNA = new("ByColumn", se = SummarizedExperiment(list(counts = counts))))
internal <- DataFrame()
internal@listData <- list(altExps = alternatives)
main <- SummarizedExperiment(list(counts = counts * 2), colData = cells)
main <- new("Experiment", main, int_colData = internal, int_metadata = list(mainExpName = "SCT"))
saveRDS(main, "altexp.rds")

tags <- matrix(50, 1, 3, dimnames = list("CD4.1", colnames(counts)))
layers <- list("counts.Gene Expression.1" = counts[, 1:2],
               "counts.Antibody Capture.1" = tags[, 1:2, drop = FALSE],
               "counts.Custom.1" = tags[, 1:2, drop = FALSE], "counts.AB" = counts[, 3, drop = FALSE])
members <- function(all, axis) `rownames<-`(sapply(layers, function(layer) all %in% axis(layer)), all)
typed <- new("Assay5", layers = layers, cells = members(c(colnames(counts), "c4"), colnames),
             features = members(c("ACTB", "LYZ", "CD4.1"), rownames))
saveRDS(seurat(RNA = typed, meta = rbind(cells, c4 = "d")), "typed.rds")

code <- parse(text = "function(x) sapply(x, function(y) { y + 1 })", keep.source = TRUE)
with_source <- compiler::cmpfun(eval(code))
crowded <- new.env(hash = FALSE)
for (number in 1:2000) assign(paste0("v", number), number, crowded)
extras <- list(glm(dist ~ speed, poisson, cars), loess(dist ~ speed, cars), paste, sum, with_source, crowded,
               as.raw(1:3), as.environment("package:stats"), getGeneric("assay"),
               (function(lazy) environment())(1 + 1))
suppressWarnings(saveRDS(seurat(RNA = raw, misc = extras), "extras.rds"))
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    (folder / "save.R").write_text(R_OBJECTS)
    subprocess.run(["Rscript", "save.R"], cwd=folder, check=True)
    return folder


@pytest.mark.r("SummarizedExperiment")
@pytest.mark.parametrize("name", ["renamed_sct", "altexp", "typed", "extras"])
def test_the_raw_counts_of_genes_in_an_r_object(name, saved, read):
    found = read(saved / f"{name}.rds")
    assert found.counts.toarray().tolist() == [[1, 0], [2, 3], [0, 4]]
    assert found.cells["donor"].tolist() == ["a", "b", "c"]


@pytest.mark.r("SummarizedExperiment")
def test_what_seurats_layers_leave_out_is_counted(saved, read):
    assert [note.message for note in read(saved / "typed.rds").notes if note.kind == "dropped"] == [
        "1 of 4 cells have annotations, but are not in the matrix of counts.",
        "1 of 3 features are not genes (1 Antibody Capture): 'CD4.1'.",
    ]
