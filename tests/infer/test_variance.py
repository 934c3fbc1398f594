import numpy as np
import pytest
from answers.variance import FACTORS, IN_R, OPTIONS, simulated
from numpy.testing import assert_allclose
from support.answers import answered
from support.reference import SHARED
from support.rscript import run_r
from support.studies import PAIRED, make_study, nested


@pytest.mark.r("lme4")
def test_shares_agree_with_lme4():
    data = simulated(genes=300)
    ours = answered(data, **OPTIONS).tables["variance"][:25]
    labels = {name: data.obs[name].factorize()[0] for name in ("donor", "batch", "group")}
    theirs = run_r(
        IN_R, y=np.log(data.X[:, :25] / data.obs[["depth"]].to_numpy()), age=data.obs["age"], **labels
    )
    ours["residual"] += ours["sampling"]
    difference = np.abs(ours[FACTORS].to_numpy() - theirs[FACTORS].to_numpy())
    assert difference.mean() < 0.015
    assert difference.max() < 0.1


def test_with_one_sample_a_donor_the_shares_sum_to_one():
    table = answered(make_study(nested(8), genes=200), **PAIRED).tables["variance"].set_index("gene")
    assert_allclose(table[["group", "donor", "sampling"]].sum(axis=1), 1, atol=1e-3)
    assert table["group"][:6].mean() > 0.85
    assert table["group"][6:].mean() < 0.05


def test_a_factor_may_share_its_name_with_a_column():
    study = make_study(nested(4))
    study.obs = study.obs.rename(columns={"group": "gene"}).assign(sampling=np.repeat(np.arange(8.0) % 3, 40))
    table = answered(study, **PAIRED | {"condition": "gene"}, covariate=["sampling"]).tables["variance"]
    assert table.columns.is_unique
    assert table.select_dtypes("number").shape[1] == 4


@pytest.mark.shared
def test_sex_explains_xist():
    options = {"condition": "group", "reference": "Control", "donor": "donor", "cell_type": "cell_type"}
    table = answered(SHARED / "data" / "velmeshev_asd", **options, covariate=["sex"]).tables["variance"]
    assert (table.query("symbol == 'XIST'")["sex"] > 0.8).tolist() == [True] * 3
    assert table["sex"].median() < 0.02
