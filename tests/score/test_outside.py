from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.reference import SHARED
from support.studies import PAIRED, make_study, nested, paired

from scverdict.errors import InputError
from scverdict.jobs.testing import run_test
from scverdict.options import Options
from scverdict.score.outside import evaluate, read_outside, score_outside
from scverdict.score.truth import Calls

CHANGED = [f"g{number:03}" for number in range(40)]


@pytest.fixture(scope="module")
def results():
    study = make_study(paired(), genes=200, changed=40)
    return run_test(study, Options(**PAIRED, workflow=["Raw_Wilcox", "Pseudobulk_limmavoom_Cov"]))


def scored(results, **files):
    outside = read_outside(Options.parse(PAIRED | files))
    outside.check_names(results.study.genes)
    return score_outside(results, outside)


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_workflows_are_compared_without_any_file(results):
    tables = scored(results)
    assert set(tables) == {"gene_lists", "overlap", "similarity"}
    called = results.table.query("qvalue < 0.05").groupby("workflow")["gene"].agg(set)
    assert tables["overlap"]["called_by_both"].item() == len(set.intersection(*called))


def test_genes_that_one_workflow_filters_out_are_no_disagreement(results):
    ((other, own),) = results.outcomes
    stricter = replace(own.on_genes(own.gene_rows[::3]), workflow=other.workflow)
    tables = scored(replace(results, outcomes=[[own, stricter]]))
    np.testing.assert_allclose(tables["similarity"]["spearman"], 1)


def test_a_plain_list_and_a_weighted_table_of_known_genes(results, tmp_path):
    plain = scored(results, known_genes=written(tmp_path, "a.txt", "\n".join(CHANGED[:20]) + "\n"))
    lines = "".join(f"0.5,{gene}\n" for gene in CHANGED[:20])
    weighted = scored(results, known_genes=written(tmp_path, "b.csv", f"Weight,Gene\n{lines}"))
    summary = plain["known_genes"]
    assert (summary["known_genes"] == 20).all()
    assert (summary["ks_pvalue"] < 1e-6).all()
    assert (summary["pauc"] > 3 * summary["pauc_by_chance"]).all()
    np.testing.assert_allclose(weighted["known_genes"]["pauc"], summary["pauc"] / 2)


def preranked(results, path):
    own = results.table.query("workflow == 'Raw_Wilcox'").dropna(subset="pvalue")
    calls = {"Raw_Wilcox": Calls.of(*own[["effect", "log10_pvalue", "qvalue"]].to_numpy().T)}
    return dict(evaluate(calls, own, read_outside(Options(gene_sets=str(path))), "stim vs ctrl"))["gene_sets"]


def test_preranked_gsea_serves_the_benchmarks_alone(results, tmp_path):
    text = "\n".join("\t".join([name, "", *CHANGED[start::2]]) for name, start in (("up", 0), ("down", 1)))
    table = preranked(results, written(tmp_path, "sets.gmt", text))
    assert "gene_sets" not in scored(results, gene_sets=tmp_path / "sets.gmt")
    assert np.sign(table.set_index("gene_set")["enrichment"]).to_dict() == {"up": 1, "down": -1}


@pytest.mark.parametrize("form", ["results", "samples in rows", "samples in columns", "h5ad"])
def test_bulk_results_or_counts_are_a_comparator(results, tmp_path, form):
    cells = make_study(nested(6), cells=40, genes=200, changed=40, seed=1)
    bulk = cells[::40].copy()
    bulk.X = sum(cells.X[first::40] for first in range(40))
    table, path = pd.concat([bulk.obs[["group"]], bulk.to_df()], axis=1), tmp_path / "bulk.tsv"
    if form == "results":
        truth = bulk.var["true_log2fc"]
        pd.DataFrame({"logFC": truth, "P.Value": np.where(truth, 0, 0.5)}).to_csv(
            path, sep="\t", index_label=False
        )
    elif form == "h5ad":
        bulk.write_h5ad(path := tmp_path / "bulk.h5ad")
    else:
        (table.T if form == "samples in columns" else table).to_csv(path, sep="\t")
    tables = scored(results, bulk=path)
    assert tables["bulk"]["bulk"].nunique() == (1 if form == "results" else 4)
    assert (tables["bulk"]["same_direction"] == tables["bulk"]["called_by_both"]).all()
    assert tables["bulk"]["called_by_both"].median() >= 35
    assert set(tables["similarity"]["workflow"]) > set(tables["bulk"]["bulk"])


def test_a_survival_table_gives_its_prognostic_genes(tmp_path):
    rng = np.random.default_rng(0)
    patients = pd.DataFrame(rng.normal(size=(240, 10)), columns=CHANGED[:10])
    age = rng.normal(size=240)
    patients["g002"] += 3 * age
    time = rng.exponential(np.exp(patients["g001"] - patients["g000"] - age))
    patients.loc[:79, "g001"] = np.nan
    labels = {"Cohort": np.arange(240) // 80, "age": age, "stage": rng.choice(["I", "II"], 240), "time": time}
    patients.assign(**labels, event=rng.binomial(1, 0.8, 240)).to_csv(tmp_path / "survival.csv", index=False)
    assert (
        list(read_outside(Options(known_genes=str(tmp_path / "survival.csv"))).known_genes.index)
        == CHANGED[:2]
    )


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("known_genes", "gene\tweight\ng001\theavy\n", "weights must be numbers"),
        ("known_genes", "g001\t0.3\ng002\t0.7\n", "has no header"),
        ("bulk", "gene\tlogFC\tpvalue\ng001\t(1.5)\t0.1\n", "Line 2 holds"),
        ("known_genes", "EGFR\nKRAS\n", "No gene of --known-genes"),
        ("known_genes", "time\tevent\tg001\n3\tdead\t1\n", "event must be 1"),
        ("gene_sets", "g001 g002\n", "holds no gene set"),
        ("gene_sets", "set\t\tEGFR\n", "No gene of --gene-sets"),
        ("bulk", "sample\tgroup\tg001\na\tctrl\t1,200\nb\tstim\t3\n", "has the count '1,200'"),
        ("bulk", "gene\tlogFC\tpvalue\ng001\t1\t7\n", "p-values from 0 to 1"),
        ("bulk", "gene\ta\tb\ng001\t1\t7\n", "row or column 'group'"),
    ],
)
def test_a_bad_file_is_explained(results, tmp_path, option, text, message):
    with pytest.raises(InputError, match=message):
        scored(results, **{option: written(tmp_path, "file.tsv", text)})


@pytest.mark.shared
def test_interferon_switches_on_the_known_virus_defence():
    known = SHARED / "data" / "known_genes"
    results = run_test(SHARED / "data" / "kang_bcells", Options(**PAIRED, workflow="Raw_Wilcox"))
    tables = scored(
        results,
        known_genes=known / "defense_response_to_virus.tsv.gz",
    )
    assert tables["known_genes"]["ks_pvalue"].item() < 1e-6
    rising = preranked(results, known / "wikipathways_2021_human.gmt.gz").query("enrichment > 0")
    assert rising["gene_set"].head(5).str.contains("interferon", case=False).any()
