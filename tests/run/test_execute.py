"""Sharing of steps, and what happens when one cannot run."""

from collections import Counter
from dataclasses import replace

import pytest
from support.commands import read_output, run_command
from support.studies import PAIRED, make_study, nested, paired

import scverdict
from scverdict import catalog
from scverdict.catalog import steps
from scverdict.errors import NeedsMemory
from scverdict.options import Options
from scverdict.run.execute import run_shared, run_workflows
from scverdict.run.outcome import Settings
from scverdict.run.plan import branches
from scverdict.study.prepare import prepare


def comparison_of(study):
    return prepare(study, Options.parse(PAIRED))[1][0]


def test_each_shared_step_is_computed_once(monkeypatch):
    loads, load = Counter(), catalog.Step.load
    monkeypatch.setattr(
        catalog.Step, "load", lambda step, engine: loads.update([step.name]) or load(step, engine)
    )
    rows = catalog.select(["Combat_Wilcox", "Combat_limmatrend", "LogN_FEM", "LogN_REM"])
    outcomes = run_workflows(comparison_of(make_study(paired(3))), rows)
    assert {outcome.status for outcome in outcomes} == {"ok"}
    assert (loads[steps.COMBAT.name], loads[steps.HEDGES.name]) == (1, 3)


def test_a_missing_extra_skips_only_its_workflow():
    mixed, wilcoxon = catalog.select(["Mixed", "Raw_Wilcox"])
    lacking = replace(wilcoxon, test=replace(wilcoxon.test, needs=("no_such_module", "deep")))
    done, skipped = run_workflows(comparison_of(make_study(paired())), [mixed, lacking])
    assert (done.status, skipped.status) == ("ok", "skipped")
    assert "extra 'deep'" in skipped.reason


def test_corrections_are_skipped_where_they_would_remove_the_effect():
    table = scverdict.test(make_study(nested()), **PAIRED, workflow=["Combat_Wilcox", "LogN_FEM"])
    assert table["status"].str.contains("skipped: .*both conditions").all()


def test_a_step_too_large_for_memory_says_its_need_and_is_retried_only_under_a_scheduler():
    (row,) = catalog.select(["Combat_Wilcox"])
    (branch,) = branches([replace(row, correction=replace(row.correction, dense_bytes=10**9))])
    comparison = comparison_of(make_study(paired()))
    assert "needs about 19200.0 GB" in run_shared(comparison, branch, Settings()).reason
    with pytest.raises(NeedsMemory):
        run_shared(comparison, branch, Settings(memory=2**33))


def test_a_crash_reads_failed_and_loses_no_other_workflow(tmp_path, monkeypatch):
    monkeypatch.setattr("scverdict.de.wilcoxon.test", lambda *_: 1 / 0)
    make_study(paired()).write_h5ad(tmp_path / "study.h5ad")
    result = run_command(
        "test", tmp_path / "study.h5ad", "-o", tmp_path, **PAIRED, workflow=["mixed", "RAW_WILCOX"]
    )
    assert result.exit_code == 1
    assert "ZeroDivisionError" in result.stderr
    assert read_output(tmp_path / "status.tsv")["status"].tolist() == ["ok", "failed"]
    table = read_output(tmp_path / "results.tsv.gz")
    assert table.groupby("workflow")["status"].first().str[:6].to_dict() == {
        "Mixed": "ok",
        "Raw_Wilcox": "failed",
    }
