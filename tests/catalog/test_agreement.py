"""Whole workflows, from the files to the table, against the R originals' results."""

from functools import cache

import pytest
from concordance import concordance, signed_log_p
from support.reference import DATASETS, DESIGN, folder, r_result

import scverdict
from scverdict.catalog import all_workflows

#: These do not repeat themselves from seed to seed in R either, and are judged by their scores instead.
RANDOM = ("scMerge", "ZW_BEC", "Scanorama", "scVI", "scGen")
COMPARED = [name for name in all_workflows() if not name.startswith((*RANDOM, "Mixed"))]
#: Under the standard recipe, these are the packages' defaults.
STANDARD = {"DESeq2_Cov": "DESeq2_poscounts_Cov", "edgeR_Cov": "edgeR_default_Cov"}


#: The least concordance of the signed p-values, the effects, and the p-values without their signs.
CLOSE = 0.9998, 0.9998, 0.9998
FLOORS = {
    # Where its prior is a spike, apeglm's effects are its optimiser's noise, and R does not repeat them:
    # a change of 0.01% in the dispersions flips a tenth of the signs. A meta-analysis pools those effects.
    ("small_4b", "Pseudobulk_DESeq2"): (0.88, 0.999, 0.9998),
    ("paper_2b", "Pseudobulk_DESeq2"): (0.87, 0.998, 0.9998),
    ("lowdepth_2b", "Pseudobulk_DESeq2"): (0.999, 0.97, 0.9998),
    ("lowdepth_2b", "DESeq2"): (0.999, 0.997, 0.999),
    ("lowdepth_2b", "DESeq2_Cov"): (0.999, 0.999, 0.999),
    ("lowdepth_2b", "DESeq2_wFisher"): (0.98, 0.83, 0.99),
    ("lowdepth_2b", "DESeq2_FEM"): (0.9, 0.9, 0.9),
    ("lowdepth_2b", "DESeq2_REM"): (0.88, 0.96, 0.88),
    # zinbwave stops far below the likelihood's maximum here.
    **{
        ("lowdepth_2b", f"ZW_{test}{end}"): (0.98, 0.97, 0.975)
        for test in ("edgeR", "DESeq2")
        for end in ("", "_Cov")
    },
    ("lowdepth_2b", "Seurat_Wilcox"): (0.999, 0.999, 0.998),
    ("lowdepth_2b", "monocle"): (0.9995, 0.9995, 0.9995),
}


@cache
def native(dataset, recipe):
    names = COMPARED if recipe == "paper" else list(STANDARD)
    return scverdict.test(folder(dataset), **DESIGN, workflow=names, recipe=recipe).set_index("gene")


def assert_agrees(ours, theirs, floors):
    ours = ours.loc[theirs.index]
    finite = theirs["effect"].abs() < float("inf")
    assert concordance(signed_log_p(ours), signed_log_p(theirs)) >= floors[0]
    assert concordance(ours["effect"][finite].fillna(0), theirs["effect"][finite]) >= floors[1]
    assert concordance(*(signed_log_p(table.assign(effect=1)) for table in (ours, theirs))) >= floors[2]


@pytest.mark.parametrize("dataset", DATASETS)
def test_the_paper_recipe_agrees_with_r(dataset, subtests):
    table = native(dataset, "paper")
    compared = [name for name in COMPARED if len(r_result(dataset, name))]
    assert len(compared) >= 39
    for name in compared:
        with subtests.test(name):
            ours, floors = table[table["workflow"] == name], FLOORS.get((dataset, name), CLOSE)
            assert_agrees(ours, r_result(dataset, name), floors)


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("name", STANDARD)
def test_the_standard_recipe_agrees_with_the_packages_defaults(dataset, name):
    table = native(dataset, "standard")
    assert_agrees(table[table["workflow"] == name], r_result(dataset, STANDARD[name]), CLOSE)
