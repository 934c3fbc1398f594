"""Features that are not genes, and genes that are split over several columns."""

import anndata
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Variable names are not unique")
#: Real names that come close to a platform's mark.
GENES = [
    "HLA-A",
    "H2-Ab1",
    "ERCC1",
    "ABCA1",
    "ADTRP",
    "NEGR1",
    "PROC",
    "RP11-34P13.7",
    "NKX2-1",
    "ab",
    "mt-Co1",
]


def with_features(names, **columns):
    return anndata.AnnData(np.arange(1.0, len(names) + 1)[None], var=pd.DataFrame(columns, names))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("CD11|ITGAM|AHS0005|pAbO", "antibodies"),
        ("CD3_TotalSeqB", "antibodies"),
        ("ADT-CD4", "antibodies"),
        ("CD8_PROT", "antibodies"),
        ("SampleTag01_hs|stAbO", "sample tags"),
        ("HTO1", "sample tags"),
        ("CMO301", "sample tags"),
        ("sgRNA_TP53_1", "guides"),
        ("chr1:9790-10675", "peaks"),
        ("NegControlProbe_00042", "controls"),
        ("ERCC-00002", "spike-ins"),
        ("__no_feature", "unassigned reads"),
    ],
)
def test_a_mark_in_the_name(name, kind, read):
    found = read(with_features([name, *GENES]))
    assert list(found.genes["gene"]) == GENES and found.counts.toarray()[0, 0] == 2
    assert found.notes[0].message == f"1 of 12 features are not genes (1 {kind}): {name!r}."


@pytest.mark.parametrize(
    ("gene", "other"), [("GEX", "ADT"), ("rna", "protein"), ("Gene Expression", "Custom"), ("mRNA", "Peaks")]
)
def test_a_column_of_types_under_any_name(gene, other, read):
    found = read(with_features(["CD4.1", *GENES], Art=[other] + [gene] * len(GENES)))
    assert list(found.genes["gene"]) == GENES


def test_a_matrix_of_antibodies_alone_is_meant(read):
    assert len(read(with_features(["ADT_CD4", "ADT_CD8"])).genes) == 2


@pytest.mark.parametrize(
    "ends", [("", "-U", "-A"), ("-S", "-U", "-A"), ("_spliced", "_unspliced", ".ambiguous")]
)
def test_the_parts_of_a_gene_are_summed(ends, read):
    found = read(with_features([gene + end for end in ends for gene in ("HLA-A", "HLA-B", "LYZ")]))
    assert list(found.genes["gene"]) == list(found.genes["symbol"]) == ["HLA-A", "HLA-B", "LYZ"]
    assert found.counts.toarray().tolist() == [[12, 15, 18]]


def test_the_parts_may_be_marked_in_a_column(read):
    found = read(with_features(["CD4", "LYZ"] * 2, state=["spliced"] * 2 + ["unspliced"] * 2))
    assert found.counts.toarray().tolist() == [[4, 6]]


def test_genes_that_end_like_a_part_stay(read):
    names = ["HLA-A", "HLA-S", "HLA-U", *GENES[1:]]
    assert list(read(with_features(names)).genes["gene"]) == names
