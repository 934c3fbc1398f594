import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from statsmodels.stats.meta_analysis import combine_effects
from support.commands import run_command
from support.studies import PAIRED, make_study, nested, paired

import scverdict
from scverdict.infer.meta import implied_df, pool_cohorts
from scverdict.stats.tails import log10_treat_p


@pytest.mark.parametrize("dfs", [[6, 6], [5, 10, 30], [8] * 6])
def test_few_donors_give_valid_p_values_and_intervals(dfs):
    rng, df = np.random.default_rng(0), np.outer(dfs, np.ones(40_000))
    table = pool_cohorts(rng.normal(size=df.shape), np.sqrt(rng.chisquare(df) / df), df)
    for name in ("pvalue", "heterogeneity_pvalue"):
        assert 0.04 < (table[name] < 0.05).mean() < 0.06
        assert (table[name] < 0.002).mean() < 0.0035
    assert ((table["ci_low"] * table["ci_high"] > 0) == (table["pvalue"] < 0.05)).mean() > 0.999


def test_with_many_donors_it_is_inverse_variance_pooling():
    effect, error = np.array([0.9, 0.2, 0.6]), np.array([0.2, 0.1, 0.3])
    ours, theirs = (
        pool_cohorts(effect[:, None], error[:, None], np.full((3, 1), 1e7)),
        combine_effects(effect, error**2, "dl"),
    )
    expected = [
        theirs.mean_effect_fe,
        *theirs.conf_int()[0],
        theirs.i2,
        theirs.tau2**0.5,
        theirs.test_homogeneity().pvalue,
    ]
    assert_allclose(
        ours.loc[0, ["log2fc", "ci_low", "ci_high", "i2", "tau", "heterogeneity_pvalue"]], expected, atol=1e-4
    )


@pytest.mark.parametrize("least", [0, 0.5])
def test_the_df_are_recovered_from_a_table(least):
    effect, df, error = np.linspace(0.6, 12, 50), np.linspace(3, 40, 50), np.ones(50)
    assert_allclose(implied_df(effect, error, log10_treat_p(effect, error, df, least), least), df, rtol=0.1)


def finished(folder, study, **options):
    study.write_h5ad(path := folder.with_suffix(".h5ad"))
    assert run_command("test", path, "-o", folder, **PAIRED | options).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def cohorts(tmp_path_factory):
    """Twenty genes change in both, and ten more in the second, which has other names and reference."""
    folder = tmp_path_factory.mktemp("cohorts")
    first = make_study(nested(4), genes=300, changed=20, log2fc=1)
    second = make_study(paired(4), genes=300, changed=30, log2fc=1, seed=1)[:, ::-1].copy()
    second.var_names = second.var_names.str.upper()
    return finished(folder / "one", first), finished(folder / "two", second, reference="stim")


def test_cohorts_are_matched_turned_round_and_combined(cohorts, tmp_path):
    assert run_command("meta", *cohorts, "-o", tmp_path).exit_code == 0
    table = scverdict.meta(cohorts)
    assert_frame_equal(scverdict.load(tmp_path), table, check_dtype=False)
    assert "Cohorts combined" in (tmp_path / "report.html").read_text()
    assert set(table["contrast"]) == {"stim vs ctrl"}
    table = table.set_index("gene").sort_index()
    assert table["called"][:20].all()
    assert table["called"][30:].sum() <= 4
    assert_allclose(table["log2fc"][:20], (-1) ** np.arange(20), atol=0.3)
    assert (table["heterogeneity_pvalue"][20:30] < 0.05).sum() >= 8
    assert (table["heterogeneity_qvalue"][:20] > 0.05).all()


def test_what_cannot_be_combined_is_named(cohorts, tmp_path):
    other = make_study(nested(4, ("ctrl", "late")))
    run_command("test", cohorts[0].with_suffix(".h5ad"), "-o", tmp_path / "again", **PAIRED, min_log2fc=0.2)
    cases = {
        "two runs or more": [],
        "same cells": [tmp_path / "again"],
        "not an output folder": [tmp_path],
        "no comparison and gene in common": [finished(tmp_path / "late", other)],
        "donors as the replicates": [
            finished(tmp_path / "cells", make_study(nested(1)), cells_are_replicates=True)
        ],
    }
    for message, more in cases.items():
        result = run_command("meta", cohorts[0], *more, "-o", tmp_path / "out")
        assert result.exit_code == 2
        assert message in result.output
    assert run_command("meta", *cohorts, "-o", cohorts[0]).exit_code == 2
    assert (cohorts[0] / "results.tsv.gz").exists()
