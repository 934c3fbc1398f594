"""Input whose rows are sums: a run's samples.h5ad, or any pseudobulk."""

import anndata
import numpy as np
import pytest
from support.commands import run_command
from support.studies import PAIRED, assert_same_numbers, make_study, nested

import scverdict

ON_SAMPLES = ["Mixed", "Pseudobulk_edgeR_Cov", "Pseudobulk_limmavoom_Cov"]
KEY = ("cell_type", "workflow", "gene")
SAMPLES = [
    sample
    | {"sample": f"{sample['donor']}_{visit}", "age": 20 + k**2 % 17, "type": kind, "cells": 20 + 5 * k}
    for k, sample in enumerate(nested(5))
    for visit in range(1 + k % 2)
    for kind in "BT"
]
OPTIONS = PAIRED | {"sample": "sample", "cell_type": "type", "workflow": ON_SAMPLES}


@pytest.fixture(scope="module")
def study():
    study = make_study(SAMPLES, genes=200, changed=20)
    rng = np.random.default_rng(0)
    study.obs["lane"], study.obs["stress"] = (
        rng.choice(list("abc"), study.n_obs),
        rng.normal(size=study.n_obs),
    )
    return study


def test_samples_h5ad_answers_the_same_question_and_others_as_the_cells_do(study, tmp_path):
    study.copy().write_h5ad(tmp_path / "cells.h5ad")
    first = OPTIONS | {"batch": "lane", "covariate": "stress", "exclude": "donor=ctrl_0"}
    assert run_command("test", tmp_path / "cells.h5ad", "-o", tmp_path / "out", **first).exit_code == 0
    for options in (first, first | {"covariate": "age"}, first | {"sample": None, "covariate": None}):
        again = scverdict.test(tmp_path / "out" / "samples.h5ad", **options)
        assert_same_numbers(again, scverdict.test(study, **options), rtol=1e-5, by=KEY)


@pytest.mark.parametrize("sizes", [{"cell_counts": "n"}, {"min_cells": 1}], ids=str)
def test_sums_are_tested_with_or_without_their_cell_numbers(study, sizes):
    keys = [study.obs["sample"], study.obs["type"]]
    labels = study.obs.assign(n=1).groupby(keys).agg({"donor": "first", "group": "first", "n": "sum"})
    sums = anndata.AnnData(
        study.to_df().groupby(keys).sum().to_numpy(), labels.reset_index().rename(index=str), study.var
    )
    found, expected = (scverdict.test(data, **OPTIONS | more) for data, more in ((sums, sizes), (study, {})))
    assert_same_numbers(*(table[table["workflow"] != "Mixed"] for table in (found, expected)), by=KEY)
    calls = found.query("workflow == 'Mixed' and qvalue < 0.05")["gene"].map(study.var["true_log2fc"])
    assert ((calls != 0).sum(), (calls == 0).sum() <= 4) == (40, True)
    assert scverdict.analyze(sums, **OPTIONS | sizes).genes["called"].sum() >= 40
