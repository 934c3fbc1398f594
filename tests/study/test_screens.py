"""Many conditions against one control."""

import numpy as np
from support.studies import PAIRED, assert_same_numbers, make_study, paired

import scverdict
from scverdict.options import Options
from scverdict.study.prepare import prepare

LEVELS = ("ctrl", "stim", *(f"ko{number}" for number in range(28)))
STUDY = make_study(paired(3, LEVELS), cells=40, genes=100)


def test_a_screen_is_fitted_in_small_models_that_each_have_the_control():
    study, _ = prepare(STUDY, Options.parse(PAIRED))
    assert [len(one.hypotheses) for one in study.cell_types] == [7, 7, 7, 7, 1]
    assert study.samples["used"].all()
    table = scverdict.test(STUDY, **PAIRED)
    calls = table[table["qvalue"] < 0.05].groupby("contrast").size()
    assert (table["contrast"].nunique(), calls["stim vs ctrl"] >= 6, calls.sum() <= 12) == (29, True, True)
    assert len(prepare(STUDY, Options.parse(PAIRED | {"hypothesis": "group"}))[0].cell_types) == 1


def test_which_levels_share_a_model_does_not_follow_from_their_names():
    renamed, names = (
        STUDY.copy(),
        dict(zip(LEVELS[2:], np.random.default_rng(0).permutation(LEVELS[2:]), strict=True)),
    )
    renamed.obs["group"] = renamed.obs["group"].replace(names)
    tables = (scverdict.test(one, **PAIRED).query("contrast == 'stim vs ctrl'") for one in (STUDY, renamed))
    assert_same_numbers(*tables, rtol=1e-6)
