"""The other modes, and staging as on an object store."""

import anndata
import pandas as pd
import pytest
import zarr
from support.nextflow import SUITE, Pipeline, differing, files_in, scores_in, write_study
from support.reference import SHARED

pytestmark = pytest.mark.nextflow

#: Each task gets copies of its inputs, in a scratch folder from which only its declared outputs return.
COPIED = "process.stageInMode = 'copy'\nprocess.scratch = true\n"


def test_a_benchmark_gives_the_scores_of_the_command(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE)
    pipeline = Pipeline(tmp_path)
    pipeline.run(mode="benchmark", suite="suite.yaml", config=COPIED)
    expected, written = pipeline.command_line("benchmark", suite="suite.yaml"), files_in(pipeline.results)
    pd.testing.assert_frame_equal(scores_in(pipeline.results), scores_in(tmp_path / "expected"))
    assert written["run.json"] == expected["run.json"]
    assert written.keys() == {name for name in expected if not name.startswith("store/")}


@pytest.mark.slow
def test_a_benchmark_takes_a_real_study(tmp_path):
    options = write_study(tmp_path)
    options |= {"data": options.pop("input"), "suite": "suite.yaml"}
    (tmp_path / "suite.yaml").write_text(
        "workflows: [Mixed]\nregimes: [{name: split, simulator: cell_split}]"
    )
    pipeline = Pipeline(tmp_path)
    pipeline.run(mode="benchmark", **options, config=COPIED)
    pipeline.command_line("benchmark", **options)
    pd.testing.assert_frame_equal(scores_in(pipeline.results), scores_in(tmp_path / "expected"))


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
def test_power_follows_an_edit_inside_a_zarr_store(tmp_path):
    options = write_study(tmp_path) | {"input": "study.zarr"}
    anndata.read_h5ad(tmp_path / "study.h5ad").write_zarr(tmp_path / "study.zarr")
    pipeline = Pipeline(tmp_path)
    pipeline.run(mode="power", **options)
    before = files_in(pipeline.results)
    assert differing(pipeline.command_line("power", **options), before) == []

    zarr.open_array(tmp_path / "study.zarr" / "X" / "data", mode="r+")[:500] = 9
    pipeline.run("-resume", mode="power", **options)
    assert differing(pipeline.command_line("power", **options), files_in(pipeline.results)) == []
    assert "power.tsv" in differing(before, files_in(pipeline.results))


@pytest.mark.slow
def test_copied_staging_gives_the_same_files(tmp_path):
    options, pipeline = write_study(tmp_path), Pipeline(tmp_path)
    pipeline.run(**options, config=COPIED)
    assert differing(pipeline.command_line("analyze", **options), files_in(pipeline.results)) == []
    assert not [path for path in (tmp_path / "work").rglob("*") if path.is_symlink()]


@pytest.mark.slow
@pytest.mark.shared
def test_a_real_cohort_gives_the_files_of_the_command(tmp_path):
    options = {
        "input": str(SHARED / "data" / "liu_covid" / "study.h5ad"),
        "condition": "group",
        "reference": "HC",
    }
    options |= {name: name for name in ("donor", "sample", "batch", "cell_type")}
    pipeline = Pipeline(tmp_path)
    pipeline.run(**options)
    assert differing(pipeline.command_line("analyze", **options), files_in(pipeline.results)) == []
