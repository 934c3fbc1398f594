import anndata
import numpy as np
import pandas as pd
import pytest
from answers.designs import EFFECT, design_of
from answers.proportions import drawn, propeller
from pandas.testing import assert_frame_equal
from support.answers import answered
from support.studies import PAIRED, nested, paired

from scverdict.infer import proportions

SHARES = np.array([0.4, 0.25, 0.15, 0.1, 0.07, 0.03])
TYPES = {**PAIRED, "cell_type": "cell_type"}


def study_of(samples, cells=600, seed=0):
    """The second type is cut to a third where the sample's dose is 1, or else its group "stim"."""
    rng, rows = np.random.default_rng(seed), []
    for sample in samples:
        shares = SHARES * rng.lognormal(0, 0.1, 6)
        shares[1] /= 3 ** sample.get("dose", sample["group"] == "stim")
        rows += [
            {**sample, "cell_type": f"t{kind}"} for kind in rng.choice(6, cells, p=shares / shares.sum())
        ]
    return anndata.AnnData(rng.poisson(3, (len(rows), 12)), pd.DataFrame(rows).rename(index=str))


def table_of(data, **options):
    return answered(data, **options).tables["proportions"].set_index("cell_type")


@pytest.mark.parametrize("scenario", [(20, 300, 0.6, False), (10, 300, 0.8, True)])
def test_one_type_cut_to_a_third_moves_no_other(scenario):
    rows = []
    for seed in range(120):
        counts, group, donor, cut = drawn(np.random.default_rng(seed), *scenario)
        (table,) = proportions.test_proportions(counts, design_of(group, donor), [EFFECT])
        called, theirs = table["qvalue"] < 0.05, propeller(counts, group, donor) < 0.05
        rows.append(
            [
                table["log2fc"][cut],
                1 - called[cut] / called.sum() if called.any() else 0,
                called[cut],
                theirs[cut],
            ]
        )
    log2fc, false_share, power, their_power = np.mean(rows, axis=0)
    assert log2fc == pytest.approx(-np.log2(3), abs=0.08)
    assert false_share <= 0.05 + 2 * np.std(rows, axis=0)[1] / np.sqrt(len(rows))
    assert power > 0.6
    assert power > their_power - 0.05


@pytest.mark.parametrize("samples", [nested(5), paired(5), paired(3) + nested(3)])
def test_every_sample_counts_whatever_min_cells_is(samples):
    study = study_of(samples)
    table = table_of(study, **TYPES)
    assert list(table.index[table["called"]]) == ["t1"]
    assert table.loc["t1", "ci_low"] < -np.log2(3) < table.loc["t1", "ci_high"]
    assert_frame_equal(table_of(study[::-1], **TYPES, min_cells=100), table)


def test_sums_with_their_cell_numbers_give_the_same():
    study = study_of(nested(4))
    grouped = study.to_df().groupby([study.obs[name] for name in study.obs])
    obs = grouped.size().reset_index(name="n").rename(index=str)
    sums = anndata.AnnData(grouped.sum().to_numpy(), obs)
    assert_frame_equal(table_of(sums, **TYPES, cell_counts="n"), table_of(study, **TYPES))
    assert "proportions" not in answered(sums, **TYPES, min_cells=1).tables


def test_covariates_of_single_cells_are_left_out():
    study = study_of(nested(4))
    study.obs["fine"] = study.obs["cell_type"] + np.resize(["a", "b"], study.n_obs)
    study.obs["score"] = (study.obs["cell_type"] == "t1") + np.random.default_rng(0).normal(
        0, 0.1, study.n_obs
    )
    assert_frame_equal(table_of(study, **TYPES, covariate=["fine", "score"]), table_of(study, **TYPES))


def test_a_slope_and_a_joint_test_over_visits():
    samples = [{"donor": f"d{k}", "group": f"v{day}", "dose": day / 2} for k in range(5) for day in range(3)]
    study, options = study_of(samples), {"donor": "donor", "cell_type": "cell_type"}
    slope = table_of(study, condition="dose", **options)
    joint = table_of(study, formula="~ group", hypothesis=["group"], **options)
    assert slope.loc["t1", "log2fc"] == pytest.approx(-np.log2(3), abs=0.3)
    assert list(joint.index[joint["called"]]) == ["t1"]
    assert joint["log2fc"].isna().all()


@pytest.mark.parametrize(
    "counts", [[[50, 0]] * 4 + [[50, 30]] * 4, [[20, 20, 20]] * 8, [[900, 40, 0]] * 7 + [[0, 0, 1]]]
)
def test_absent_types_and_equal_numbers_give_finite_answers(counts):
    design = design_of(np.arange(8) // 4, np.arange(8))
    (table,) = proportions.test_proportions(np.array(counts), design, [EFFECT])
    assert np.isfinite(table.to_numpy(float)).all()
    assert (table["qvalue"] < 0.05).any() == (len(counts[0]) == 2)
