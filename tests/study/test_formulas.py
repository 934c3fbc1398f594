"""Formulas and hypotheses: what they mean, what is refused, and whether R agrees."""

import numpy as np
import pandas as pd
import pytest
from support.rscript import run_r
from support.studies import PAIRED, assert_same_numbers, make_study, nested, paired

import scverdict
from scverdict import InputError, mixed
from scverdict.de import edger

ON_SAMPLES = ["Mixed", *(f"Pseudobulk_{test}_Cov" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend"))]
THREE = ("ctrl", "stim", "other")
#: The response rises and falls, so it has no slope.
DAYS = [
    {"donor": f"d{donor}", "group": "", "day": day, "dose": dose}
    for donor in range(4)
    for day, dose in enumerate([0, 0.6, 1, 0.6, 0])
]
COHORT = [
    sample | {"age": 30 + 3 * k + k**2 % 7, "sex": "FM"[k % 2], "arm": sample["group"], "site": "x"}
    for k, sample in enumerate(nested(5))
]


def called(table):
    return table[table["qvalue"] < 0.05].groupby("workflow")["gene"].agg(set)


def test_the_options_are_shorthand_for_a_formula():
    study = make_study(COHORT)
    short = scverdict.test(study, **PAIRED, covariate=["age", "sex"], workflow=ON_SAMPLES)
    options = {"formula": "~ group + age + sex", "donor": "donor", "workflow": ON_SAMPLES}
    assert_same_numbers(short, scverdict.test(study, **options, reference="ctrl"))
    assert_same_numbers(short, scverdict.test(study, **options, hypothesis="stim - ctrl"))


def test_check_gives_the_formula_the_coefficients_and_each_hypothesis():
    study = make_study([s | {"pool": "abc"[k % 3]} for k, s in enumerate(paired(4, THREE) * 2)][1:])
    said = scverdict.check(
        study, formula="~ group", donor="donor", hypothesis=["group", "(stim + other)/2 - ctrl"]
    )
    assert "Formula: ~ group + (1 | donor)\n" in said
    assert "Coefficients: 'Intercept', 'group[T.other]', 'group[T.stim]'." in said
    assert "Hypothesis 'group': A joint test, on 2 df, of whether expression differs with 'group'" in said
    assert "higher in 'other' and 'stim' than in 'ctrl'" in said


@pytest.mark.parametrize(
    ("formula", "hypothesis"),
    [("~ C(day)", "day"), ("~ bs(day, df=3)", "day"), ("~ poly(day, 2)", "day"), ("~ C(day)", "2 - 0")],
)
def test_a_response_that_rises_and_falls_is_found(formula, hypothesis):
    study = make_study(DAYS, genes=200, changed=20, log2fc=1.5)
    table = scverdict.test(study, formula=formula, hypothesis=hypothesis, donor="donor", workflow=ON_SAMPLES)
    changed = set(study.var_names[:20])
    for workflow in ON_SAMPLES:
        assert len(called(table)[workflow] & changed) >= 19, workflow
    assert len(called(table)["Mixed"] - changed) <= 4
    assert table["effect"].isna().all() == (hypothesis == "day")
    assert not changed & called(scverdict.test(study, condition="day", donor="donor")).get("Mixed", set())


@pytest.mark.r("edgeR", "limma", "splines")
def test_joint_tests_splines_and_least_sizes_agree_with_r():
    study = make_study(DAYS, genes=300, changed=30, log2fc=1)
    expected = run_r(
        """library(edgeR)
        donor <- factor(rep(1:4, each = 5)); day <- rep(0:4, 4)
        y <- calcNormFactors(DGEList(sums))
        ask <- function(design) list(glmQLFit(estimateDisp(y, design), design),
                                     lmFit(cpm(y, log = TRUE, prior.count = 3), design))
        levels <- ask(model.matrix(~ donor + factor(day)))
        curve <- ask(model.matrix(~ donor + splines::bs(day, df = 3)))
        joint <- function(fit, coef) topTable(eBayes(fit, trend = TRUE), coef, Inf, sort.by = "none")$P.Value
        sum <- c(0, 0, 0, 0, 0.5, 0.5, 0, -1)
        data.frame(edgeR0 = glmQLFTest(levels[[1]], 5:8)$table$PValue, limmatrend0 = joint(levels[[2]], 5:8),
                   edgeR1 = glmQLFTest(curve[[1]], 5:7)$table$PValue, limmatrend1 = joint(curve[[2]], 5:7),
                   edgeR2 = glmTreat(levels[[1]], contrast = sum, lfc = 0.3)$table$PValue,
                   limmatrend2 = treat(
                       contrasts.fit(levels[[2]], sum), lfc=0.3, trend = TRUE)$p.value[, 1])""",
        sums=study.to_df().groupby([study.obs["donor"], study.obs["day"]]).sum().T,
    )
    asked = [
        ("~ C(day)", ["day", "1 - 0"], 0),
        ("~ bs(day, df=3)", ["day"], 0),
        ("~ C(day)", ["(1 + 2)/2 - 4"], 0.3),
    ]
    for number, (formula, hypotheses, least) in enumerate(asked):
        for test in ("edgeR", "limmatrend"):
            options = {"formula": formula, "hypothesis": hypotheses, "min_log2fc": least}
            table = scverdict.test(study, **options, donor="donor", workflow=f"Pseudobulk_{test}_Cov")
            ours = table[table["contrast"] == hypotheses[0]].sort_values("gene")["log10_pvalue"]
            np.testing.assert_allclose(ours, np.log10(expected[f"{test}{number}"]), rtol=1e-3, atol=1e-3)


@pytest.mark.r("edgeR", "limma")
@pytest.mark.parametrize(
    "samples",
    [paired(8) + nested(3), [s | {"visit": k} for s in nested(4) for k in range(2)]],
    ids=["partly paired", "visits"],
)
def test_voom_blocks_on_donors_as_r_does(samples):
    study = make_study([s | {"sample": f"s{k:02}"} for k, s in enumerate(samples)], genes=300, changed=30)
    expected = run_r(
        """library(edgeR)
        fit <- eBayes(voomLmFit(calcNormFactors(DGEList(sums)), model.matrix(~ stim), block = donor))
        data.frame(pvalue = fit$p.value[, 2], effect = fit$coefficients[, 2])""",
        sums=study.to_df().groupby(study.obs["sample"]).sum().T,
        stim=[sample["group"] == "stim" for sample in samples],
        donor=pd.factorize(np.array([sample["donor"] for sample in samples]))[0],
    )
    ours = scverdict.test(
        study, **PAIRED, sample="sample", workflow="Pseudobulk_limmavoom_Cov", recipe="paper"
    ).sort_values("gene")
    np.testing.assert_allclose(ours["log10_pvalue"], np.log10(expected["pvalue"]), rtol=2e-3, atol=2e-3)
    np.testing.assert_allclose(ours["effect"], expected["effect"], atol=1e-3)


def test_each_model_is_fitted_once_whatever_is_asked(monkeypatch):
    fits = []
    for module in (mixed, edger):
        monkeypatch.setattr(module, "fit", lambda *given, fit=module.fit: fits.append(fit) or fit(*given))
    study = make_study([s | {"type": kind} for s in nested(3, (*THREE, "more")) for kind in "BT"])
    table = scverdict.test(study, **PAIRED, cell_type="type", workflow=["Mixed", "Pseudobulk_edgeR_Cov"])
    assert (len(fits), table.groupby(["cell_type", "contrast", "workflow"])["pvalue"].count().min()) == (
        4,
        60,
    )


def test_one_fit_answers_each_contrast_as_a_fit_of_its_own_would():
    study = make_study([s | {"age": 1990 + k**2 % 11} for k, s in enumerate(nested(4, THREE))])
    options = {"condition": "group", "donor": "donor", "covariate": "age", "workflow": ON_SAMPLES}
    together = scverdict.test(study, **options, contrast=[("other", "ctrl"), ("stim", "other")])
    alone = scverdict.test(study, **options, contrast=("stim", "other"))
    assert_same_numbers(together[together["contrast"] == "stim vs other"], alone, rtol=2e-3)


def test_one_against_the_rest_is_the_mean_of_the_others():
    study = make_study(paired(3, THREE))
    markers = scverdict.test(study, condition="group", donor="donor", one_vs_rest=True)
    assert list(markers["contrast"].unique()) == ["ctrl vs rest", "other vs rest", "stim vs rest"]
    by_hand = scverdict.test(study, formula="~ group", donor="donor", hypothesis="stim - (ctrl + other)/2")
    assert_same_numbers(markers[markers["contrast"] == "stim vs rest"], by_hand)


def test_an_interaction_may_be_a_number_and_follows_the_order_of_its_levels():
    samples = [s | {"age": int(s["donor"][1:])} for s in paired(8)]
    study = make_study([s | {"dose": s["age"] / 4 * (s["group"] == "stim")} for s in samples], log2fc=1)
    (slope,) = scverdict.test(study, **PAIRED, interaction="age").query("gene == 'g000'").itertuples()
    assert (slope.contrast, slope.effect) == ("stim vs ctrl: per unit of age", pytest.approx(0.25, abs=0.1))
    stage = np.where(study.obs["age"] < 4, "young", "old")
    for order, sign in ((["young", "old"], 1), (["old", "young"], -1)):
        study.obs["stage"] = pd.Categorical(stage, order)
        (row,) = scverdict.test(study, **PAIRED, interaction="stage").query("gene == 'g000'").itertuples()
        assert (row.contrast, np.sign(row.effect)) == (f"stim vs ctrl: {order[1]} minus {order[0]}", sign)


def test_a_label_that_varies_within_a_library_splits_it():
    """Cases have fewer cells of region B, whose genes differ. Summed, that would read as an effect."""
    samples = [
        s
        | {
            "region": region,
            "dose": region == "B",
            "cells": 12 if (s["group"], region) == ("stim", "B") else 60,
        }
        for s in nested(5)
        for region in "AB"
    ]
    study = make_study(samples, genes=100, changed=20)
    table = scverdict.test(study, **PAIRED, covariate="region", workflow=ON_SAMPLES)
    assert (table["qvalue"] < 0.05).sum() <= 1
    assert set(table.loc[table["status"] == "ok", "workflow"]) == {"Mixed", "Pseudobulk_limmavoom_Cov"}
    assert len(called(scverdict.test(study, **PAIRED))["Mixed"]) >= 10


def test_the_least_size_is_a_test_and_the_rate_decides_the_calls():
    study = make_study(paired(), genes=100, changed=20, log2fc=1)
    table = scverdict.test(study, **PAIRED, min_log2fc=1.1, workflow=[*ON_SAMPLES[::3], "MAST"])
    assert (table["effect"].abs() > 1.1).any()
    assert not (table["qvalue"] < 0.05).any()
    assert table.loc[table["workflow"] == "MAST", "status"].str.contains("--min-log2fc").all()
    genes = scverdict.analyze(study, **PAIRED, fdr=0.005, use="Mixed", workflow="Mixed").genes
    assert genes["called"].equals(genes["qvalue"] < 0.005)
    assert 0 < genes["called"].sum() < (genes["qvalue"] < 0.05).sum()


def test_names_with_spaces_and_signs_are_only_names(tmp_path):
    plain = make_study(COHORT)
    odd, marker = plain.copy(), tmp_path / "ran"
    code = f"open({str(marker)!r}, 'w')"
    odd.obs = odd.obs.rename(columns={"group": "dose (mg/kg)", "age": code})
    odd.obs["dose (mg/kg)"] = odd.obs["dose (mg/kg)"].map({"ctrl": "CD16-", "stim": "CD16+ / 2"})
    expected = scverdict.test(plain, **PAIRED, covariate="age")
    for hypothesis in ("`CD16+ / 2` - `CD16-`", "CD16+ / 2 - CD16-"):
        found = scverdict.test(
            odd, formula=f"~ `dose (mg/kg)` + `{code}`", hypothesis=hypothesis, donor="donor"
        )
        assert_same_numbers(found, expected)
    with pytest.raises(InputError, match="'open' is not a transform"):
        scverdict.test(plain, formula=f"~ group + {code}", donor="donor")
    assert not marker.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "~ gruop"}, "Did you mean 'group'"),
        ({"formula": "~ group + arm"}, "Term 'arm' is confounded with 'group'"),
        ({"formula": "~ group + site"}, "Term 'site' is 'x' in every sample"),
        ({"formula": "~ group + C(age)"}, r"Term 'C\(age\)'"),
        ({"formula": "~ group + log(age + -90)"}, "cannot be read"),
        ({"formula": "~ group + log(sex)"}, r"Term 'log\(sex\)' needs numbers"),
        ({"formula": "~ group + np.exp(age)"}, "'np.exp' is not a transform"),
        ({"formula": "~ group + (1 | arm)"}, r"\(1 \| arm\)"),
        ({"formula": "age ~ group"}, "Nothing may stand before the ~"),
        ({"formula": "~ group + (age"}, "cannot be read"),
        ({"formula": "~ group + age", "reference": None}, "Say what to test with --hypothesis"),
        ({"formula": "~ group", "condition": "group"}, "--formula replaces --condition"),
        ({"formula": "~ group", "hypothesis": "stmi - ctrl"}, "Did you mean 'stim'"),
        ({"formula": "~ group", "hypothesis": "stim + ctrl"}, "must add up to zero"),
        ({"formula": "~ group", "hypothesis": "stim * ctrl"}, "a sum of levels"),
        ({"formula": "~ group", "fdr": 5}, "--fdr takes a number"),
    ],
)
def test_a_bad_formula_stops_before_any_fit(options, message):
    with pytest.raises(InputError, match=message):
        scverdict.check(make_study(COHORT, cells=12), **{"donor": "donor", "reference": "ctrl"} | options)
