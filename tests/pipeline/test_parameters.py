"""Parameters and the plan, without Nextflow."""

import re
import tomllib

import pytest
from support.nextflow import ROOT

from scverdict import catalog
from scverdict.errors import InputError
from scverdict.pipeline.parameters import read_parameters, schema
from scverdict.pipeline.planning import Part, plan_part
from scverdict.pipeline.preparing import Prepared
from scverdict.pipeline.validation import describe


def test_the_schema_is_current():
    assert (ROOT / "nextflow_schema.json").read_text() == schema() + "\n", "run: make schema"


def test_the_pipeline_and_its_images_have_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"version = '{version}'" in (ROOT / "nextflow.config").read_text()
    assert f':{version}"' in (ROOT / "conf" / "oci.config").read_text()


def test_every_dependency_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [one for extra in project["optional-dependencies"].values() for one in extra]
    needed = {re.match(r"[\w-]+", one)[0].lower() for one in project["dependencies"] + extras}
    assert needed <= set(re.findall(r"^([\w-]+)==", (ROOT / "constraints.txt").read_text(), re.M))


@pytest.mark.parametrize(
    ("name", "typed", "as_nextflow_reads_it", "expected"),
    [
        ("reference", "01", 1, "01"),
        ("reference", "1.10", 1.1, "1.10"),
        ("reference", "TRUE", True, "TRUE"),
        ("reference", "a, b", "a, b", "a, b"),
        ("cells_are_replicates", None, True, "true"),
        ("covariate", 'age,"BMI, adult"', "", ["age", "BMI, adult"]),
        ("subset", "type=T, naive,sex=F", "", ["type=T, naive", "sex=F"]),
        ("hypothesis", "bs(day, df=3),(A + B)/2 - C", "", ["bs(day, df=3)", "(A + B)/2 - C"]),
        ("contrast", "01,1,2,1", "", [("01", "1"), ("2", "1")]),
    ],
)
def test_the_command_line_is_taken_as_typed(name, typed, as_nextflow_reads_it, expected):
    assert read_parameters([(name, typed)], [], {name: as_nextflow_reads_it}) == {name: expected}


def test_a_params_file_gives_lists_whole():
    given = {"covariate": ["a,b", "c"], "contrast": [["x,y", "z"]], "min_cells": 3}
    assert read_parameters([], [], given) == given | {"contrast": [("x,y", "z")]}


@pytest.mark.parametrize(
    ("typed", "stray", "parameters", "message"),
    [
        (
            [("cell-type", "x")],
            [],
            {"cellType": "x"},
            "no parameter '--cell-type'. Did you mean '--cell_type'",
        ),
        ([], [], {"donnor": "x"}, "Did you mean '--donor'"),
        ([("covariate", "a"), ("covariate", "b")], [], {}, "given 2 times.*commas"),
        ([("contrast", "a")], ["b"], {}, "No parameter takes 'b'"),
        ([("contrast", "a,b,c")], [], {}, "takes two levels"),
        ([("reference", None)], [], {"reference": True}, "needs a value"),
        ([], [], {"reference": 1}, "Put it in quotes"),
        ([], [], {"subset": ["a=b", 1.1]}, "Put it in quotes"),
    ],
)
def test_what_nextflow_would_lose_is_refused(typed, stray, parameters, message):
    with pytest.raises(InputError, match=message):
        read_parameters(typed, stray, parameters)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mode": "analyse", "input": "x"}, "Did you mean 'analyze'"),
        ({"mode": "analyze"}, "needs --input"),
        ({"mode": "analyze", "input": "x", "workflow": ["Mixd"]}, "Did you mean 'Mixed'"),
        ({"mode": "analyze", "input": "x", "suite": "donors"}, "--suite has no use"),
        ({"mode": "power", "input": "x", "workflow": ["MAST"]}, "--workflow has no use"),
        ({"mode": "benchmark"}, "needs --suite"),
    ],
)
def test_each_mode_takes_its_own_parameters(values, message):
    with pytest.raises(InputError, match=message):
        describe(values | {"outdir": "results"})


def planned(names, sizes=((8, 1000, 500, 10**5),)):
    defaults = catalog.select([catalog.DEFAULT])
    part, rows = Part("part-1", [0], list(sizes)), catalog.select([catalog.DEFAULT, *names])
    return list(
        plan_part(part, rows, defaults, {"options": {"engine": "native"}}, Prepared(None, [], None, 0, 0))
    )


def test_every_workflow_runs_once_and_every_shared_step_too():
    steps = planned(["all"])
    tests = [step for step in steps if step["meta"]["process"] in ("TEST", "COMBINE")]
    assert sorted(name for step in tests for name in step["job"]["workflows"]) == sorted(
        catalog.all_workflows()
    )
    ids = [step["meta"]["id"] for step in steps]
    assert len(set(ids)) == len(ids)
    assert {step["meta"]["after"] for step in tests} - {""} < set(ids)
    assert sum("ZINB" in name for name in ids) == 1


def test_a_task_is_the_same_whichever_others_there_are():
    everything = planned(["all"])
    for name in catalog.all_workflows():
        assert all(step in everything for step in planned([name])), name


def test_requests_follow_the_data():
    small, large = (
        planned(["MNN_limmatrend"], [size])[1]["meta"]
        for size in ((8, 10**3, 500, 10**5), (8, 10**5, 10**4, 10**8))
    )
    assert small["bytes"] < 10**8
    assert large["bytes"] > 12 * 10**9
    assert small["cpus"] == 1 < large["cpus"]
