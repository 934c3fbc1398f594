import pytest
from support.commands import read_output, run_command
from support.studies import PAIRED, make_study, nested, paired

import scverdict


@pytest.mark.parametrize("layout", [nested, paired])
def test_four_donors_predict_the_power_of_twelve(layout):
    settings = {"cells": 25, "genes": 1000, "changed": 100, "log2fc": 0.5, "sample_sd": 0.2}
    predicted = scverdict.power(make_study(layout(4), **settings), **PAIRED)
    expected = predicted.query("donors == 12 and pilot_cells and log2fc == 0.5")["power"].item()
    tables = [scverdict.test(make_study(layout(12), **settings, seed=seed), **PAIRED) for seed in (1, 2, 3)]
    found = [(table.query("gene < 'g100'")["qvalue"] < 0.05).mean() for table in tables]
    assert sum(found) / 3 == pytest.approx(expected, abs=0.1)


def test_the_command_writes_curves_that_rise_with_donors_cells_and_effect(tmp_path):
    make_study(nested(), genes=200).write_h5ad(tmp_path / "pilot.h5ad")
    assert run_command("power", tmp_path / "pilot.h5ad", "-o", tmp_path, **PAIRED).exit_code == 0
    table = read_output(tmp_path / "power.tsv")
    for fixed in (["cells", "log2fc"], ["donors", "log2fc"], ["donors", "cells"]):
        assert table.groupby(fixed)["power"].is_monotonic_increasing.all()
    assert "Donors per group" in (tmp_path / "report.html").read_text()


def test_a_pilot_without_replicates_is_refused():
    with pytest.raises(scverdict.InputError, match="needs a pilot with --donor"):
        scverdict.power(make_study(nested(1)), **PAIRED, cells_are_replicates=True)
