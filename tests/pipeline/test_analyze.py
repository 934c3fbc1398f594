"""The main job and -resume, on a study whose files and labels are as awkward as can be."""

import shutil

import pandas as pd
import pytest
from support.nextflow import Pipeline, differing, files_in, write_matrix_folder
from support.studies import make_study, paired

pytestmark = [pytest.mark.nextflow, pytest.mark.xdist_group("pipeline analyze")]

CONDITION = """it's "day" $(touch hacked) `id`; \\é"""
OPTIONS = {
    "input": "my data/sheet.csv",
    "metadata": "cells.tsv",
    "condition": CONDITION,
    "reference": "01",
    "donor": "1.10",
    "cell_type": "true",
    "exclude": ["true=T, naive"],
    "workflow": ["Combat_limmatrend", "LogN_FEM"],
}


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    """A sample sheet of Matrix Market folders, one named by its matrix, and metadata per cell."""
    folder = tmp_path_factory.mktemp("analyze")
    study = make_study(paired(), cells=45)
    rows = []
    for (donor, group), cells in study.obs.groupby(["donor", "group"]):
        write_matrix_folder(study[cells.index], folder / "my data" / f"{donor} ({group})")
        rows.append(
            {"path": f"{donor} ({group})", "1.10": donor, CONDITION: {"ctrl": "01", "stim": "1"}[group]}
        )
    rows[0]["path"] = f"{folder}/my data/{rows[0]['path']}/matrix.mtx"
    pd.DataFrame(rows).to_csv(folder / OPTIONS["input"], index=False)
    types = ["CD4+ T/NK", "$(touch hacked)", "T, naive"] * (study.n_obs // 3)
    pd.DataFrame({"cell": study.obs_names, "true": types}).to_csv(folder / "cells.tsv", sep="\t", index=False)
    pipeline = Pipeline(folder)
    # The pipeline follows the command into one folder.
    expected = pipeline.command_line("analyze", **OPTIONS)
    pipeline.command_line("power", "results", **{name: OPTIONS[name] for name in list(OPTIONS)[:5]})
    run = pipeline.run(**OPTIONS)
    return pipeline, run, expected, files_in(pipeline.results)


def test_it_writes_what_the_command_writes(started):
    pipeline, run, expected, written = started
    assert differing(expected, written) == []
    assert b"$(touch hacked)\t1 vs 01\tMixed" in written["verdict.tsv"]
    assert not list(pipeline.folder.rglob("hacked"))
    assert {name.split()[0] for name in run.computed} == {
        *(
            "VALIDATE",
            "READ",
            "PREPARE",
            "CHECK",
            "CORRECT",
            "TEST_BATCHES",
            "TEST",
            "COMBINE",
            "AUDITION",
            "REPORT",
        )
    }
    assert set(run.trace["time"]) == {"-"}, "on this machine, only --max_time limits a task"
    assert run.output.index("genes to test") < run.output.index("ANALYZE:TEST")
    kinds = {path.name.partition("-")[0] for path in (pipeline.results / "pipeline_info").iterdir()}
    assert kinds == {"trace", "timeline", "versions"}


def test_adding_a_workflow_runs_only_what_is_new_and_going_back_runs_nothing(started):
    pipeline, _, expected, _ = started
    more = OPTIONS | {"workflow": [*OPTIONS["workflow"], "Combat_Wilcox"], "known_genes": "known.txt"}
    (pipeline.folder / "known.txt").write_text("g000\ng001\ng002\n")
    run = pipeline.run("-resume", **more)
    assert run.computed == {*("VALIDATE", "CHECK", "TEST (part-1 Combat_Wilcox)", "AUDITION", "REPORT")}
    assert differing(pipeline.command_line("analyze", **more), files_in(pipeline.results)) == []
    assert files_in(pipeline.results).keys() > expected.keys()

    assert pipeline.run("-resume", **OPTIONS).computed == set()
    assert differing(expected, files_in(pipeline.results)) == []


def test_a_new_formula_reads_no_file_again(started):
    pipeline = started[0]
    options = {name: value for name, value in OPTIONS.items() if name not in ("condition", "reference")}
    options |= {
        "formula": "~ C(day)",
        "hypothesis": "1 - 01",
        "workflow": ["Mixed"],
        "min_log2fc": "0.2",
        "fdr": "0.1",
    }
    sheet = pd.read_csv(pipeline.folder / OPTIONS["input"], dtype=str).rename(columns={CONDITION: "day"})
    sheet.to_csv(pipeline.folder / (name := "my data/days.csv"), index=False)
    run = pipeline.run("-resume", **options | {"input": name})
    assert sum(task.startswith("READ") for task in run.cached) == len(sheet)
    assert (
        differing(pipeline.command_line("analyze", **options | {"input": name}), files_in(pipeline.results))
        == []
    )


def swap_two_matrices(folder):
    """Every file keeps its name and time, and the set of contents is the same."""
    first, second = (folder / "my data" / f"d1 ({group})" / "matrix.mtx" for group in ("ctrl", "stim"))
    contents = first.read_bytes(), second.read_bytes()
    for path, content in zip((second, first), contents, strict=True):
        edit(path, content)


def relabel_a_cell(folder):
    edit(
        folder / "cells.tsv",
        (folder / "cells.tsv").read_bytes().replace(b"cell0\tCD4+ T/NK", b"cell0\tCD8+ T/NK"),
    )


def edit(path, content):
    times = shutil.copy2(path, path.with_suffix(".before"))
    path.write_bytes(content)
    shutil.copystat(times, path)
    times.unlink()


@pytest.mark.parametrize("change", [swap_two_matrices, pytest.param(relabel_a_cell, marks=pytest.mark.slow)])
def test_changed_data_is_never_served_from_the_cache(started, change):
    pipeline, _, expected, _ = started
    options = OPTIONS | {"workflow": ["Mixed"]}
    before = files_in(pipeline.folder / "my data") | {
        "../cells.tsv": (pipeline.folder / "cells.tsv").read_bytes()
    }
    change(pipeline.folder)
    try:
        run = pipeline.run("-resume", **options)
        written = files_in(pipeline.results)
        # The command follows the pipeline into one folder.
        assert differing(written, pipeline.command_line("analyze", "results", **options)) == []
    finally:
        for name, content in before.items():
            (pipeline.folder / "my data" / name).write_bytes(content)
    assert {name.split()[0] for name in run.cached} == {"READ"}
    assert sum(name.startswith("READ") for name in run.computed) == (2 if change is swap_two_matrices else 0)
    assert written["genes.tsv"] != expected["genes.tsv"]
