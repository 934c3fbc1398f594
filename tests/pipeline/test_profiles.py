"""The profiles: as Nextflow resolves them, and for real under SLURM, Podman, Apptainer and conda.

The container tests use the images that `make images` has built, and pass $APPTAINER_OPTIONS to Apptainer.
"""

import os
import subprocess

import pandas as pd
import pytest
from support.commands import read_output
from support.nextflow import (
    NEXTFLOW,
    ROOT,
    SUITE,
    Pipeline,
    differing,
    files_in,
    install_faulty_plugin,
    scores_in,
    tables,
    write_study,
)

pytestmark = pytest.mark.nextflow

slow = pytest.mark.slow
SLURM = pytest.mark.infra("slurmctld", "slurmd", "munged")
PODMAN, APPTAINER = pytest.mark.infra("podman"), pytest.mark.infra("apptainer")
#: By default, Nextflow takes minutes to notice that SLURM has killed a job.
QUICK = "executor.queueStatInterval = '2s'\nexecutor.exitReadTimeout = '5s'\nexecutor.pollInterval = '1s'\n"


def pipeline_for(profile, folder, plugin=None):
    """A pipeline, and the configuration that this machine needs for it."""
    options = os.environ.get("APPTAINER_OPTIONS", "")
    config = QUICK + f"apptainer.runOptions = '{options}'\nconda.useMicromamba = true\n"
    if plugin:
        config += (
            f"env.PYTHONPATH = '{plugin}:${{PYTHONPATH:-}}'\npodman.runOptions = '-v {plugin}:{plugin}'\n"
        )
    wrapper = (ROOT / "tools" / "with-slurm",) if "slurm" in profile else ()
    return Pipeline(folder, words=("-profile", profile, "--threads", "1"), wrapper=wrapper), config


def test_the_awsbatch_profile_resolves(tmp_path):
    """Only the configuration is read; nothing is sent anywhere."""
    given = "params.queue = 'q'\nparams.aws_cli = '/opt/aws/bin/aws'\n"
    (tmp_path / "given.config").write_text(given + f"includeConfig '{ROOT}/nextflow.config'\n")
    command = [NEXTFLOW, "-C", "given.config", "config", "-flat", "-profile", "awsbatch,gpu"]
    lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    settings = dict(line.split(" = ", 1) for line in lines.splitlines() if " = " in line)
    assert settings["process.executor"] == "'awsbatch'"
    assert settings.get("process.container", "null") == "null"
    assert "process.'withLabel:follows_plan'.memory" in settings, "the gpu profile must keep the requests"
    assert "'128 GB'" in settings["process.resourceLimits"]
    assert {name for name in settings if name.startswith("aws.")} == {
        f"aws.batch.{name}" for name in ("cliPath", "maxSpotAttempts")
    }


@pytest.mark.parametrize(
    "profile",
    [
        pytest.param("slurm", marks=SLURM),
        pytest.param("podman", marks=[slow, PODMAN]),
        pytest.param("apptainer,slurm", marks=[slow, APPTAINER, SLURM]),
        pytest.param("conda", marks=[slow, pytest.mark.infra("micromamba")]),
    ],
)
def test_the_main_job(profile, tmp_path):
    options, (pipeline, config) = write_study(tmp_path), pipeline_for(profile, tmp_path)
    run = pipeline.run(**options, config=config)
    assert set(run.trace["time"]) == {"1h" if "slurm" in profile else "-"}
    expected = pipeline.command_line("analyze", **options)
    assert differing(tables(expected), tables(files_in(pipeline.results))) == []
    if profile != "slurm":
        # Only a task can tell whether the image has been rebuilt.
        assert pipeline.run("-resume", **options, config=config).computed == {"VALIDATE"}


@slow
@pytest.mark.parametrize(
    "profile",
    [pytest.param("podman", marks=PODMAN), pytest.param("apptainer,slurm", marks=[APPTAINER, SLURM])],
)
def test_a_benchmark(profile, tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)
    pipeline, config = pipeline_for(profile, tmp_path)
    pipeline.run(mode="benchmark", suite="suite.yaml", config=config)
    pipeline.command_line("benchmark", suite="suite.yaml")
    pd.testing.assert_frame_equal(scores_in(pipeline.results), scores_in(tmp_path / "expected"))


@slow
@pytest.mark.parametrize(
    "profile", [pytest.param("podman", marks=PODMAN), pytest.param("slurm", marks=SLURM)]
)
def test_a_task_that_is_killed_for_its_memory_is_retried_with_more(profile, tmp_path):
    pipeline, config = pipeline_for(profile, tmp_path, install_faulty_plugin(tmp_path))
    options = write_study(tmp_path) | {"workflow": ["hungry", "Pseudobulk_limmavoom"]}
    attempts = pipeline.run(**options, config=config).attempts("TEST (part-1 hungry)")
    assert list(attempts["status"]) == ["FAILED", "COMPLETED"]
    pvalues = (
        read_output(pipeline.results / "results.tsv.gz")
        .dropna(subset="pvalue")
        .groupby("workflow")["pvalue"]
        .agg(list)
    )
    assert pvalues["hungry"] == pvalues["Pseudobulk_limmavoom"]


@slow
@SLURM
def test_a_job_that_the_scheduler_refuses_ends_the_run_with_its_reason(tmp_path):
    """The test cluster has no GPU."""
    pipeline, config = pipeline_for("slurm,gpu", tmp_path)
    run = pipeline.attempt(**write_study(tmp_path), workflow=["scVI_Wilcox"], config=config)
    assert run.status == 1
    assert "sbatch: error" in run.output and "(gres)" in run.output
    assert list(run.attempts("TEST (part-1 defaults)")["status"]) == ["COMPLETED"]


@slow
@PODMAN
@pytest.mark.r("edgeR")
def test_the_r_engine_runs_in_the_r_image(tmp_path):
    options = write_study(tmp_path) | {"engine": "r", "workflow": ["Pseudobulk_edgeR_Cov"]}
    pipeline, config = pipeline_for("podman", tmp_path)
    pipeline.run(**options, config=config)
    pipeline.command_line("analyze", **options)
    written, expected = (read_output(tmp_path / name / "results.tsv.gz") for name in ("results", "expected"))
    assert set(written["status"]) == {"ok"}
    pd.testing.assert_frame_equal(written, expected, rtol=1e-8)
    assert '"edgeR"' in (pipeline.results / "run.json").read_text()


@slow
@PODMAN
def test_the_image_needs_no_user_no_home_no_writable_disk_and_no_compiling(tmp_path):
    write_study(tmp_path)
    tmp_path.chmod(0o777)
    podman = ["podman", "run", "--rm", "--user", "4321", "--read-only", "--read-only-tmpfs=false"]
    podman += ["-e", "NUMBA_DEBUG_CACHE=1", "-v", f"{tmp_path}:/data", "-w", "/data"]
    command = "scverdict analyze study.h5ad --condition group --reference ctrl --donor donor"
    run = subprocess.run(
        [*podman, "localhost/scverdict-python:0.3.0", *command.split()], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert "data loaded" in run.stdout
    assert "data saved" not in run.stdout
    assert (tmp_path / "results" / "genes.tsv").stat().st_uid == 4321
