"""Tables of counts and of annotations, as people and spreadsheets save them."""

import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from scverdict.errors import InputError
from scverdict.study.read.table import find_column, read_table


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED = {
    "clean": str,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs under a .csv name": lambda text: text.replace(",", "\t"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "empty rows": lambda text: "\n,,\n" + text.replace("\n", "\n,,,\n\n"),
    "title": lambda text: "Table S1\n" + text,
    "padded title": lambda text: '"Study 7, exported today",,,\n,,,\n' + text,
    "stray spaces": each_line(lambda line: " " + line.replace(",", " , ") + " "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "empty columns": each_line(lambda line: f",{line},,"),
    "no name over the first column": lambda text: text[text.index(",") + 1 :],
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("by_cell", [True, False])
def test_counts_and_metadata_read_as_the_clean_files_do(study, save, by_cell, write, read, assert_is_study):
    counts = study.to_df().astype(int).rename_axis(index="cell", columns="gene")
    found = read(
        write("counts.csv", save((counts if by_cell else counts.T).to_csv())),
        metadata=write("cells.csv", save(study.obs.rename_axis("cell").to_csv())),
    )
    assert_is_study(found)
    assert found.cells.to_dict("list") == study.obs.to_dict("list")


def test_only_an_empty_field_is_missing(write):
    table = read_table(write("a.tsv", "id\tlabel\n01\tNA\n1\tnan\n1.0\tNone\n1e3\t\n"))
    assert table.to_dict("list") == {"id": ["01", "1", "1.0", "1e3"], "label": ["NA", "nan", "None", None]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id;x\na;1,5\nb;-2\n", ["1.5", "-2"]),
        ("id\tx\na\t1,5E-3\nb\tNA\n", ["1.5E-3", "NA"]),
        ("id\tx\na\t1,234\nb\t7\n", ["1,234", "7"]),
        ('id,x\na,"1,5"\nb,"c;d"\n', ["1,5", "c;d"]),
        ("id,x\na,c;d\nb,e;f\n", ["c;d", "e;f"]),
        ("id,x\na,day 1\nb,day\xa01\n", ["day 1", "day 1"]),
        ("id,x\na,1\nid,x\nb,2\n", ["1", "2"]),
        ("About,,Values\nid,y,x\na,c,1\nb,d,2\n", ["1", "2"]),
        ('"y" "x"\n"a" "c" "B cells"\n"b" "d" "T cells"\n', ["B cells", "T cells"]),
        ("x\nB cells\nT cells\nNK\n", ["B cells", "T cells", "NK"]),
    ],
)
def test_fields(text, expected, write):
    assert list(read_table(write("a.txt", text))["x"]) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n".encode("utf-16"), "UTF-16"),
        ("a,b\n1,Müller\n".encode("cp1252"), "not UTF-8"),
        ("\n\n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b,b\n1,2,3\n", "named 'b'"),
        ("a,b\n1,2\n1,3\n4,5,6\n", "Line 4 has 3 fields"),
        ('a,b\n1,"2\n3,4\n', "quotation mark"),
        ('a,b\n1,"2\n3,"4"\n', "Line 2 has a stray quotation mark"),
        ("a,b,c\n1,2,3\n4,5", "truncated"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(content, cause, write):
    with pytest.raises(InputError, match=f"a.csv: .*{cause}"):
        read_table(write("a.csv", content))


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported from the freezer log"])
    sheet = book.create_sheet()
    for row in (
        ["Samples"],
        [],
        ["donor", "gene", "age"],
        [1, datetime.date(2021, 3, 1), 34.5],
        [1015.0, "NA"],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "00"
    book.save(tmp_path / "a.xlsx")
    expected = {"donor": ["01", "1015"], "gene": ["2021-03-01", "NA"], "age": ["34.5", None]}
    assert read_table(tmp_path / "a.xlsx").to_dict("list") == expected


def test_a_label_merged_down_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Samples"], ["sample", "group"], ["s1", "ctrl"], ["s2"], ["s3", "stim"], ["s4"]):
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert list(read_table(tmp_path / "a.xlsx")["group"]) == ["ctrl", "ctrl", "stim", None]


def test_find_column():
    frame = pd.DataFrame(columns=["Cell  Type", "group", "Group"])
    assert find_column(frame, " cell type", "column") == "Cell  Type"
    assert find_column(frame, "Group", "column") == "Group"
    for name in ("GROUP", "grop"):
        with pytest.raises(InputError, match="Did you mean"):
            find_column(frame, name, "column")


def test_counts_in_a_workbook_or_compressed(study, tmp_path, write, read, assert_is_study):
    study.to_df().T.to_excel(tmp_path / "a.xlsx")
    assert_is_study(read(tmp_path / "a.xlsx"))
    assert_is_study(read(write("a.CSV.gz", gzip.compress(study.to_df().to_csv().encode()))))


def test_annotations_and_totals_are_not_genes(study, write, read, assert_is_study):
    table = pd.concat([study.obs.assign(weight=70)[["weight", "sample", "donor"]], study.to_df()], axis=1)
    table = table.assign(Total=study.to_df().sum(axis=1), visit=3).rename_axis("barcode").reset_index()
    found = read(write("a.csv", table.to_csv()), covariate="visit")
    assert_is_study(found)
    assert list(found.cells) == ["weight", "sample", "donor", "visit"]
    assert list(found.cells["donor"]) == list(study.obs["donor"])


def test_quality_figures_are_not_genes(study, write, read, assert_is_study):
    names = ["n_genes_by_counts", "log1p_total_counts", "total_counts_mt", "pct_counts_mt", "nUMI"]
    figures = pd.DataFrame(7, study.obs_names, names)
    assert_is_study(read(write("a.csv", study.to_df().join(figures).to_csv())))


def test_a_featurecounts_table(write, read):
    text = "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta\tb\nx\t1\t5\t9\t+\t4\t0\t3\n"
    found = read(write("a.txt", text + "y\tX\t5\t9\t-\t4\t2\t1\n__no_feature\t\t\t\t\t\t8\t9\n"))
    assert found.counts.toarray().tolist() == [[0, 2], [3, 1]]


def test_which_way_round_is_never_guessed(write, read, refusal):
    path = write("a.csv", ",p,q,r\nu,1,2,3\nv,4,5,6\n")
    assert "unclear whether the rows" in refusal(path)
    assert read(path, metadata=write("m.csv", "name,group\nu,a\nv,b\n")).counts.shape == (2, 3)
    assert read(path, metadata=write("m.csv", "name,group\np,a\nq,b\nr,b\n")).counts.shape == (3, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene,a,b\nx,1,2\ny,,3\n", "Line 3, column 'a' is empty"),
        ("gene,a,b\nx,1,NA\ny,2,3\n", "Line 2, column 'b' holds 'NA'"),
        ("gene,a,b\nx,1,#REF!\ny,2,3\n", "holds '#REF!'"),
        ("gene;a;b\nx;1;2.000\ny;2;3\n", "thousands separator"),
        ("gene;a;b\nx;1;2,5\ny;2;3\n", "fractional values found, such as 2.5"),
        ("0,1,0\n2,0,0\n0,0,3\n", "must be a header"),
        ("ACTB,CD4,LYZ\n0,1,0\n0,0,2\n0,3,3\n", "first column holds counts"),
        ("gene,cell,count\nx,a,1\nx,a,2\n", "several counts in cell 'a'"),
        ("gene,cell,count,reads\nx,a,1,5\ny,a,2,6\n", "'reads' varies within cell 'a'"),
    ],
)
def test_bad_counts_are_refused_with_their_cause(text, cause, write, refusal):
    assert cause in refusal(write("a.csv", text))


def test_long_form_keys_cells_on_sample_and_barcode(write, read):
    found = read(write("a.csv", "Sample,Cell,Gene,Count\ns1,AAAC,nan,1\ns2,AAAC,nan,2\ns2,AAAC ,y,3\n"))
    np.testing.assert_array_equal(found.counts.toarray(), [[1, 0], [2, 3]])
    assert list(found.cells["Sample"]) == ["s1", "s2"] and list(found.genes["gene"]) == ["nan", "y"]


def test_the_names_may_stand_last(study, write, read, refusal, assert_is_study):
    study.var_names = [f"G{number}" for number in range(8)]
    table = study.to_df().T.astype(int).assign(gene=study.var_names)
    assert_is_study(read(write("counts.csv", table.to_csv(index=False))))
    assert "counts or IDs" in refusal(write("ids.csv", "probe,a,b,gene\n7,1,0,ACTB\n9,2,1,LYZ\n"))


def test_a_date_as_a_day_number_is_no_gene(write, read):
    found = read(write("counts.csv", "cell,visit date,ACTB\na,45293,1\nb,45335,2\n"))
    assert list(found.genes["gene"]) == ["ACTB"]


def test_two_spellings_in_long_form_are_one_gene_unless_they_share_a_cell(write, read):
    found = read(write("long.csv", "cell,gene,count\na,ACTB,1\nb,actb.,2\nc,ACTB,3\na,h,4\na,Dl,5\na,dl,6\n"))
    assert list(found.genes["gene"]) == ["ACTB", "h", "Dl", "dl"]
    assert found.counts.toarray()[:, 0].tolist() == [1, 2, 3]


def test_the_columns_of_a_formula_are_no_genes(write, read):
    path = write("sums.csv", "cell,ACTB,bmi,viral load,size,bs\na,1,22,5,30,1\nb,2,31,9,40,2\n")
    found = read(path, formula="~ bs(bmi, df=3) + `viral load`", cell_counts="size")
    assert list(found.genes["gene"]) == ["ACTB", "bs"]
