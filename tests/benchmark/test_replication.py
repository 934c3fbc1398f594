"""The replication suite, on studies whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from support.commands import read_output, run_command
from support.studies import PAIRED, make_study, nested, paired

from scverdict.benchmark.replication.measures import BASELINE, measures


def replication(study, tmp_path, **options):
    study.write_h5ad(tmp_path / "study.h5ad")
    result = run_command(
        "benchmark", "replication", "-o", tmp_path / "out", data=tmp_path / "study.h5ad", **options
    )
    return (
        read_output(tmp_path / "out" / "replication.tsv").set_index("workflow")
        if not result.exit_code
        else result
    )


def test_real_genes_are_confirmed_and_a_test_on_cells_shows_its_false_ones(tmp_path):
    samples = [s | {"type": kind} for s in nested(8) for kind in "BT"]
    study = make_study(samples, cells=30, genes=300, changed=30, sample_sd=0.2)
    table = replication(
        study, tmp_path, **PAIRED, cell_type="type", workflow=["Mixed", "Raw_Wilcox"], splits=4
    )
    assert set(table.index) == {"Mixed", "Raw_Wilcox", BASELINE}
    assert set(table["donors"]) == {4}
    valid = table.drop("Raw_Wilcox")
    assert valid["confirmed"].to_numpy() == pytest.approx(2 * 30, abs=5)
    assert (valid["same_sign"] > 0.93).all()
    assert (valid["fdp"] < 0.2).all()
    assert (valid["true_calls"] > 10).all()
    on_cells = table.loc["Raw_Wilcox"]
    assert on_cells["null_calls"] == on_cells["unchanged_type_calls"] == 1
    assert on_cells["fdp"] > 0.5


def test_pairs_stay_whole_and_the_seed_alone_decides_the_splits(tmp_path):
    study = make_study(paired(7), cells=15, genes=200, changed=20)
    shuffled = study[np.random.default_rng(0).permutation(study.n_obs)].copy()
    first = replication(study, tmp_path, **PAIRED, splits=2, threads=1)
    pd.testing.assert_frame_equal(first, replication(shuffled, tmp_path, **PAIRED, splits=2, threads=2))
    assert first["confirmed"].to_numpy() == pytest.approx(20, abs=2)
    assert first["null_calls"].isna().all()


def test_a_study_without_a_condition_gives_the_two_null_measures(tmp_path):
    study = make_study(nested(10, ["ctrl"]), cells=15, genes=200)
    table = replication(study, tmp_path, donor="donor", donors=5, splits=2)
    assert table["confirmed"].isna().all()
    assert table[["null_calls", "fdp"]].notna().all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (PAIRED, "Confirming genes takes 6 in each of two groups, and a null 6 in one"),
        (PAIRED | {"regime": "x"}, "takes no --regime"),
        ({"condition": "group", "cells_are_replicates": True}, "needs --donor"),
    ],
)
def test_what_cannot_serve_is_refused(options, message, tmp_path):
    result = replication(make_study(nested()), tmp_path, **options)
    assert result.exit_code == 2
    assert message in result.output


def test_the_measures_follow_their_definitions():
    columns = [
        "split",
        "measure",
        "cell_type",
        "calls",
        "judged",
        "same_sign",
        "confirmed",
        "false",
        "unchanged",
    ]
    rows = [
        (0, "confirmed", "B", 10, 8, 8, 6),
        (0, "confirmed", "T", 2, 2, 1, 0),
        (1, "confirmed", "B", 10, 10, 9, 10),
        *((0, "null", "B", 3), (0, "null", "T", 0), (1, "null", "B", 0)),
        (0, "thinned", "B", 1, None, None, None, 1, 1),
        (0, "thinned", "T", 9, None, None, None, 1, 0),
        (1, "thinned", "B", 0, None, None, None, 0, 1),
    ]
    own = pd.DataFrame(rows, columns=columns).assign(contrast="c", donors=4, status="ok", workflow="own")
    row = measures(pd.concat([own, own.assign(workflow=BASELINE, confirmed=own["confirmed"] / 2)])).iloc[0]
    expected = {"confirmed": 8, "confirmed_se": 2, "times_edger": 2, "times_edger_se": 0, "same_sign": 0.9}
    expected |= {"null_calls": 0.25, "fdp": 0.1, "fdp_per_type": (1 + 1 / 9) / 4, "unchanged_type_calls": 0.5}
    assert row[list(expected)].to_dict() == pytest.approx(expected)
