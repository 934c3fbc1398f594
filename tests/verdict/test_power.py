import numpy as np
import pandas as pd
import pytest
from support.commands import read_output, run_command
from support.studies import PAIRED, make_study, nested, paired

import scverdict


def with_age(donors):
    """Unpaired, with a covariate that goes with the group."""
    return [s | {"age": k % 4 + 2 * (s["group"] == "stim")} for k, s in enumerate(nested(donors))]


def share_found(samples, settings, **options):
    tables = [
        scverdict.test(make_study(samples, **settings, seed=seed), **PAIRED | options) for seed in (1, 2, 3)
    ]
    return sum((table.query("gene < 'g100'")["qvalue"] < 0.05).mean() for table in tables) / 3


@pytest.mark.parametrize(
    ("layout", "options"), [(nested, {}), (paired, {}), (with_age, {"covariate": "age"})]
)
def test_a_small_pilot_gives_the_donors_that_find_four_genes_in_five(layout, options):
    settings = {"cells": 25, "genes": 1000, "changed": 100, "log2fc": np.log2(1.5), "sample_sd": 0.2}
    pilot = make_study(layout(8 if options else 4), **settings)
    predicted = scverdict.power(pilot, **PAIRED | options, fold_change=1.5)
    (needed,) = pd.DataFrame(predicted.attrs["donors_needed"]).query("pilot_cells")["donors_all_genes"]
    assert share_found(layout(int(needed)), settings, **options) == pytest.approx(0.8, abs=0.1)
    expected = predicted.query("donors == 12 and pilot_cells")["power"].item()
    assert share_found(layout(12), settings, **options) == pytest.approx(expected, abs=0.1)


def test_the_command_writes_curves_that_rise_with_donors_cells_and_effect(tmp_path):
    make_study(nested(), genes=200).write_h5ad(tmp_path / "pilot.h5ad")
    assert run_command("power", tmp_path / "pilot.h5ad", "-o", tmp_path, **PAIRED).exit_code == 0
    table = read_output(tmp_path / "power.tsv")
    for fixed in (["cells", "log2fc"], ["donors", "log2fc"], ["donors", "cells"]):
        assert table.groupby(fixed)["power"].is_monotonic_increasing.all()
    needed = read_output(tmp_path / "donors_needed.tsv").query("pilot_cells and fold_change == 2")
    assert (
        f"takes {needed['donors'].item():.0f} donors per group for a 2-fold"
        in (tmp_path / "report.html").read_text()
    )


@pytest.mark.parametrize(("cells", "sample_sd", "helps"), [(10, 0.02, True), (200, 0.3, False)])
def test_it_says_whether_more_cells_help_and_when_no_number_would_do(cells, sample_sd, helps):
    pilot = make_study(nested(), cells=cells, genes=200, sample_sd=sample_sd)
    rows = scverdict.power(pilot, **PAIRED, fold_change=[1.01, 1.3]).attrs["donors_needed"]
    tiny, small = pd.DataFrame(rows).query("pilot_cells").itertuples()
    assert np.isnan(tiny.donors)
    assert small.donors > 3
    assert small.more_cells_help == helps


def test_a_fold_change_must_be_above_one():
    with pytest.raises(scverdict.InputError, match=r"--fold-change takes a number from 1\.01"):
        scverdict.power(make_study(nested()), **PAIRED, fold_change=0.58)


def test_a_pilot_without_replicates_is_refused():
    with pytest.raises(scverdict.InputError, match="needs a pilot with --donor"):
        scverdict.power(make_study(nested(1)), **PAIRED, cells_are_replicates=True)
