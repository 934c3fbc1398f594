"""Bad input ends the run with its message, at the first attempt, and writes no result."""

import os
import shutil
from pathlib import Path

import pytest
from support.nextflow import ROOT, Pipeline, files_in, write_study

pytestmark = pytest.mark.nextflow


def assert_refused(run, message):
    assert run.status == 1
    last_lines = [line for line in run.output.splitlines() if line.strip()][-2:]
    assert message in "".join(last_lines), run.output
    assert "Command executed" not in run.output
    assert (run.trace["attempt"] == 1).all()


@pytest.mark.parametrize(
    ("words", "changes", "message"),
    [
        (["--cell-type", "x"], {}, "no parameter '--cell-type'. Did you mean '--cell_type'"),
        ([], {"reference": "ctrll"}, "Did you mean 'ctrl'"),
        ([], {"max_memory": "64"}, "--max_memory takes an amount with its unit"),
        ([], {"aws_cli": "/usr/bin/aws"}, "hide its Python"),
        pytest.param([], {"max_time": "2-00:00:00"}, "such as 24.h", marks=pytest.mark.slow),
        pytest.param(["--donor", "d"], {}, "--donor is given 2 times", marks=pytest.mark.slow),
        pytest.param(["--contrast", "a", "b"], {}, "No parameter takes 'b'", marks=pytest.mark.slow),
        pytest.param([], {"input": "gone.h5ad"}, "gone.h5ad: There is no such file", marks=pytest.mark.slow),
        pytest.param([], {"input": "in/cut.h5ad"}, "in/cut.h5ad: It cannot be read", marks=pytest.mark.slow),
        pytest.param([], {"input": "in/$x.h5ad"}, "Nextflow cannot stage", marks=pytest.mark.slow),
    ],
)
def test_bad_input(tmp_path, words, changes, message):
    options, pipeline = write_study(tmp_path), Pipeline(tmp_path)
    (tmp_path / "in").mkdir()
    for name in ("cut.h5ad", "$x.h5ad"):
        (tmp_path / "in" / name).write_bytes((tmp_path / "study.h5ad").read_bytes()[:999])
    assert_refused(pipeline.attempt(*words, **options | changes), message)
    assert files_in(pipeline.results) == {}


def test_a_file_that_was_changed_since_is_never_replaced(tmp_path):
    options, pipeline = write_study(tmp_path), Pipeline(tmp_path)
    pipeline.command_line("test", "results", **options)
    (pipeline.results / "status.tsv").write_text("my notes")
    before = files_in(pipeline.results)
    run = pipeline.attempt(**options)
    assert_refused(run, "already has 'status.tsv'")
    assert run.computed == {"VALIDATE"}
    assert files_in(pipeline.results) == before


@pytest.mark.slow
def test_an_earlier_result_is_not_replaced_by_the_run_that_reads_it(tmp_path):
    options, pipeline = write_study(tmp_path), Pipeline(tmp_path)
    pipeline.command_line("analyze", "results", **options)
    run = pipeline.attempt(**options | {"input": "results/pseudobulk/pseudobulk.h5ad"})
    assert_refused(run, "which this run would replace")


@pytest.mark.slow
def test_without_the_package_one_line_says_so(tmp_path):
    for name in ("bin", "conf", "modules", "workflows"):
        shutil.copytree(ROOT / name, tmp_path / "checkout" / name)
    for name in ("main.nf", "nextflow.config"):
        shutil.copy(ROOT / name, tmp_path / "checkout")
    path = os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder, "scverdict").exists())
    pipeline = Pipeline(tmp_path, environment=[("PATH", path), ("SCVERDICT_PYTHON", "")], project="checkout")
    assert_refused(pipeline.attempt(**write_study(tmp_path)), "scverdict is not installed")
