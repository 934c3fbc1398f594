"""The committed project, away from its checkout. This installs from the package index."""

import os
import subprocess
import sys

import pytest
from support.commands import arguments
from support.nextflow import ROOT, Pipeline, differing, files_in, write_study

pytestmark = [pytest.mark.nextflow, pytest.mark.slow]


def test_a_wheel_a_git_install_and_a_git_url_give_the_same_files(tmp_path):
    scripts = tmp_path / "venv" / "bin"
    # Both installs have the same path, so the kernels are compiled once.
    environment = {"PYTHONPATH": "", "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}

    def call(*words):
        subprocess.run(words, cwd=tmp_path, env=os.environ | environment, check=True)

    def analyze(outdir):
        design = {name: value for name, value in options.items() if name != "input"}
        call(scripts / "scverdict", "analyze", options["input"], *arguments(design), "-o", outdir)
        return files_in(tmp_path / outdir)

    options, repository = write_study(tmp_path), tmp_path / "scverdict.git"
    call("git", "clone", "--quiet", "--bare", ROOT, repository)
    call(sys.executable, "-m", "venv", "venv")
    call(scripts / "pip", "wheel", "--quiet", "--no-deps", f"git+file://{repository}")
    call(scripts / "pip", "install", "--quiet", "-c", ROOT / "constraints.txt", *tmp_path.glob("*.whl"))
    from_wheel = analyze("wheel")
    call(scripts / "pip", "install", "--quiet", "--force-reinstall", "--no-deps", f"git+file://{repository}")
    assert differing(from_wheel, analyze("git")) == []

    environment |= {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}", "SCVERDICT_PYTHON": ""}
    revision = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository, text=True).strip()
    pipeline = Pipeline(tmp_path, ("-r", revision), tuple(environment.items()), f"file:{repository}")
    pipeline.run(**options)
    assert differing(from_wheel, files_in(pipeline.results)) == []
