"""Running the pipeline as a user does, and reading what it did."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from scipy.io import mmwrite

from scverdict.run.outputs import MANIFEST
from support.commands import run_command
from support.studies import make_study, paired

ROOT = Path(__file__).parents[2]
NEXTFLOW = ROOT / "tools" / "nextflow"
#: Two scenarios that take a second each.
SUITE = """
workflows: [Mixed, limmatrend_Cov]
defaults: {simulator: donors, settings: {genes: 200, cells: 20}}
regimes: [{name: nested}, {name: paired, settings: {design: paired}, replicates: 2}]
"""
#: The columns of a benchmark that are measurements of the machine.
COSTS = "cpu_seconds|peak_memory"


@dataclass
class Run:
    status: int
    output: str
    #: One row per attempt of a task. `task` is its process and any tag, as in "TEST (part-1 defaults)".
    trace: pd.DataFrame

    @property
    def computed(self):
        return set(self.trace["task"][self.trace["status"] != "CACHED"])

    @property
    def cached(self):
        return set(self.trace["task"][self.trace["status"] == "CACHED"])

    def attempts(self, task):
        return self.trace[self.trace["task"] == task].sort_values("attempt")


@dataclass
class Pipeline:
    """Runs in one folder, into its results/."""

    folder: Path
    #: Nextflow's own options, and changes to the environment, for every run.
    words: tuple = ()
    environment: tuple = ()
    project: str = str(ROOT)
    wrapper: tuple = ()

    @property
    def results(self):
        return self.folder / "results"

    def start(self, *words, config="", **options):
        (self.folder / "test.config").write_text(config)
        for name, value in (options | {"outdir": "results"}).items():
            words += (f"--{name}", ",".join(value) if isinstance(value, list) else value)
        own = {
            "SCVERDICT_PYTHON": sys.executable,
            "NXF_ANSI_LOG": "false",
            "NXF_HOME": str(self.folder / "home"),
        }
        return subprocess.Popen(
            [*self.wrapper, NEXTFLOW, "run", self.project, "-c", "test.config", *self.words, *words],
            cwd=self.folder,
            env=os.environ | own | dict(self.environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def attempt(self, *words, **options):
        process = self.start(*words, **options)
        try:
            output = process.communicate(timeout=900)[0]
        except BaseException:
            os.killpg(process.pid, signal.SIGTERM)
            raise
        trace = pd.read_csv(max(self.results.glob("pipeline_info/trace-*")), sep="\t")
        trace["task"] = trace["name"].str.replace(r"^\w+:| \(\d+\)$", "", regex=True)
        return Run(process.returncode, output, trace)

    def run(self, *words, **options):
        run = self.attempt(*words, **options)
        assert run.status == 0, run.output
        return run

    def command_line(self, command, outdir="expected", **options):
        """The files that the scverdict command writes, given the same parameters."""
        data = options.pop("suite", None) or options.pop("input")
        with contextlib.chdir(self.folder):
            result = run_command(command, data, "-o", outdir, **options)
        assert result.exit_code == 0, result.output
        return files_in(self.folder / outdir)


def files_in(folder):
    """By name, the bytes of all results."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "pipeline_info")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files if path.name != MANIFEST}


def differing(first, second):
    assert first
    return sorted(name for name in first.keys() | second.keys() if first.get(name) != second.get(name))


def tables(files):
    return {name: content for name, content in files.items() if ".tsv" in name}


def scores_in(folder):
    scores = pd.read_csv(folder / "scores.tsv", sep="\t", dtype=str)
    return scores.drop(columns=scores.filter(regex=COSTS).columns)


def write_study(folder):
    """A small paired study, and the options that test it."""
    make_study(paired(), cells=20).write_h5ad(folder / "study.h5ad")
    return {"input": "study.h5ad", "condition": "group", "reference": "ctrl", "donor": "donor"}


def write_matrix_folder(cells, folder):
    folder.mkdir(parents=True, exist_ok=True)
    mmwrite(folder / "matrix.mtx", cells.X.T)
    (folder / "genes.tsv").write_text("".join(f"{gene}\t{gene}\n" for gene in cells.var_names))
    (folder / "barcodes.tsv").write_text("".join(f"{cell}\n" for cell in cells.obs_names))


def install_faulty_plugin(folder):
    """The workflows of faulty.py, in a folder to put on PYTHONPATH."""
    about = folder / "site" / "faulty-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[scverdict.workflows]\nfaulty = faulty:WORKFLOWS\n")
    shutil.copy(Path(__file__).with_name("faulty.py"), about.parent)
    return about.parent
