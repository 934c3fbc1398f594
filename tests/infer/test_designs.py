"""Every answer, under designs other than two groups."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from support.answers import answered, joined, write_sets
from support.studies import make_study, nested, paired

from scverdict.core.kernel import use_threads

VISITS = [
    {**sample, "day": day, "pool": f"p{(k + day) % 3}", "dose": (sample["group"] == "stim") * day / 2}
    for k, sample in enumerate(nested(5))
    for day in range(3)
]
KNOCKOUTS = paired(4, ["ctrl", "stim", *(f"ko{k}" for k in range(12))])
DESIGNS = {
    "an interaction, in pools": (
        VISITS,
        {"formula": "~ group * day + (1 | pool)", "hypothesis": ["group:day"]},
    ),
    "batches as donors": (
        paired(5),
        {"condition": "group", "reference": "ctrl", "donor": None, "batch": "donor"},
    ),
    "a screen": (KNOCKOUTS, {"condition": "group", "reference": "ctrl"}),
}


def study_of(samples):
    """Twelve genes respond in "a" alone, and "c" is cut to a third."""
    fewer = [{**one, "cells": int(90 / 3 ** one.get("dose", one["group"] == "stim"))} for one in samples]
    types = {"a": (samples, 12), "b": (samples, 0), "c": (fewer, 0), "d": (samples, 0)}
    return joined(
        **{name: make_study(own, 30, 80, changed=n, seed=ord(name)) for name, (own, n) in types.items()}
    )


@pytest.mark.parametrize("name", DESIGNS)
def test_each_answer_finds_what_was_planted(tmp_path, name):
    samples, options = DESIGNS[name]
    sets = write_sets(tmp_path, up=range(0, 12, 2), still=range(20, 30))
    tables = answered(
        study_of(samples), cell_type="cell_type", gene_sets=sets, **{"donor": "donor"} | options
    ).tables
    first = tables["gene_sets"].nsmallest(1, "pvalue").iloc[0]
    assert (first["cell_type"], first["gene_set"], first["direction"]) == ("a", "up", "up")
    assert first["qvalue"] < 0.01
    called = tables["proportions"].query("called")
    assert called[["cell_type", "contrast"]].to_numpy().tolist() == [["c", first["contrast"]]]
    responses = tables["responses"].nsmallest(12, "pvalue")
    assert set(responses["gene"]) == {f"g{k:03}" for k in range(12)}
    assert tables["response_sizes"].nlargest(1, "rms_log2fc")["cell_type"].item() == "a"
    assert not tables["variance"].duplicated(["cell_type", "gene"]).any()


def test_the_order_of_the_cells_and_the_threads_change_nothing(tmp_path):
    samples, options = DESIGNS["an interaction, in pools"]
    study, sets = study_of(samples), write_sets(tmp_path, up=range(0, 12, 2), still=range(20, 30))
    options = options | {"donor": "donor", "cell_type": "cell_type", "gene_sets": sets}
    with use_threads(1):
        plain = answered(study, **options).tables
    with use_threads(3):
        shuffled = answered(study[np.random.default_rng(0).permutation(study.n_obs)], **options).tables
    for name, table in plain.items():
        assert_frame_equal(shuffled[name], table, rtol=1e-7)
