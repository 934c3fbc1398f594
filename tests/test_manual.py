"""The manual's commands run, its links lead somewhere, and its generated parts are current.

Every command and every Python block is run, unless `NOT_RUN` says why it cannot be; then it is parsed.
"""

import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

import click
import pandas as pd
import pytest
import yaml
from anndata import AnnData
from scipy.io import mmread
from support.commands import read_output, run_command
from support.nextflow import ROOT
from support.reference import SHARED
from support.studies import make_study, paired

from scverdict import cli
from scverdict.benchmark.plan import plan_benchmark
from scverdict.catalog.table import markdown_table
from scverdict.errors import InputError
from scverdict.pipeline.parameters import read_parameters
from scverdict.pipeline.validation import describe
from scverdict.study.variables import MOST_LEVELS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
RECIPES = ROOT / "docs" / "recipes.md"
#: Its Python blocks are the files of a package, which tests/catalog/test_plugin.py installs and runs.
PLUGIN = ROOT / "docs" / "adding-a-method.md"
#: The kinds of block that hold no commands.
OTHER_LANGUAGES = {"csv", "groovy", "r", "text", "toml", "yaml"}
NOT_RUN = {
    r"make (test|install|docs)$|source \.venv/bin/activate$": "it is how these tests are started",
    r"make images |podman push ": "it needs a container engine, and downloads",
    r"pip install |sudo apt install ": "it downloads, and changes the environment",
    r"nextflow .*-profile (slurm|awsbatch)": "it needs a cluster or a cloud",
    r"(nextflow .*--mode|scverdict) benchmark (?!.*--regime )|.*--size full": "whole suites take minutes",
    r"python benchmarks/": "it measures for minutes, or needs the reference data or a finished run",
}


def blocks(page):
    """Each block's language and text. An indented block counts as shell."""
    parts = re.split(r"^```(\w*)\n(.*?)^```$", page.read_text(), flags=re.M | re.S)
    indented = re.findall(r"(?<=\n\n)(?:    .*\n)+", "".join(parts[::3]))
    return [*zip(parts[1::3], parts[2::3], strict=True), *(("sh", text) for text in indented)]


def commands_in(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [shlex.join(words).removeprefix("tools/") for words in lines if words]


def why_not_run(command):
    return next((reason for pattern, reason in NOT_RUN.items() if re.match(pattern, command)), None)


def with_needs(command):
    needs = {"nextflow run": pytest.mark.nextflow, "--engine r": pytest.mark.r("edgeR")}
    return pytest.param(command, marks=[mark for words, mark in needs.items() if words in command])


BLOCKS = [block for page in PAGES if page not in (TUTORIAL, PLUGIN) for block in blocks(page)]
COMMANDS = sorted({one for language, code in BLOCKS if language == "sh" for one in commands_in(code)})


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """The working folder: a checkout that uses this Python, with a small study.h5ad."""
    for name in ("Makefile", "bin", "conf", "modules", "tests", "tools", "workflows"):
        (tmp_path / name).symlink_to(ROOT / name)
    for path in (ROOT / "main.nf", *ROOT.glob("nextflow*")):
        (tmp_path / path.name).symlink_to(path)
    samples = [sample | {"cell_type": "B"} for sample in paired()]
    make_study(samples, cells=20).write_h5ad(tmp_path / "study.h5ad")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCVERDICT_PYTHON", sys.executable)
    monkeypatch.setenv("NXF_HOME", str(tmp_path / "home"))


def run(command):
    match shlex.split(command):
        case ["scverdict", *words]:
            result = run_command(*words)
            assert result.exit_code == 0, result.output
        case ["nextflow", *words]:
            subprocess.run(["tools/nextflow", *words], check=True, timeout=900)
            assert list(Path().glob("*/report.html"))
        case ["make", "demo"]:
            installed = Path(sys.executable).with_name("scverdict")
            make = ["make", "demo", f"BIN={installed.parent}", f"--assume-old={installed}"]
            subprocess.run(make, check=True, timeout=900)
            assert read_output("demo/results/genes.tsv")["called"].sum() > 20
        case _:
            pytest.fail(f"Teach this test to run it, or say in NOT_RUN why it cannot be: {command}")


def parse(command, monkeypatch):
    match shlex.split(command):
        case ["scverdict", "benchmark", "replication", *words]:
            cli.main.get_command(None, "benchmark").make_context("benchmark", ["replication", *words])
        case ["scverdict", "benchmark", *words]:
            given = cli.main.get_command(None, "benchmark").make_context("benchmark", words).params
            suite, size, regimes, data, _ = map(given.pop, ("suite", "size", "regime", "data", "outdir"))
            assert plan_benchmark(suite, given, size, regimes, data and "study.h5ad").tasks
        case ["nextflow", "run", ".", *words]:
            parse_pipeline(dict(zip(words[::2], words[1::2], strict=True)))
        case ["python", script, *words]:
            monkeypatch.syspath_prepend(ROOT / script if (ROOT / script).is_dir() else (ROOT / script).parent)
            main = runpy.run_path(str(ROOT / script))["main"]
            assert isinstance(main, click.Command)
            # click checks the options and values, but neither looks for files nor calls the script.
            monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)
            monkeypatch.setattr(click.Context, "invoke", lambda *_, **__: None)
            main(words, standalone_mode=False)
        case ["make", target, *settings]:
            makefile = (ROOT / "Makefile").read_text()
            assert f"\n{target}:" in makefile
            assert all(f"\n{setting.split('=')[0]} ?=" in makefile for setting in settings)
        case ["pip", "install", target]:
            folder, _, extra = target.removesuffix("]").partition("[")
            project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
            assert not extra or extra in project["optional-dependencies"]
        case ["podman", "push", image, _]:
            version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
            assert image == f"localhost/scverdict-python:{version}"
        case ["sudo", "apt", "install", *packages]:
            in_ci = re.findall(r"[\w-]+", (ROOT / ".ci" / "run").read_text())
            assert {name.removeprefix("r-bioc-") for name in packages} <= set(in_ci)
        case ["source", script]:
            assert f"BIN := {Path(script).parent}\n" in (ROOT / "Makefile").read_text()
        case _:
            pytest.fail(f"Teach this test to parse it: {command}")


def parse_pipeline(given):
    given.pop("-work-dir", None)
    profiles = re.findall(r"^    (\w+) \{$", (ROOT / "nextflow.config").read_text(), re.M)
    assert set(filter(None, given.pop("-profile", "").split(","))) <= set(profiles)
    typed = [(name.removeprefix("--"), value) for name, value in given.items()]
    describe(read_parameters(typed, [], {"mode": "analyze", "outdir": "results"}))


@pytest.mark.shared
def test_the_tutorial_runs_and_shows_what_it_says(tmp_path, monkeypatch):
    """On some of the study's cells, from the reference data. With the file in place, nothing is fetched."""
    folder = SHARED / "data" / "kang_pbmc"
    cells = pd.read_csv(folder / "cells.tsv", sep="\t", index_col="cell", dtype=str)
    genes = pd.read_csv(folder / "genes.tsv", sep="\t", index_col=0)
    names = {"group": "label", "donor": "replicate", "cell_type": "cell_type"}
    study = AnnData(
        mmread(folder / "counts.mtx.gz").T.tocsr(), cells[list(names)].rename(columns=names), genes
    )
    monkeypatch.chdir(tmp_path)
    study[study.obs["cell_type"].isin(["B cells", "CD14+ Monocytes"])].copy().write_h5ad("kang_2018.h5ad")
    variables = {}
    for language, code in blocks(TUTORIAL):
        if language == "python":
            exec(code, variables)
        else:
            for command in commands_in(code):
                run(command)
    verdicts = variables["analysis"].verdict.groupby("workflow")
    assert verdicts["verdict"].agg(set)["Mixed"] == {"pass"}
    false = verdicts["fdp"].mean()
    assert false[["Raw_Wilcox", "MAST", "limmatrend"]].min() > false["Mixed"]
    called = variables["called"]["cell_type"].value_counts()
    assert called["CD14+ Monocytes"] > called["B cells"] > 100
    assert "ISG15" in set(variables["strongest"]["names"])
    assert Path("ISG15.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("command", [with_needs(one) for one in COMMANDS if not why_not_run(one)])
def test_a_command_runs(command, checkout):
    run(command)


@pytest.mark.parametrize("command", list(filter(why_not_run, COMMANDS)))
def test_a_command_that_cannot_be_run_here_parses(command, checkout, monkeypatch):
    parse(command, monkeypatch)


@pytest.mark.parametrize(
    "command",
    [
        "scverdict benchmark donors --sise full",
        "scverdict benchmark donors --size full --regime paired_4",
        "nextflow run . -profile slurm --input study.h5ad --cell-type cell_type",
        "nextflow run . -profile slurm,pbs --input study.h5ad",
        "python benchmarks/audition_validation.py power --sed 4",
        "pip install .[gpu]",
    ],
)
def test_parsing_catches_a_mistake(command, monkeypatch):
    with pytest.raises((click.UsageError, InputError, AssertionError)):
        parse(command, monkeypatch)


@pytest.fixture(scope="module")
def study_of_every_design(tmp_path_factory):
    """Twelve donors in three groups, each seen on four days, in two clusters."""
    samples = [
        {
            "donor": f"d{donor}",
            "group": ("ctrl", "drugA", "drugB")[donor % 3],
            "sex": "FM"[donor // 6],
            "age": 30 + donor * 7 % 20,
            "batch": f"b{donor // 3 % 2}",
            "pool": f"p{(donor + day) % 5}",
            "day": day,
            "visit": f"d{donor} on {day}",
            "cluster": cluster,
            "cell_type": "T",
            "tissue": "lung",
        }
        for donor, day, cluster in product(range(12), (0, 1, 3, 7), "ab")
    ]
    path = tmp_path_factory.mktemp("recipes") / "study.h5ad"
    make_study(samples, cells=12, genes=40).write_h5ad(path)
    return path


@pytest.mark.parametrize("recipe", re.findall(r"^\|.*\| `(--.*)` \|$", RECIPES.read_text(), re.M))
def test_a_recipe_runs_and_tests_every_gene(recipe, study_of_every_design, tmp_path):
    words = ["--donor", "donor", "--cell-type", "cell_type", *shlex.split(recipe.replace("\\|", "|"))]
    result = run_command("test", study_of_every_design, *words, outdir=tmp_path)
    assert result.exit_code == 0, result.output
    assert read_output(tmp_path / "results.tsv.gz")["pvalue"].notna().all()


def test_the_python_blocks_run(checkout):
    for language, code in BLOCKS:
        if language == "python":
            exec(code, {})


def test_the_yaml_blocks_are_a_valid_suite_and_valid_parameters(checkout):
    suite, parameters = (code for language, code in BLOCKS if language == "yaml")
    Path("suite.yaml").write_text(suite)
    assert plan_benchmark("suite.yaml", {}, "full", data="study.h5ad").tasks
    values = read_parameters([], [], yaml.safe_load(parameters) | {"mode": "analyze", "outdir": "results"})
    assert describe(values)["options"]["contrast"] == (("07", "01"), ("14", "01"))


def test_no_block_escapes():
    assert {language for language, _ in BLOCKS} <= {"sh", "python", *OTHER_LANGUAGES}
    assert len(blocks(PLUGIN)) == len(re.findall(r"^`[\w/.]+`:\n\n```", PLUGIN.read_text(), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_scripts_and_tests_that_a_page_names_exist(page):
    for path in re.findall(r"(?<![\w/])(?:benchmarks|tests|tools|conf)/[\w/.-]*\w", page.read_text()):
        assert (ROOT / path).exists(), path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_workflow_table_is_the_catalogs():
    assert markdown_table() in (ROOT / "docs" / "reference" / "catalog.md").read_text()


def test_the_stated_limits_are_the_real_ones():
    roles = ("condition", "interaction", "donor", "batch", "sample", "cell_type", "covariate")
    row = " | ".join(f"{MOST_LEVELS[role]:,}" for role in roles)
    assert row in (ROOT / "docs" / "designs.md").read_text()
