"""Tasks that are killed, lack memory or crash; a killed Nextflow; a full disk."""

import os
import signal
import subprocess

import pytest
from support.commands import read_output
from support.nextflow import Pipeline, differing, files_in, install_faulty_plugin, write_study
from support.studies import make_study, paired

pytestmark = pytest.mark.nextflow


@pytest.fixture
def faulty(tmp_path):
    return Pipeline(
        tmp_path,
        environment=[
            (
                "PYTHONPATH",
                os.pathsep.join([str(install_faulty_plugin(tmp_path)), os.environ.get("PYTHONPATH", "")]),
            )
        ],
    )


def test_faults_are_retried_with_more_and_lose_nothing_else(faulty):
    options = write_study(faulty.folder) | {"cell_type": "type"}
    samples = [sample | {"type": "B"} for sample in paired()] + [
        sample | {"type": "T"} for sample in paired(3)
    ]
    make_study(samples, cells=20).write_h5ad(faulty.folder / "study.h5ad")
    workflows = ["Pseudobulk_limmavoom", "killed", "memory_error", "raising", "dying"]
    run = faulty.attempt(**options, workflow=workflows, max_memory="6.GB")

    assert run.status == 1, run.output
    assert "Failed (2 cell types, stim vs ctrl, raising): ZeroDivisionError: a bug" in run.output
    for name, first_exit in (("killed", 137), ("memory_error", 1)):
        attempts = run.attempts(f"TEST (part-1 {name})")
        assert list(attempts["exit"]) == [first_exit, 0]
        assert list(attempts["memory"]) == ["800 MB", "2.3 GB"]
        assert attempts["cpus"].nunique() == 1
    assert list(run.attempts("TEST (part-1 dying)")["memory"]) == ["800 MB", "2.3 GB", "6 GB"]
    assert len(run.attempts("TEST (part-1 raising)")) == 1

    assert list(run.attempts("AUDITION")["exit"]) == [0]
    status = read_output(faulty.results / "status.tsv").set_index(["cell_type", "workflow"])
    failed = status[status["status"] != "ok"]
    assert set(failed.index) == {("B", "raising"), ("T", "raising"), ("T", "dying")}
    assert set(failed["status"]) == {"failed"}
    assert "--max_memory" in failed.loc[("T", "dying"), "reason"]
    pvalues = (
        read_output(faulty.results / "results.tsv.gz")
        .dropna(subset="pvalue")
        .groupby("workflow")["pvalue"]
        .agg(list)
    )
    assert pvalues["killed"] == pvalues["memory_error"] == pvalues["Pseudobulk_limmavoom"]


def test_a_failure_is_not_cached_and_neither_is_changed_code(faulty):
    options = write_study(faulty.folder) | {"workflow": ["raising"]}
    assert faulty.attempt(**options).status == 1
    again = faulty.attempt("-resume", **options)
    assert again.computed == {"TEST (part-1 raising)", "REPORT"}

    plugin = faulty.folder / "site" / "faulty.py"
    plugin.write_text(
        plugin.read_text().replace('raise ZeroDivisionError("a bug")', "return voom(observations, recipe)")
    )
    assert faulty.run("-resume", **options).cached == set()


@pytest.mark.slow
def test_a_lost_task_and_one_that_can_never_fit_read_failed(faulty):
    run = faulty.attempt(**write_study(faulty.folder), workflow=["lost", "huge"], max_memory="4.GB")
    assert run.status == 1
    status = read_output(faulty.results / "status.tsv").set_index("workflow")
    assert dict(status["status"]) == {
        "Mixed": "ok",
        "Pseudobulk_edgeR_Cov": "ok",
        "lost": "failed",
        "huge": "failed",
    }
    assert "died on every attempt" in status.loc["lost", "reason"]
    assert "huge needs about 480.0 GB" in status.loc["huge", "reason"]


@pytest.mark.slow
def test_resume_after_nextflow_is_killed(tmp_path):
    options, pipeline = write_study(tmp_path), Pipeline(tmp_path)
    with pipeline.start(**options) as process:
        assert any("AUDITION" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGKILL)
    assert files_in(pipeline.results) == {}
    run = pipeline.run("-resume", **options)
    assert run.cached >= {"VALIDATE", "PREPARE", "CHECK", "TEST (part-1 defaults)"}
    assert differing(pipeline.command_line("analyze", **options), files_in(pipeline.results)) == []


@pytest.mark.slow
@pytest.mark.infra("mount")
def test_a_full_output_disk_keeps_the_earlier_results_and_the_work(tmp_path):
    options, pipeline = write_study(tmp_path), Pipeline(tmp_path)
    pipeline.results.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", pipeline.results], check=True)
    try:
        earlier = pipeline.command_line("test", "results", **options)
        run = pipeline.attempt(**options)
        assert run.status == 1
        assert "Cannot write to results: No space left on device" in run.output
        assert files_in(pipeline.results) == earlier

        subprocess.run(["mount", "-o", "remount,size=64m", pipeline.results], check=True)
        assert pipeline.run("-resume", **options).computed == set()
        assert differing(pipeline.command_line("analyze", **options), files_in(pipeline.results)) == []
    finally:
        subprocess.run(["umount", pipeline.results], check=True)
