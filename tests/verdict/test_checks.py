"""Checks on the study and on the hits, against faults that the test plants."""

import numpy as np
import pytest
from support.studies import PAIRED, make_study, nested, with_counts

import scverdict
from scverdict.catalog import select
from scverdict.options import Options
from scverdict.run.outcome import Settings
from scverdict.run.samples import run_on_samples
from scverdict.study.prepare import prepare
from scverdict.verdict.fragility import check_fragility
from scverdict.verdict.sample_checks import check_samples


def warnings_for(study, **options):
    checks = check_samples(prepare(study, Options.parse(PAIRED | options))[0])
    return " ".join(note.message for note in checks.notes)


def test_a_sound_study_gets_no_warning():
    assert (
        warnings_for(make_study([*nested(5), {"donor": "small", "group": "ctrl", "cells": 10}], genes=300))
        == ""
    )


def test_an_outlying_sample_is_named():
    def scramble(dense):
        dense[:40] = np.random.default_rng(0).permutation(dense[:40], axis=1)

    assert "'ctrl_0 / ctrl'" in warnings_for(with_counts(make_study(nested(5), genes=300), scramble))


def test_a_covariate_that_tracks_the_condition_is_named():
    study = make_study([s | {"age": 30 + 20 * (s["group"] == "stim") + k} for k, s in enumerate(nested(5))])
    assert "tracks age" in warnings_for(study, covariate="age")


def test_a_recorded_sex_that_the_genes_contradict_is_named():
    study = make_study([s | {"Sex": "FM"[k % 2]} for k, s in enumerate(nested())], changed=0)
    study.var_names = ["XIST", "RPS4Y1", *study.var_names[2:]]
    female = ((study.obs["Sex"] == "F") | (study.obs["donor"] == "stim_1")).to_numpy()
    swapped = with_counts(study, lambda dense: np.copyto(dense[:, :2], np.column_stack([female, ~female])))
    assert "contradict the recorded sex of 'stim_1'." in warnings_for(swapped)


def test_a_gene_that_leaks_from_another_cell_type_is_flagged():
    study = make_study([s | {"type": kind} for kind in ("B", "T") for s in nested()], genes=200)
    source = (study.obs["type"] == "B").to_numpy()
    leaking = with_counts(study, lambda dense: np.multiply(dense[:, 0], 50, out=dense[:, 0], where=source))
    genes = scverdict.analyze(leaking, **PAIRED, cell_type="type", workflow="Mixed").genes
    flagged = genes[genes["flags"].str.contains("ambient")]
    assert flagged[["cell_type", "gene", "flags"]].to_numpy().tolist() == [
        ["T", "g000", "likely ambient RNA (B)"]
    ]


def test_hits_that_rest_on_one_donor_or_follow_depth_are_flagged():
    study = make_study(nested(6), genes=200, sample_sd=0.05)
    depth = np.repeat([1, 1, 1, 1, 2, 3, 1, 2, 3, 3, 4, 4], 40)

    def plant(dense):
        dense[:] = np.random.default_rng(0).poisson(dense * depth[:, None])
        dense[:, 10] *= depth
        dense[(study.obs["donor"] == "stim_2").to_numpy(), 11] *= 30

    study = prepare(with_counts(study, plant), Options.parse(PAIRED))[0]
    ((mixed,),) = run_on_samples([study.inquiry(study.cell_types[0])], select(["Mixed"])[0], Settings())
    fragility = check_fragility(study, study.outlines[0], mixed, np.arange(12), study.sums.sum(axis=1))
    assert fragility.donor[11] == "stim_2"
    assert fragility.follows_depth[10]
    assert not fragility.donor[:6].any()
    assert not fragility.follows_depth[:6].any()


def test_the_detectable_effect_is_found_about_four_times_in_five():
    settings = {"genes": 1000, "changed": 100, "sample_sd": 0.15}
    pilot = scverdict.analyze(make_study(nested(5), log2fc=1, **settings), **PAIRED, workflow="Mixed")
    sizes = pilot.genes.sort_values("gene")["detectable_log2fc"].to_numpy()
    # The same genes, in other samples.
    table = scverdict.test(make_study(nested(5)[::-1], log2fc=sizes, **settings), **PAIRED)
    assert (table.query("gene < 'g100'")["qvalue"] < 0.05).mean() == pytest.approx(0.8, abs=0.12)
