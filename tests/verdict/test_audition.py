"""`analyze` on studies whose right verdict is known."""

import html

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat
from support.commands import run_command
from support.reference import DESIGN, SHARED, SMALL
from support.studies import PAIRED, make_study, nested, paired, with_counts

import scverdict
from scverdict.catalog import Step, Workflow, select
from scverdict.options import Options
from scverdict.run.outcome import Settings
from scverdict.study.prepare import prepare
from scverdict.study.read import read_counts
from scverdict.verdict.audition import audition
from scverdict.verdict.scorecard import Evidence
from scverdict.verdict.trials import plan_trials

ON_CELLS = ["Raw_Wilcox", "MAST", "limmatrend"]


def verdicts(analysis):
    return analysis.verdict.set_index("workflow")["verdict"]


def test_cell_level_tests_fail_only_where_donors_differ():
    options = PAIRED | {"workflow": "MAST"}
    study = make_study(nested(5), cells=60, genes=800, changed=80, log2fc=1, sample_sd=0.2)
    differing = scverdict.analyze(study, **options)
    assert differing.chosen != "MAST"
    assert verdicts(differing)[["Mixed", "MAST"]].tolist() == ["pass", "fail"]
    called = differing.results.query("workflow == 'MAST' and qvalue < 0.05")["gene"]
    row = differing.verdict.set_index("workflow").loc["MAST"]
    assert row["fdp"] == pytest.approx((study.var["true_log2fc"][called] == 0).mean(), abs=0.1)
    assert "counts cells as replicates" in row["reason"]

    alike = scverdict.analyze(make_study(nested(5), genes=800, changed=80, log2fc=1, sample_sd=0), **options)
    assert verdicts(alike)["MAST"] == "pass"
    assert alike.chosen != "MAST"


def test_real_effects_that_thinning_cannot_remove_do_not_count_as_false():
    """In splatter's counts, a change of level also changes the share of zeros."""
    assert verdicts(scverdict.analyze(SMALL, **DESIGN, workflow="Mixed"))["Mixed"] == "pass"


def test_a_fixed_workflow_that_fails_calls_no_gene():
    study = make_study(nested(), cells=60, genes=300, sample_sd=0.3)
    analysis = scverdict.analyze(study, **PAIRED, workflow="Mixed", use="raw_wilcox")
    assert set(analysis.genes["workflow"]) == {"Raw_Wilcox"}
    assert not analysis.genes["called"].any()
    assert analysis.genes["qvalue"].isna().all()
    assert analysis.genes["log2fc_low"].notna().all()
    assert (analysis.results.query("workflow == 'Raw_Wilcox'")["qvalue"] < 0.05).sum() > 50


def test_the_audition_ignores_cell_order_and_threads():
    study = make_study(paired(), genes=200, changed=20)
    shuffled = study[np.random.default_rng(0).permutation(study.n_obs)].copy()
    first = scverdict.analyze(study, **PAIRED, workflow="Raw_Wilcox", threads=1)
    second = scverdict.analyze(shuffled, **PAIRED, workflow="Raw_Wilcox", threads=2)
    pd.testing.assert_frame_equal(first.verdict, second.verdict, check_exact=True)
    pd.testing.assert_frame_equal(first.genes, second.genes, check_exact=True)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        ([s | {"dose": k / 8} for k, s in enumerate(nested())], {"condition": "dose", "reference": None}),
        ([s | {"strain": "AB"[s["donor"] > "d2"]} for s in paired(6)], {"interaction": "strain"}),
        (nested(3, ["ctrl", "stim", "other"]), {}),
        (nested(1), {"donor": None, "cells_are_replicates": True}),
        (paired(3) + nested(5), {}),
        (paired(4, ["ctrl", "stim", "other"]), {"reference": None, "hypothesis": "group"}),
        (paired(4, ["ctrl", "stim", "other"]), {"reference": None, "one_vs_rest": True}),
        (
            [s | {"day": day} for k, s in enumerate(nested(5)) for day in range(2 + k % 3)],
            {
                "condition": None,
                "reference": None,
                "formula": "~ group * day",
                "hypothesis": ["group:day", "day"],
            },
        ),
        (nested(6), {"min_log2fc": 0.5, "fdr": 0.1}),
    ],
    ids=[
        "numeric",
        "interaction",
        "three conditions",
        "cells as replicates",
        "partly paired",
        "joint",
        "markers",
        "visits",
        "least size",
    ],
)
def test_every_design_is_auditioned_and_reported(samples, options, tmp_path):
    study = make_study(samples, genes=300, changed=30, sample_sd=0.1 * (len(samples) > 2))
    analysis = scverdict.analyze(study, **PAIRED | options, workflow="Raw_Wilcox")
    board = analysis.verdict[analysis.verdict["workflow"] == "Mixed"]
    assert (board["trials"] >= 8).all()
    assert (board["fdp"] < 0.12).all()
    assert not analysis.failed
    analysis.save(tmp_path)
    assert analysis.summary["meaning"][0] in html.unescape((tmp_path / "report.html").read_text())


@pytest.mark.shared
def test_a_random_split_of_untreated_donors_rejects_the_cell_level_tests():
    raw = read_counts(SHARED / "data" / "kang_ctrl_null", Options())
    donors = np.random.default_rng(1).permutation(raw.cells["donor"].unique())
    cells = raw.cells.assign(group=np.where(raw.cells["donor"].isin(donors[:4]), "stim", "ctrl"))
    study = AnnData(raw.counts, cells.reset_index(drop=True).rename(index=str))
    analysis = scverdict.analyze(study, **PAIRED, subset="cell_type=CD14+ Monocytes")
    assert set(verdicts(analysis)[ON_CELLS]) == {"fail"}
    assert analysis.chosen not in ON_CELLS
    assert analysis.genes["called"].sum() <= 3


@pytest.mark.shared
def test_autism_microglia_explain_their_lack_of_genes():
    options = {"condition": "group", "reference": "Control", "donor": "donor", "batch": "batch"}
    analysis = scverdict.analyze(SHARED / "data" / "velmeshev_asd", **options, subset="cell_type=Microglia")
    assert analysis.genes["called"].sum() <= 3
    assert "smallest change that this study would find" in analysis.summary["meaning"][0]
    assert 0.7 < analysis.genes.dropna(subset="edger_qvalue")["detectable_log2fc"].median() < 2
    sex = analysis.checks.sex.query("expressed != 'unclear'")
    assert len(sex) >= 15
    assert (sex["expressed"].str[0].str.upper() == sex["recorded"]).all()


@pytest.mark.shared
def test_two_covid_donors_a_side_are_too_few_to_judge():
    options = {"condition": "group", "reference": "healthy", "donor": "donor", "workflow": "Raw_Wilcox"}
    analysis = scverdict.analyze(SHARED / "data" / "combat_covid", **options)
    assert analysis.chosen == "Mixed"
    on_cells = analysis.verdict["workflow"] == "Raw_Wilcox"
    assert set(analysis.verdict["verdict"][on_cells]) == {"fail"}
    assert (
        analysis.verdict["reason"][~on_cells].str.startswith("2 donors against 2 are too few to judge").all()
    )
    assert set(analysis.genes["verdict"]) == {"undetermined"}
    assert analysis.evaluation["donors_needed"]["donors"].min() > 2


def test_a_crash_in_the_audition_is_a_failure_with_its_cause(monkeypatch):
    monkeypatch.setattr("scverdict.verdict.trials.like_real", lambda *_: 1 / 0)
    analysis = scverdict.analyze(make_study(paired()), **PAIRED, workflow="Mixed")
    assert analysis.failed
    assert set(analysis.verdict["verdict"]) == set(analysis.genes["verdict"]) == {"fail"}
    assert analysis.verdict["reason"].str.contains("crashed: ZeroDivisionError").all()
    assert not analysis.genes["called"].any()
    assert (analysis.results.query("workflow == 'Mixed'")["qvalue"] < 0.05).sum() >= 6


def test_a_workflow_that_crashes_in_a_trial_fails_alone():
    study = prepare(make_study(nested(), genes=200), Options.parse(PAIRED))[0]
    crashing = Workflow("raising", Step("raising", "support.faulty:raising"), input="sums")
    heard = audition(study, None, [*select(["Pseudobulk_limmatrend"]), crashing], Settings())
    assert heard.crashes == [("raising", "ZeroDivisionError: a bug")]
    assert [one.verdict for one in heard.hearings[0].overall.values()] == ["pass", "fail"]


def test_cell_types_are_judged_together_from_sums_and_halves_confirm_their_genes(tmp_path):
    samples = [s | {"type": kind} for s in nested(8) for kind in "BMT"]
    make_study(samples, cells=20, genes=300, changed=30).write_h5ad(tmp_path / "cells.h5ad")
    options = PAIRED | {"cell_type": "type", "workflow": "Mixed"}
    assert run_command("test", tmp_path / "cells.h5ad", "-o", tmp_path / "out", **options).exit_code == 0
    analysis = scverdict.analyze(tmp_path / "out" / "samples.h5ad", **options)
    board = analysis.verdict.query("chosen")
    assert set(board["covers"]) == {"3 cell types together"}
    assert set(board["verdict"]) == set(analysis.genes["verdict"]) == {"pass"}
    assert board["half_confirmed"].to_numpy() == pytest.approx(30, abs=3)
    assert (board["half_same_sign"] > 0.9).all()


def test_many_contrasts_are_auditioned_by_a_sample():
    levels = ["ctrl", "stim", *(f"k{number}" for number in range(38))]
    study = prepare(make_study(nested(3, levels), cells=10, genes=100), Options.parse(PAIRED))[0]
    (trials,) = plan_trials(study, Settings())
    made = [trials.make("relabelled", number) for number in range(4)]
    assert len(trials.outlines) == 39
    assert len({trial.question.name for trial in made}) > 1
    (hearing,) = audition(study, None, select(["Pseudobulk_limmatrend"]), Settings()).hearings
    assert [one.verdict for one in hearing.overall.values()] == ["pass"]
    assert len({score.outline for score in hearing.cards["Pseudobulk_limmatrend"].scores}) < 39


@pytest.mark.parametrize("null", ["relabelled", "redrawn"])
def test_a_trial_has_the_planted_changes_and_none_of_the_real_ones(null):
    cells = make_study(nested(10), cells=100, genes=400, changed=80, log2fc=1.5)
    (trials,) = plan_trials(prepare(cells, Options.parse(PAIRED))[0], Settings())
    trial = trials.make(null, 0)
    (inquiry,), (truth,) = trial.inquiries, trial.truths
    found = np.linalg.lstsq(inquiry.design.matrix, np.log(inquiry.summary.sums))[0][1]
    error = found - np.median(found) - truth
    assert np.abs(error[:80]).mean() < 0.12
    assert np.abs(error[80:]).mean() < 0.07
    # The planted changes are the study's own, on their own genes.
    assert np.corrcoef(truth, cells.var["true_log2fc"])[0, 1] > 0.95


def test_only_the_redrawn_null_sees_a_small_group_that_varies_more():
    steady, varied = (
        make_study(nested(n, [level]), genes=500, changed=0, sample_sd=sd)
        for n, level, sd in ((16, "ctrl", 0.05), (4, "stim", 0.4))
    )
    study = prepare(concat([steady, varied], index_unique="-"), Options.parse(PAIRED))[0]
    (hearing,) = audition(study, None, select(["Pseudobulk_limmatrend"]), Settings()).hearings
    (card,) = hearing.cards.values()
    assert card.judge().verdict == "fail"
    assert Evidence.of(card.select("redrawn")).mean > 0.3 > Evidence.of(card.select("relabelled")).mean


def test_swapping_samples_of_unequal_size_does_not_tie_the_condition_to_the_donor():
    """Donors differ, but not in their response, so a test on cells is valid."""
    samples = [s | {"cells": 20 if s["group"] == "ctrl" else 80} for s in paired(2)]
    cells = make_study(samples, genes=400, changed=40, log2fc=1, sample_sd=0)
    rng = np.random.default_rng(0)
    keep = np.where((cells.obs["donor"] == "d0").to_numpy()[:, None], rng.uniform(0.2, 1, 400), 1)
    cells = with_counts(cells, lambda dense: np.copyto(dense, rng.binomial(dense.astype(int), keep)))
    (hearing,) = audition(*prepare(cells, Options.parse(PAIRED)), select(["limmatrend"]), Settings()).hearings
    assert hearing.overall["limmatrend"].evidence.mean < 0.15


def test_a_broad_response_one_way_is_planted_one_way():
    cells = make_study(nested(6), genes=600, changed=200, log2fc=(-1.0) ** np.arange(600))
    (trials,) = plan_trials(prepare(cells, Options.parse(PAIRED))[0], Settings())
    (truth,) = trials.make("relabelled", 0).truths
    assert np.median(truth[truth != 0]) / np.log(2) == pytest.approx(1, abs=0.1)
    assert (truth < 0).sum() < 5
