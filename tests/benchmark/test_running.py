import json
import os
import subprocess
import sys
from dataclasses import asdict

import anndata
import pandas as pd
import pytest
import yaml
from support.commands import read_output, run_command
from support.plugin import WORKFLOW, install_plugin
from support.studies import PAIRED, make_study, paired

from scverdict.benchmark import store, task
from scverdict.benchmark.data_sets import RealData
from scverdict.benchmark.gather import gather
from scverdict.benchmark.job import run_benchmark
from scverdict.benchmark.plan import Plan, plan_benchmark
from scverdict.errors import NeedsMemory
from scverdict.run.outcome import Outcome
from scverdict.score.outside import Outside
from scverdict.score.truth import Calls, f05

WORKFLOWS = ["Raw_Wilcox", "limmatrend_Cov", "limma_BEC_Wilcox"]
SMALL = {"genes": 300, "batch_cells": [40, 50], "de_effect": 0.6, "dropout_midpoint": None}
COSTS = ["cpu_seconds", "peak_memory_mb"]


def write_suite(folder, shares=(0.3, 0.5), **more):
    regimes = [
        {
            "name": "changed",
            "simulator": "splatter",
            "settings": SMALL,
            "grid": {"control_share": list(shares)},
        },
        {"name": "null", "simulator": "li", "settings": {"genes": 200, "de_share": 0}, "replicates": 2},
    ]
    content = {"recipe": "paper", "workflows": WORKFLOWS, "regimes": regimes} | more
    (folder / "suite.yaml").write_text(yaml.safe_dump(content))
    return folder / "suite.yaml"


@pytest.fixture
def computed(monkeypatch):
    """The names of the workflows that are run, as they are run."""
    names, run_workflow = [], task.run_workflow

    def counted(comparison, workflow, *arguments):
        names.append(workflow.name)
        return run_workflow(comparison, workflow, *arguments)

    monkeypatch.setattr(task, "run_workflow", counted)
    return names


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("benchmark")
    assert run_command("benchmark", write_suite(folder), "-o", folder / "out").exit_code == 0
    return folder


def test_the_controls_bracket_every_workflow(finished):
    scores = read_output(finished / "out" / "scores.tsv")
    changed = scores[scores["regime"] == "changed"].groupby("workflow")[["f05", "paupr", "fdp"]].mean()
    assert changed.loc["Oracle"].tolist() == [1, 1, 0]
    for score in ("f05", "paupr"):
        assert changed.loc[WORKFLOWS, score].between(changed.loc["Shuffled", score] + 0.2, 1).all()
    own = scores[scores["workflow"].isin(WORKFLOWS) & (scores["status"] == "ok")]
    assert own[COSTS].notna().all(axis=None)
    assert (own["distortion"].notna() == (own["workflow"] == "limma_BEC_Wilcox")).all()


def test_a_skip_is_a_row_with_its_reason(finished):
    scores = read_output(finished / "out" / "scores.tsv").query("status != 'ok'")
    assert scores[["regime", "workflow"]].to_numpy().tolist() == [["null", "limma_BEC_Wilcox"]] * 2
    assert (
        "two or more batches"
        in json.loads((finished / "out" / "run.json").read_text())["notes"][0]["message"]
    )


def test_simulate_writes_the_study_that_was_scored(finished, tmp_path):
    words = (
        "simulate",
        "changed/control_share=0.5",
        "--suite",
        finished / "suite.yaml",
        "-o",
        tmp_path / "a.h5ad",
    )
    advice = run_command(*words).output.splitlines()[-1].split()[1:]
    run_command(*advice, "-o", tmp_path / "out", workflow="Raw_Wilcox", recipe="paper")
    truth = anndata.read_h5ad(tmp_path / "a.h5ad").var["true_log2fc"]
    genes = read_output(tmp_path / "out" / "results.tsv.gz").set_index("gene").loc[truth.index]
    scores = read_output(finished / "out" / "scores.tsv").set_index(["scenario", "workflow"])["f05"].to_dict()
    ours = f05(Calls.of(genes["effect"].to_numpy(), genes["log10_pvalue"].to_numpy()), truth.to_numpy())
    assert ours == pytest.approx(scores["changed/control_share=0.5", "Raw_Wilcox"])
    assert "exists" in run_command(*words).output


def test_tasks_that_travel_as_json_in_any_order_give_the_same_scores(finished):
    plan = Plan.from_dict(json.loads(json.dumps(asdict(plan_benchmark(finished / "suite.yaml", {})))))
    records = [record for one in plan.tasks[::-1] for record in task.run_task(one, RealData())]
    scores = gather(plan, json.loads(json.dumps(records)), Outside()).scores.drop(columns=COSTS)
    expected = read_output(finished / "out" / "scores.tsv").drop(columns=COSTS)
    pd.testing.assert_frame_equal(scores.fillna(-1), expected.fillna(-1), check_dtype=False)


def test_only_what_is_new_is_computed(tmp_path, computed, monkeypatch):
    def run(shares=(0.3,), **options):
        computed.clear()
        run_benchmark(write_suite(tmp_path, shares), tmp_path / "out", regime="changed", **options)
        return list(computed)

    assert run(workflow="Raw_Wilcox") == ["Raw_Wilcox"]
    assert run() == WORKFLOWS[1:]
    assert run(shares=(0.5, 0.3), workflow=WORKFLOWS[:2]) == WORKFLOWS[:2]
    for file in (tmp_path / "out" / "store").iterdir():
        file.write_text(file.read_text() + '\n{"cut off by a kill')
    assert run(threads=2) == []
    assert run(seed=1) == WORKFLOWS
    monkeypatch.setattr(store, "package_digest", lambda name: "edited")
    assert run() == WORKFLOWS


def test_changed_data_is_not_served_from_the_store(tmp_path, computed):
    suite = write_suite(tmp_path, regimes=[{"name": "own", "simulator": "none"}], workflows=["Raw_Wilcox"])
    for seed, runs in ((0, 1), (0, 1), (1, 2)):
        make_study(paired(2), cells=10, seed=seed).write_h5ad(tmp_path / "study.h5ad")
        run_benchmark(suite, tmp_path / "out", data=tmp_path / "study.h5ad", **PAIRED)
        assert len(computed) == runs


@pytest.mark.parametrize("trouble", ["failed", "skipped"])
def test_a_crash_or_a_lack_of_memory_is_shown_and_tried_again(tmp_path, monkeypatch, trouble):
    def broken(comparison, workflow, *_):
        if trouble == "skipped":
            raise NeedsMemory("needs 9 TB")
        return Outcome(workflow, None, "failed", "ZeroDivisionError")

    words = (
        "benchmark",
        write_suite(tmp_path),
        "--regime",
        "null",
        "--workflow",
        "Raw_Wilcox",
        "-o",
        tmp_path / "out",
    )
    with monkeypatch.context() as patch:
        patch.setattr(task, "run_workflow", broken)
        assert run_command(*words).exit_code == (trouble == "failed")
    assert set(read_output(tmp_path / "out" / "scores.tsv").query("workflow == 'Raw_Wilcox'")["status"]) == {
        trouble
    }
    run_command(*words)
    assert set(read_output(tmp_path / "out" / "scores.tsv")["status"]) == {"ok"}


def test_a_plug_in_joins_a_finished_run(tmp_path):
    suite = write_suite(
        tmp_path, regimes=[{"name": "one", "simulator": "donors", "settings": {"genes": 100, "cells": 10}}]
    )
    runs = []
    for environment in (os.environ, install_plugin(tmp_path)):
        subprocess.run(
            [
                sys.executable,
                "-c",
                "from scverdict.cli import main; main()",
                "benchmark",
                suite,
                "-o",
                tmp_path / "out",
            ],
            env=environment,
            check=True,
        )
        runs.append(read_output(tmp_path / "out" / "scores.tsv").set_index("workflow"))
    assert runs[1].loc[WORKFLOW, "paupr"] > runs[1].loc["Shuffled", "paupr"]
    pd.testing.assert_frame_equal(runs[1].drop(index=WORKFLOW), runs[0])


def test_regimes_on_real_donors_run_only_with_data(tmp_path):
    assert "real_nested" in plan_benchmark("donors", {}).left_out
    make_study(paired(6), genes=200).write_h5ad(tmp_path / "study.h5ad")
    regimes = ["real_nested_null", "real_paired"]
    workflows = ["Raw_Wilcox", "Pseudobulk_limmavoom_Cov"]
    benchmark = run_benchmark(
        "donors", regime=regimes, data=tmp_path / "study.h5ad", workflow=workflows, **PAIRED
    )
    means = benchmark.tables["regimes"].set_index(["regime", "workflow"])
    assert means.loc[("real_paired", workflows[1]), "f05"] > 0.6
    on_null = means.loc["real_nested_null", "false_positive_pct"]
    assert on_null["Raw_Wilcox"] > 10 > on_null[workflows[1]]


def test_a_run_in_which_nothing_can_be_tested_says_why(tmp_path):
    suite = write_suite(
        tmp_path, regimes=[{"name": "one", "simulator": "splatter", "settings": SMALL | {"max_zero_rate": 0}}]
    )
    result = run_command("benchmark", suite, "-o", tmp_path / "out")
    assert "no gene passes the simulator's filter" in result.output
    assert set(read_output(tmp_path / "out" / "scores.tsv")["status"]) == {"skipped"}
