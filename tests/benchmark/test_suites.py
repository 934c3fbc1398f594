from pathlib import Path

import pandas as pd
import pytest
from support.commands import run_command
from support.reference import SHARED

from scverdict.benchmark.job import run_benchmark, simulate_scenario
from scverdict.benchmark.plan import plan_benchmark
from scverdict.benchmark.ranking import grades
from scverdict.benchmark.suite import BUILT_IN, read_suite


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_quick_size_is_part_of_the_full_one(name):
    quick, full = ({one.regime for one in read_suite(name, size).scenarios} for size in ("quick", "full"))
    assert quick <= full


def test_the_full_suites_have_the_papers_grids():
    nguyen, li = (plan_benchmark(name, {}, "full").tasks for name in ("nguyen2023", "li2023"))
    assert sum(one.scenario.replicates for one in nguyen) == 12 * 6 + 4 * 4
    assert sum(one.scenario.replicates for one in li) == 2 * 3 * 4 * 6 * 20
    assert len(nguyen[0].workflows) == 46 - 4 + 5
    assert (
        len(plan_benchmark("nguyen2023", {}, "full", ["depth4_*/control_share=0.3", "null_7b"]).tasks)
        == 4 + 4
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a list", "as a mapping"),
        ("regimes: [", "while parsing"),
        ("regims: []", "Did you mean 'regimes'"),
        ("regimes: []", "no regimes"),
        ("regimes: [{name: ../a, simulator: li}]", "a name of letters"),
        ("regimes: [{name: a, simulator: splater}]", "Did you mean 'splatter'"),
        ("regimes: [{name: a, simulator: li}, {name: a, simulator: li}]", "'a' is there twice"),
        ("regimes: [{name: a, simulator: li, settings: {gene: 5}}]", "Did you mean 'genes'"),
        ("regimes: [{name: a, simulator: li, settings: {genes: 0.5}}]", "genes takes a whole number"),
        ("regimes: [{name: a, simulator: li, settings: {template: x}}]", "one of 'SEQC', 'Islam'"),
        ("regimes: [{name: a, simulator: splatter, settings: {batch_cells: 5}}]", "takes a list"),
        ("regimes: [{name: a, simulator: donors, settings: {depth: .nan}}]", "depth takes a number"),
        ("regimes: [{name: a, simulator: li, grid: {genes: 5}}]", "takes a list of values"),
        ("regimes: [{name: a, simulator: li, replicates: 0}]", "between 1 and"),
        ("regimes: [{name: a, simulator: none, study: {donr: x}}]", "Did you mean 'donor'"),
        ("{workflows: [Mixd], regimes: [{name: a, simulator: li}]}", "Did you mean 'Mixed'"),
        ("regimes: !!python/object/apply:print [1]", "could not determine a constructor"),
    ],
)
def test_a_bad_suite_is_explained_before_anything_is_written(tmp_path, text, message):
    (tmp_path / "suite.yaml").write_text(text)
    result = run_command("benchmark", tmp_path / "suite.yaml", "-o", tmp_path / "out")
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("benchmark nguyen", "Did you mean 'nguyen2023'"),
        ("benchmark luad", "GSE131907_Lung_Cancer_raw_UMI_matrix"),
        ("benchmark luad --data .", "lacks"),
        ("benchmark donors --regime paired3", "Did you mean 'paired_3'"),
        ("benchmark donors --donor patient", "name one with --data"),
        ("simulate splater", "Did you mean 'splatter'"),
        ("simulate splatter --set genes", "NAME=VALUE"),
        ("simulate donor_split", "name one with --data"),
        ("simulate splatter -o results", "must end in .h5ad"),
    ],
)
def test_bad_options_are_explained(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    result = run_command(*words.split())
    assert (result.exit_code, message in result.output) == (2, True), result.output
    assert not list(tmp_path.iterdir())


def test_a_regime_is_simulated_with_changed_settings():
    study = simulate_scenario("paired_3", {"genes": 50}, seed=4)
    assert (study.n_vars, study.obs["donor"].nunique()) == (50, 3)
    assert (simulate_scenario("paired_3", {"genes": 50}, seed=4).X != study.X).nnz == 0
    assert simulate_scenario("paired_3", {"genes": 50}, seed=5).X.sum() != study.X.sum()


def test_grades_follow_the_papers_limits():
    rows = [
        {"workflow": name, "regime": regime, "changed_genes": changed, "false_discoveries": discoveries}
        | {"false_positive_pct": positives, "sign_error_pct": errors + replicate, "cpu_seconds": seconds}
        for name, discoveries, positives, errors, seconds in (
            ("Raw_Wilcox", 0, 5, 10, 0.5),
            ("middling", 0, 6, 11, 5),
            ("poor", 1, 6, 20, 25),
        )
        for regime, changed in (("null", 0), ("changed", 9))
        for replicate in range(3)
    ]
    scores = pd.DataFrame(rows).assign(status="ok", cells=1000, genes=1000)
    board = pd.DataFrame({"workflow": ["Raw_Wilcox", "middling", "poor"], "scalability": [0.5, 1.5, 2.5]})
    found = grades(scores, board, None).drop(columns=["workflow", "known_genes"])
    assert found.T.to_numpy().tolist() == [["Good", "Intermediate", "Poor"]] * 4


@pytest.mark.shared
def test_gene_counts_on_the_islam_data_are_within_five_percent_of_lis():
    published = {"monocle": 13_892, "DEsingle": 9_031, "MAST": 8_671, "Linnorm": 5_423, "DESeq2": 5_108}
    benchmark = run_benchmark(
        "li2023", regime="islam", data=SHARED / "data" / "islam", workflow=list(published)
    )
    assert benchmark.scores.set_index("workflow")["called"].to_dict() == pytest.approx(published, rel=0.05)


def test_the_manuals_example_suite_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text()
    (tmp_path / "own.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    assert [len(read_suite(tmp_path / "own.yaml", size).scenarios) for size in ("quick", "full")] == [2, 5]
