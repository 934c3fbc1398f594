"""Several files as one study."""

import numpy as np
import pytest

from scverdict.options import Options
from scverdict.study.read import input_files
from scverdict.study.read.files import STAGED


@pytest.fixture
def sheet(study, tmp_path, write):
    """Two formats, with the genes in opposite orders."""
    write("study/files/b.csv", study[6:].to_df().T[::-1].to_csv())
    study[:6].copy().write_h5ad(tmp_path / "study/files/a.h5ad")
    return write(
        "study/sheet.csv", "\ufeffSamples\r\n Path ;lane\r\nfiles/a.h5ad ;01\r\n;\r\nfiles/b.csv;1\r\n"
    )


def test_files_are_aligned_by_gene(sheet, read, assert_is_study):
    found = read(sheet)
    assert_is_study(found)
    assert list(found.cells["lane"]) == ["01"] * 6 + ["1"] * 6
    assert list(found.cells["donor"].isna()) == [False] * 6 + [True] * 6


def test_staged_files_stand_in_for_their_names(sheet, tmp_path, monkeypatch, read, assert_is_study):
    moved = (sheet.parent / "files/b.csv").rename(tmp_path / "staged.csv")
    monkeypatch.setitem(STAGED, ("s3://bucket/sheet.csv", False), sheet)
    monkeypatch.setitem(STAGED, ("files/b.csv", True), moved)
    assert_is_study(read("s3://bucket/sheet.csv"))


def test_input_files_lists_all_that_is_read(sheet, write):
    metadata = write("m.csv", "lane,x\n01,a\n1,b\n")
    files = input_files(sheet, Options(metadata=str(metadata)))
    assert files == [sheet, sheet.parent / "files/a.h5ad", sheet.parent / "files/b.csv", metadata]


def test_a_gene_that_one_file_lacks_does_not_become_zeros(study, sheet, write, read, refusal):
    write("study/files/b.csv", study[6:, 1:].to_df().to_csv())
    found = read(sheet)
    np.testing.assert_array_equal(found.counts.toarray(), study.X[:, 1:].toarray())
    assert found.notes[-1].kind == "warning" and "'ISG15'" in found.notes[-1].message
    write("study/files/b.csv", study[6:].to_df().add_prefix("ENSG_").to_csv())
    assert "one kind of gene ID" in refusal(sheet)


def test_long_form_omits_only_zeros_and_barcodes_may_recur(write, read):
    write("a.tsv", "gene\tcell\tcount\nx\tAAAC\t1\n")
    write("b.tsv", "gene\tcell\tcount\ny\tAAAC\t2\n")
    sheet = write("sheet.csv", "sample,path\ns1,a.tsv\ns2,b.tsv\n")
    found = read(sheet, metadata=write("m.csv", "sample,barcode,type\ns2,AAAC,B\ns1,AAAC,T\n"))
    assert found.counts.toarray().tolist() == [[1, 0], [0, 2]]
    assert list(found.cells["type"]) == ["T", "B"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("", "has no path"),
        ("files/c.h5ad", "c.h5ad: There is no such file"),
        ("./files/a.h5ad", "more than once"),
        ("sheet.csv", "another sample sheet"),
        ("https://example.org/a.h5ad", "is a URL"),
    ],
)
def test_a_bad_row_is_named(entry, cause, sheet, refusal):
    sheet.write_text(f"sample,path\ns1,files/a.h5ad\ns2,{entry}\n")
    assert cause in refusal(sheet)
