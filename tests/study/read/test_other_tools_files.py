"""Real files that other tools wrote, against the index that comes with them."""

import re
import shutil

import numpy as np
import pytest
from support.reference import SHARED

pytestmark = pytest.mark.shared
FORMATS = SHARED and SHARED / "data" / "formats"
#: Where a file holds several matrices of counts: each one's genes and total.
CHOICES = {
    "10x_h5/v2_two_genomes.h5": {"hg19_chr21": (343, 12), "another_genome": (343, 13)},
    "h5ad/v0.7.8_archive.h5ad": {"X": (20, 302), "raw": (40, 568)},
    "zarr/v0.7.8_archive.zarr.zip": {"X": (20, 302), "raw": (40, 568)},
}


def index():
    lines = (FORMATS / "INDEX.md").read_text().splitlines() if FORMATS else []
    rows = (
        [field.strip(" `") for field in line.strip("|").split(" | ")] for line in lines if line[:3] == "| `"
    )
    return {row[0]: row[-4:-1] for row in rows}


def number(text):
    return int(re.match(r"[\d,]+", text)[0].replace(",", ""))


@pytest.mark.parametrize("name", index())
def test_file_reads_as_listed(name, read, refusal):
    cells, genes, total = index()[name]
    if total == "-":
        assert "no raw counts" in refusal(FORMATS / name)
        return
    if name in CHOICES:
        assert all(f"'{layer}'" in refusal(FORMATS / name) for layer in CHOICES[name])
    for layer, expected in CHOICES.get(name, {None: (number(genes), number(total))}).items():
        found = read(FORMATS / name, layer=layer)
        assert (*found.counts.shape, found.counts.data.sum(dtype=float)) == (number(cells), *expected)
        assert found.genes["gene"].is_unique


@pytest.mark.parametrize(
    "name", [name for name, (*_, total) in index().items() if "/kang_" in name and total != "-"]
)
def test_one_study_is_the_same_in_every_format(name, read):
    expected = read(FORMATS / "h5ad/kang_dense.h5ad")
    metadata = FORMATS / "tables/kang_cell_metadata.csv" if name.startswith("tables") else None
    found = read(FORMATS / name, metadata=metadata)
    np.testing.assert_array_equal(found.counts.toarray(), expected.counts.toarray())
    assert found.genes.equals(expected.genes)
    assert found.cells[expected.cells.columns].astype(str).equals(expected.cells.astype(str))


def test_folder_and_h5_of_one_cell_ranger_run_agree(read):
    folder, h5 = read(FORMATS / "10x_mtx/v3_scanpy"), read(FORMATS / "10x_h5/v3.h5")
    assert (folder.counts != h5.counts).nnz == 0
    assert folder.genes.equals(h5.genes)
    assert list(h5.genes.iloc[0]) == ["ENSG00000279493", "CH507-9B2.2"]


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("h5ad/kang_lognorm_only.h5ad", None),
        ("h5ad/v0.5_pbmc68k_scaled.h5ad", "raw"),
        ("h5ad/scvelo_pancreas.h5ad", "spliced"),
        ("rds/kang_seurat4.rds", "data"),
        ("rds/kang_sce.rds", "logcounts"),
    ],
)
def test_normalised_values_do_not_pass_as_estimates(name, layer, refusal):
    message = refusal(FORMATS / name, layer=layer, estimated_counts=True)
    assert re.search("values look (log-)?normalised", message)


@pytest.mark.parametrize("layer", ["RNA", "counts", "RNA/counts"])
def test_seurat_assay_or_slot_can_be_named(layer, read):
    assert read(FORMATS / "rds/kang_seurat4.rds", layer=layer).counts.sum() == 160_488


def test_categories_of_the_oldest_h5ad_are_labels(tmp_path, read):
    import h5py

    path = shutil.copyfile(FORMATS / "h5ad/v0.5_pbmc68k_scaled.h5ad", tmp_path / "old.h5ad")
    with h5py.File(path, "r+") as root:
        root["X"][...] = 1
    assert "CD14+ Monocyte" in set(read(path).cells["bulk_labels"])


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
@pytest.mark.parametrize(
    "name",
    [
        "10x_h5/v3.h5",
        "h5ad/kang_dense.h5ad",
        "loom/kang_loompy3.loom",
        "rds/kang_sce.rds",
        "rds/seurat_pbmc_small.rda",
        "tables/geo_cbmc_genes_x_cells.csv.gz",
        "tables/kang_r_write_csv.csv",
        "tables/kang_r_write_table.tsv",
        "zarr/v0.7.8_archive.zarr.zip",
    ],
)
def test_truncated_file_gets_one_line(name, share, write, refusal):
    whole = (FORMATS / name).read_bytes()
    path = write(name, whole[: int(share * len(whole))])
    assert re.match(f"{re.escape(str(path))}: .*(truncated|empty)", refusal(path))
