"""`analyze` on studies whose right verdict is known."""

import html

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from support.reference import DESIGN, SHARED, SMALL
from support.studies import PAIRED, make_study, nested, paired

import scverdict
from scverdict.options import Options
from scverdict.study.read import read_counts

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
    assert verdicts(scverdict.analyze(SMALL, **DESIGN, workflow="Mixed"))["Mixed"] != "fail"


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
    ],
    ids=["numeric", "interaction", "three conditions", "cells as replicates"],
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
    assert 0.7 < analysis.summary["detectable_log2fc"][0] < 2
    sex = analysis.checks.sex.query("expressed != 'unclear'")
    assert len(sex) >= 15
    assert (sex["expressed"].str[0].str.upper() == sex["recorded"]).all()


@pytest.mark.shared
def test_two_covid_donors_a_side_are_too_few_to_judge():
    options = {"condition": "group", "reference": "healthy", "donor": "donor", "workflow": "Raw_Wilcox"}
    analysis = scverdict.analyze(SHARED / "data" / "combat_covid", **options)
    assert analysis.chosen == "Mixed"
    assert set(analysis.verdict["verdict"]) == {"undetermined"}
    assert analysis.verdict["reason"].str.startswith("2 donors against 2 are too few to judge").all()


def test_a_crash_in_the_audition_reads_failed_and_keeps_the_results(monkeypatch):
    monkeypatch.setattr("scverdict.verdict.audition.profile_of", lambda _: 1 / 0)
    analysis = scverdict.analyze(make_study(paired()), **PAIRED, workflow="Mixed")
    assert analysis.failed
    assert set(analysis.verdict["verdict"]) == {"undetermined"}
    assert analysis.genes["called"].sum() >= 6
