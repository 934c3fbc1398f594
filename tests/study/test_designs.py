"""Designs beyond two plain groups: what is fitted, and whether R agrees."""

import numpy as np
import pandas as pd
import pytest
from support.rscript import run_r
from support.studies import PAIRED, assert_same_numbers, make_study, nested, paired

import scverdict
from scverdict import InputError
from scverdict.options import Options
from scverdict.study.prepare import prepare

AWARE = ["Mixed", *(f"Pseudobulk_{test}_Cov" for test in ("DESeq2", "edgeR", "limmavoom", "limmatrend"))]
THREE = ("ctrl", "stim", "other")
NUMERIC = {"condition": "dose", "donor": "donor"}


def crossed(samples):
    """Only the "mutant" genotype responds."""
    return [
        sample | {"dose": int(sample["group"] == "stim" and sample["genotype"] == "mutant")}
        for sample in samples
    ]


#: Samples, options, and the R formula whose last coefficient is the last contrast.
DESIGNS = {
    "three conditions": (nested(4, THREE), PAIRED, "~ I(group == 'other') + I(group == 'stim')"),
    "named contrast": (
        paired(4, THREE),
        {"condition": "group", "contrast": [("stim", "other")], "donor": "donor"},
        "~ donor + I(group == 'ctrl') + I(group == 'stim')",
    ),
    "numeric": ([s | {"dose": index / 8} for index, s in enumerate(nested(5))], NUMERIC, "~ dose"),
    "numeric within donors": (
        [s | {"dose": THREE.index(s["group"]) / 2} for s in paired(4, THREE)],
        NUMERIC,
        "~ donor + dose",
    ),
    "covariates": (
        [
            s | {"age": 20 + 7 * (k % 5) + k, "sex": "FM"[k % 2], "run": "abc"[k % 3]}
            for k, s in enumerate(nested(6))
        ],
        PAIRED | {"covariate": ["age", "sex"], "batch": "run"},
        "~ run + age + sex + I(group == 'stim')",
    ),
    "partly paired": (paired(4) + nested(2), PAIRED, "~ donor + I(group == 'stim')"),
    "repeated samples": (
        [s | {"sample": f"{s['donor']}_{visit}"} for s in nested(4) for visit in range(3)],
        PAIRED | {"sample": "sample"},
        "~ I(group == 'stim')",
    ),
    "interaction between donors": (
        crossed(s | {"genotype": ("control", "mutant")[k % 2]} for k, s in enumerate(nested(6))),
        PAIRED | {"interaction": "genotype"},
        "~ I(group == 'stim') * genotype",
    ),
    "interaction within donors": (
        crossed(s | {"genotype": ("control", "mutant")[s["donor"] > "d2"]} for s in paired(6)),
        PAIRED | {"interaction": "genotype"},
        "~ donor + I(group == 'stim') + I(group == 'stim' & genotype == 'mutant')",
    ),
}


def last_contrast(table):
    return table[table["contrast"] == table["contrast"].iloc[-1]]


def designs_of(study, **options):
    prepared, _ = prepare(study, Options.parse(options))
    return {outline.contrast: outline for outline in prepared.outlines}, prepared.notes


@pytest.mark.parametrize("name", DESIGNS)
def test_each_design_finds_the_effect_and_holds_its_false_discovery_rate(name):
    samples, options, _ = DESIGNS[name]
    tables = []
    for seed in range(6):
        study = make_study(samples, cells=20, genes=400, changed=60, log2fc=1.5, sample_sd=0.15, seed=seed)
        table = last_contrast(scverdict.test(study, **options, workflow=AWARE))
        tables.append(table.assign(truth=table["gene"].map(study.var["true_log2fc"])))
    for workflow, table in pd.concat(tables).groupby("workflow"):
        called, changed = table[table["qvalue"] < 0.05], table[table["truth"] != 0]
        assert (called["truth"] == 0).mean() < 0.1, workflow
        assert len(called) > len(changed) / 2, workflow
        assert (changed["effect"] / changed["truth"]).median() == pytest.approx(1, abs=0.12), workflow


@pytest.mark.r("edgeR", "limma")
@pytest.mark.parametrize("name", DESIGNS)
def test_pseudobulk_agrees_with_r_on_each_design(name):
    samples, options, formula = DESIGNS[name]
    study = make_study(samples, genes=300, changed=30)
    unit = (study.obs["donor"] + study.obs["group"]).to_numpy()
    labels = study.obs.groupby(unit).first().to_dict("list")
    columns = ", ".join(f"{column} = c({str(values)[1:-1]})" for column, values in labels.items())
    expected = run_r(
        f"""library(edgeR)
        design <- model.matrix({formula}, data.frame({columns}))
        y <- calcNormFactors(DGEList(sums))
        ql <- glmQLFTest(glmQLFit(estimateDisp(y, design), design))$table
        voomed <- eBayes(lmFit(voom(y, design), design))
        trend <- eBayes(lmFit(cpm(y, log = TRUE, prior.count = 3), design), trend = TRUE)
        last <- ncol(design)
        data.frame(edgeR = ql$PValue, edgeR_effect = ql$logFC,
                   limmavoom = voomed$p.value[, last], limmavoom_effect = voomed$coefficients[, last],
                   limmatrend = trend$p.value[, last], limmatrend_effect = trend$coefficients[, last])""",
        sums=study.to_df().groupby(unit).sum().T,
    )
    table = last_contrast(scverdict.test(study, **options, workflow=AWARE[2:], recipe="paper"))
    correlates = name in ("partly paired", "repeated samples")  # tests/study/test_formulas.py has voomLmFit
    for test in ("edgeR", "limmatrend", *["limmavoom"] * (not correlates)):
        ours = table[table["workflow"] == f"Pseudobulk_{test}_Cov"].sort_values("gene")
        np.testing.assert_allclose(ours["log10_pvalue"], np.log10(expected[test]), rtol=1e-3, atol=1e-3)
        np.testing.assert_allclose(ours["effect"], expected[f"{test}_effect"], atol=1e-3)


@pytest.mark.parametrize("name", ["numeric", "interaction between donors"])
def test_two_group_workflows_skip_what_they_cannot_take(name):
    samples, options, _ = DESIGNS[name]
    table = scverdict.test(make_study(samples), **options, workflow=["Mixed", "Raw_Wilcox"])
    assert table.loc[table["workflow"] == "Mixed", "pvalue"].notna().all()
    assert table.loc[table["workflow"] != "Mixed", "status"].str.contains("skipped: .*two groups").all()


def test_cell_level_workflows_see_only_the_two_compared_conditions():
    study = make_study(paired(3, THREE))
    options = PAIRED | {"workflow": ["Raw_Wilcox", "edgeR_Cov"]}
    alone = scverdict.test(study, **options, exclude="group=other")
    assert_same_numbers(last_contrast(scverdict.test(study, **options)), alone, rtol=1e-6)


def test_a_contrast_survives_another_that_cannot_be_estimated():
    samples = [s | {"run": "a"} for s in nested(3)] + [s | {"run": "b"} for s in nested(3, ["other"])]
    designs, notes = designs_of(make_study(samples), **PAIRED, batch="run")
    assert list(designs) == ["stim vs ctrl"]
    assert [note.contrast for note in notes if note.kind == "skipped"] == ["other vs ctrl"]


def test_each_contrast_is_paired_or_nested_as_its_own_donors_are():
    designs, _ = designs_of(make_study(paired(3) + nested(3, ["other"])), **PAIRED)
    assert {name: design.kind for name, design in designs.items()} == {
        "other vs ctrl": "nested",
        "stim vs ctrl": "paired",
    }


def test_one_pair_among_many_single_donors_loses_no_sample():
    study = make_study(paired(1) + nested(4))
    (outline,) = designs_of(study, **PAIRED)[0].values()
    assert (outline.kind, len(outline.rows)) == ("repeated", 10)
    status = scverdict.test(study, **PAIRED, workflow=AWARE).groupby("workflow")["status"].first()
    assert set(status[status == "ok"].index) == {"Mixed", "Pseudobulk_limmavoom_Cov"}
    assert "no random effect for the donor" in status["Pseudobulk_edgeR_Cov"]


def test_batches_that_each_hold_one_condition_are_the_replicates():
    study = make_study([s | {"run": f"{s['group']}{k % 2}"} for k, s in enumerate(nested(4))])
    by_donor = scverdict.test(study, **PAIRED, batch="run", workflow=AWARE[1:])
    assert_same_numbers(by_donor, scverdict.test(study, **PAIRED | {"donor": "run"}, workflow=AWARE[1:]))
    assert "Formula: ~ group + (1 | run)" in scverdict.check(study, **PAIRED, batch="run")


def test_lanes_that_every_donor_shares_cost_no_degrees_of_freedom():
    study = make_study(nested(3), cells=200)
    study.obs["lane"] = np.random.default_rng(0).integers(8, size=study.n_obs)
    (design,) = designs_of(study, **PAIRED, batch="lane")[0].values()
    assert not design.design.across_donors


def test_a_covariate_that_varies_between_cells_is_adjusted_for_cell_by_cell():
    study = make_study(paired(3), cells=80, changed=0)
    stress = np.random.default_rng(0).normal((study.obs["group"] == "stim") * 1.0)
    dense = study.X.toarray()
    dense[:, 0] = np.random.default_rng(1).poisson(np.exp(0.4 * stress) * dense.sum(axis=1) / 20)
    study.X, study.obs["stress"] = dense, stress
    options = PAIRED | {"workflow": ["edgeR_Cov", "limmatrend_Cov", "MAST_Cov"]}
    assert (scverdict.test(study, **options).query("gene == 'g000'")["pvalue"] < 1e-4).all()
    assert (
        scverdict.test(study, **options, covariate="stress").query("gene == 'g000'")["pvalue"] > 0.01
    ).all()


def test_subset_and_exclude_choose_the_cells():
    study = make_study([s | {"site": site} for site in ("a", "b=c", "d") for s in paired()], cells=15)
    chosen = scverdict.test(study, **PAIRED, subset=["site=a", "site=b=c"], exclude="donor=d0")
    by_hand = study[(study.obs["site"] != "d") & (study.obs["donor"] != "d0")].copy()
    assert_same_numbers(chosen, scverdict.test(by_hand, **PAIRED))


def test_the_mitochondrial_filter_drops_cells():
    study = make_study(paired())
    study.var_names = ["mt-Co1", *study.var_names[1:]]
    healthy = study.X[:, 0].toarray().ravel() <= 0.05 * study.X.sum(axis=1).A1
    assert 0.2 < healthy.mean() < 0.95
    options = PAIRED | {"min_cells": 1}
    assert_same_numbers(
        scverdict.test(study, **options, max_mito=5), scverdict.test(study[healthy].copy(), **options)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"condition": None}, "Name the column to compare"),
        ({"condition": "gruop"}, "Did you mean 'group'"),
        ({"reference": None}, "--reference. Levels: 'ctrl', 'stim'"),
        ({"donor": None}, "--cells-are-replicates.*could serve: 'donor'"),
        ({"donor": None, "batch": "run"}, "'donor' looks like donors"),
        ({"donor": "barcode"}, "names cells"),
        ({"donor": "group"}, "both --condition and --donor"),
        ({"cell_type": "barcode"}, "None of the 320 comparisons|names cells"),
        ({"covariate": "arm"}, "'arm' cannot be separated from the condition"),
        ({"covariate": "age"}, "'age' holds numbers and also 'NA'"),
        ({"contrast": [("ctrl", "ctrl")]}, "with itself"),
        ({"subset": "run"}, "COLUMN=VALUE"),
        ({"subset": "run=x"}, "Choose from: 'a', 'b'"),
        ({"subset": "group=ctrl"}, "nothing to compare"),
        ({"interaction": "site"}, "needs two levels"),
        ({"min_cells": 41}, "--min-cells"),
        ({"min_cells": "many"}, "whole number"),
        ({"max_mito": 10}, "MT-"),
        ({"workflow": "deseq"}, "Did you mean 'DESeq2'"),
        ({"celltype": "run"}, "Did you mean 'cell_type'"),
        ({"recipe": "papers"}, "Did you mean 'paper'"),
    ],
)
def test_a_wrong_description_gets_one_clear_message(options, message):
    ages = ["NA", *map(str, range(30, 37))]
    samples = [
        s | {"run": "ab"[k % 2], "arm": s["group"], "age": ages[k], "site": "x"}
        for k, s in enumerate(nested())
    ]
    study = make_study(samples)
    study.obs["barcode"] = study.obs_names
    with pytest.raises(InputError, match=message):
        scverdict.test(study, **PAIRED | options)
