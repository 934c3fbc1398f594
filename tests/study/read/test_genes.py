"""Gene IDs and symbols."""

import anndata
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")


def with_genes(names, **columns):
    return anndata.AnnData(np.arange(1.0, len(names) + 1)[None], var=pd.DataFrame(columns, names))


def test_duplicates_stay_apart_beside_their_symbol(read):
    found = read(with_genes(["TBCE", "TBCE", "TBCE-1", ""]))
    assert list(found.genes["gene"]) == ["TBCE", "TBCE-2", "TBCE-1", "unnamed-1"]
    assert list(found.genes["symbol"][:3]) == ["TBCE", "TBCE", "TBCE-1"]
    assert found.counts.toarray().tolist() == [[1, 2, 3, 4]]
    assert found.notes[0].kind == "warning" and "'TBCE'" in found.notes[0].message


@pytest.mark.parametrize(
    "date", ["1-Mar", "02-Sep", "Sep-02", "1. Mrz", "X1.Mar", "2021-03-01", "3/1/2021", "44256", "2.31E+19"]
)
def test_dates_are_kept_and_listed(date, read):
    names = [date, "ACTB", date, "CD4", "LYZ"]
    found = read(with_genes(names))
    assert list(found.genes["symbol"]) == names and found.genes["gene"].is_unique
    assert "look like dates" in found.notes[0].message and repr(date) in found.notes[0].message


@pytest.mark.parametrize(
    "names",
    [["MARCH1", "SEPT2", "Oct-4", "DEC1", "2310009E13Rik", "nan", "NA", "7SK"], ["44256", "920", "1"]],
)
def test_real_names_raise_no_warning(names, read):
    assert read(with_genes(names)).notes == ()


@pytest.mark.parametrize(
    "adata",
    [
        with_genes(["CD4", "LYZ"], gene_ids=["ENSG01", "ENSG02"]),
        with_genes(["ENSG01", "ENSG02"], feature_name=pd.Categorical(["CD4", "LYZ"])),
        with_genes(["0", "1"], ID=["ENSG01", "ENSG02"], Symbol=["CD4", "LYZ"]),
    ],
)
def test_id_and_symbol_are_both_found(adata, read):
    assert read(adata).genes.to_dict("list") == {"gene": ["ENSG01", "ENSG02"], "symbol": ["CD4", "LYZ"]}


def test_only_gene_expression_is_read(read, refusal):
    found = read(with_genes(["CD4_ab", "CD4"], feature_types=["Antibody Capture", "Gene Expression"]))
    assert list(found.genes["gene"]) == ["CD4"] and found.counts.toarray().tolist() == [[2]]
    assert "no genes" in refusal(with_genes(["CD4_ab"], feature_types=["Antibody Capture"]))
    assert len(read(with_genes(["CD4", "XIST"], feature_type=["protein_coding", "lncRNA"])).genes) == 2
