"""What every row of the catalog promises."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.studies import PAIRED, assert_same_numbers, make_study, paired

import scverdict
from scverdict.catalog import all_workflows

COLUMNS = [
    *("cell_type", "contrast", "workflow", "gene", "symbol", "effect", "effect_scale"),
    *("standard_error", "pvalue", "log10_pvalue", "qvalue", "status"),
]
#: Priors that are centred on the reference make these only nearly symmetric, in the originals too.
NEARLY_SYMMETRIC = {"MAST", "DESeq2"}


@cache
def study():
    # Linnorm needs 500 genes, and the neighbour searches some dozens of cells in a batch.
    return make_study(paired(2), cells=60, genes=520, changed=20)


@cache
def variants(shared_step):
    """Rows that share a correction run together, so that it is computed once per variant."""
    names = [name for name, row in all_workflows().items() if (row.correction or row.weights) == shared_step]
    options = PAIRED | {"workflow": names, "threads": 1}
    before = study().copy()
    shuffled = study()[np.random.default_rng(0).permutation(study().n_obs)].copy()
    tables = {
        "plain": scverdict.test(study(), **options),
        "swapped": scverdict.test(study(), **options | {"reference": "stim"}),
        "shuffled": scverdict.test(shuffled, **options),
        "threaded": scverdict.test(study(), **options | {"threads": 3}),
    }
    assert (before.X != study().X).nnz == 0
    pd.testing.assert_frame_equal(before.obs, study().obs)
    pd.testing.assert_frame_equal(before.var, study().var)
    return tables


@pytest.mark.xdist_group("contract")
@pytest.mark.parametrize("name", all_workflows())
def test_contract(name):
    row = all_workflows()[name]
    for step in row.steps:
        if step.needs:
            pytest.importorskip(step.needs[0])
    tables = variants(row.correction or row.weights)
    plain, swapped, shuffled, threaded = (table[table["workflow"] == name] for table in tables.values())

    assert plain.columns.drop("de_class", errors="ignore").tolist() == COLUMNS
    assert sorted(plain["gene"]) == sorted(study().var_names)
    assert (plain["status"] == "ok").mean() > 0.95, plain["status"].value_counts()
    tested = plain[plain["status"] == "ok"]
    assert np.isfinite(tested[["effect", "log10_pvalue"]]).all(axis=None)
    assert tested["pvalue"].between(0, 1).all()
    assert tested["log10_pvalue"].is_monotonic_increasing
    assert plain.loc[plain["status"] != "ok", "pvalue"].isna().all()

    truth = study().var["true_log2fc"].loc[lambda values: values != 0]
    assert (np.sign(plain.set_index("gene")["effect"][truth.index]) == np.sign(truth)).mean() >= 0.9

    pd.testing.assert_frame_equal(shuffled, plain, check_exact=True)
    pd.testing.assert_frame_equal(threaded, plain, check_exact=True)

    tolerance = 0.02 if row.test.name in NEARLY_SYMMETRIC else 1e-4
    assert_same_numbers(swapped.assign(effect=-swapped["effect"]), plain, rtol=tolerance)


def test_the_catalog_holds_both_papers():
    sources = pd.Series([row.source for row in all_workflows().values()]).value_counts()
    assert (sources["Nguyen 2023"], sources["Li 2023"]) == (46, 3)
