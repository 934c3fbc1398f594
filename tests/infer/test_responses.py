import numpy as np
import pytest
from support.answers import answered, joined
from support.studies import PAIRED, make_study, nested, paired

from scverdict.infer.ambient import ambient_sources

TYPES = {**PAIRED, "cell_type": "cell_type"}


@pytest.mark.parametrize("samples", [nested(6), paired(6)])
def test_shared_and_specific_responses_are_told_apart(samples):
    sizes = {"a": 40, "b": 20, "c": 20}
    types = {
        name: make_study(samples, genes=400, changed=sizes[name], seed=k) for k, name in enumerate(sizes)
    }
    table = answered(joined(**types), **TYPES).tables["responses"].set_index("gene").sort_index()
    shared, specific, rest = table[:20], table[20:40], table[40:]
    assert (shared["pattern"] == "shared").sum() >= 17
    assert (specific["pattern"] == "specific").sum() >= 17
    assert set(specific["most_different"]) == {"a"}
    assert table.loc[["g000", "g001"], ["up_in", "down_in"]].to_numpy().tolist() == [
        ["a; b; c", ""],
        ["", "a; b; c"],
    ]
    assert 0.015 < (rest["pvalue"] < 0.05).mean() < 0.085


def test_what_donors_share_between_types_is_not_taken_for_noise_or_difference():
    study = make_study(nested(6), cells=80, genes=600, changed=0, sample_sd=0.3)
    study.obs["cell_type"] = np.resize(["a", "b"], study.n_obs)
    assert (answered(study, **TYPES).tables["responses"]["pvalue"] < 0.05).mean() < 0.07


def test_a_joint_response_differs_between_types():
    samples = paired(5, ("ctrl", "stim", "late"))
    study = joined(
        a=make_study(samples, genes=200, changed=10), b=make_study(samples, genes=200, changed=0, seed=1)
    )
    tables = answered(
        study, formula="~ group", hypothesis=["group"], donor="donor", cell_type="cell_type"
    ).tables
    assert set(tables["responses"].head(10)["gene"]) == set(study.var_names[:10])
    assert (tables["responses"].head(10)["changed_in"] == "a").sum() >= 9
    assert "response_sizes" not in tables


def test_the_size_of_a_response_does_not_grow_with_the_cells():
    cells = {"few": 10, "many": 150}
    types = {
        name: make_study(nested(6), size, genes=400, changed=100, log2fc=0.8) for name, size in cells.items()
    }
    types["still"] = make_study(nested(6), 10, genes=400, changed=0, seed=1)
    sizes = answered(joined(**types), **TYPES).tables["response_sizes"].set_index("cell_type")
    assert sizes.loc[["few", "many"], "rms_log2fc"].tolist() == pytest.approx([0.4, 0.4], abs=0.04)
    assert sizes.loc["still", "rms_log2fc"] < sizes.loc["few", "ci_low"] / 2
    assert sizes.loc["few", "ci_low"] < 0.4 < sizes.loc["few", "ci_high"]


@pytest.mark.parametrize(
    ("source_share", "source_effect", "expected"),
    [(1e-2, 3.0, 1), (1e-2, 0.4, -1), (1e-2, -3.0, -1), (3e-4, 3.0, -1)],
    ids=["leak", "the source hardly moves", "it moves the other way", "it has too little"],
)
def test_a_leak_cannot_change_more_than_its_source(source_share, source_effect, expected):
    share, effect = np.array([[1e-4], [source_share]]), np.array([[2.8], [source_effect]])
    found = ambient_sources(share, effect, np.full((2, 1), 0.2), np.ones((2, 1), bool))
    assert found.ravel().tolist() == [expected, -1]
