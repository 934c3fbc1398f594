"""edgeR 4's quasi-likelihood, beside the stored results of edgeR 4.4.1 with limma 3.62.1."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.count_models import observations, read_folder
from support.reference import SMALL
from support.studies import make_study, paired

import scverdict
from scverdict.de import edger4
from scverdict.recipes import STANDARD

#: From `glmQLFit(normLibSizes(DGEList(counts)), design)` on `sparse_sums`: `glmQLFTest` of the last term
#: and of the last two, and `glmTreat(lfc = 0.5)`.
STORED = Path(__file__).parents[1] / "data" / "edger4.tsv.gz"


def sparse_sums():
    """Sums of two cells, so that many counts are 0 or 1: three levels in two batches."""
    counts = read_folder(SMALL)[0][:36].reshape(18, 2, -1).sum(axis=1)
    level = np.arange(18) % 3
    counts[level == 2, :10] = 0
    return observations(
        counts[:, counts.any(axis=0)], level == 2, np.arange(18) // 9, level == 1, unit="sums"
    )


def test_matches_edger_4():
    theirs, fit = pd.read_csv(STORED, sep="\t"), edger4.fit(sparse_sums(), STANDARD)
    last = np.eye(2)[1:]
    assert_allclose(fit.df, theirs["df"], rtol=0.005)
    assert_allclose(fit.test(last).effect, theirs["log2fc"], atol=1e-3)
    for column, question in {"last": [last], "joint": [np.eye(2)], "least": [last, 0.5]}.items():
        assert_allclose(fit.test(*question).log10_pvalue, np.log10(theirs[column]), rtol=0.003, atol=0.001)


@pytest.mark.parametrize("n_genes", [1, 2, 8])
@pytest.mark.parametrize("mean", [3, 1e9])
def test_few_genes_and_poisson_or_huge_counts_give_p_values(n_genes, mean):
    counts = np.random.default_rng(0).poisson(mean, (6, n_genes)) + 1
    estimates = edger4.test(observations(counts, np.arange(6) % 2, unit="sums"), STANDARD)
    assert np.isfinite(estimates.effect).all()
    assert n_genes == 1 or np.isfinite(estimates.log10_pvalue).all()


def test_the_workflow_takes_contrasts_and_joint_tests():
    study, options = make_study(paired(4, ("ctrl", "stim", "late"))), {"formula": "~ group", "donor": "donor"}
    hypotheses = ["group", "stim - ctrl"]
    table = scverdict.test(study, **options, hypothesis=hypotheses, workflow="Pseudobulk_edgeR4_Cov")
    first = table.groupby("contrast").head(6)
    assert first["gene"].value_counts().to_dict() == dict.fromkeys(study.var_names[:6], 2)
    assert (first["qvalue"] < 0.001).all()
