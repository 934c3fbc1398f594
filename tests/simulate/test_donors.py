import numpy as np
import pandas as pd
import pytest
from scipy.stats import nbinom

from scverdict.errors import InputError
from scverdict.simulate.donors import DonorSettings, _negative_binomial_quantiles, simulate
from scverdict.simulate.limits import parse_settings


def log_sums(adata):
    """Log counts per million of each donor and group, in the well-expressed genes."""
    sums = adata.to_df().groupby([adata.obs["group"], adata.obs["donor"]], observed=True).sum()
    return np.log(sums.div(sums.sum(axis=1), axis=0).loc[:, sums.min() > 30])


def test_counts_are_scipys_negative_binomial_quantiles():
    rng = np.random.default_rng(0)
    uniform, means = rng.random((200, 50)), rng.lognormal(0, 2.5, (200, 50))
    dispersion = rng.uniform(0.02, 3, 50)
    expected = nbinom.ppf(uniform, 1 / dispersion, 1 / (1 + dispersion * means))
    np.testing.assert_array_equal(_negative_binomial_quantiles(uniform, means, dispersion), expected)


def test_the_seed_fixes_the_study():
    settings = DonorSettings(genes=100, cells=20)
    first, again, other = (simulate(settings, seed).to_df() for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(("design", "donors", "in_both"), [("nested", 7, 0), ("paired", 4, 3)])
def test_layout(design, donors, in_both):
    obs = simulate(DonorSettings(design, 3, 4, genes=50, cells=20, batches=2, cell_types=3), 0).obs
    seen = pd.crosstab(obs["donor"], obs["group"]) > 0
    assert (len(seen), seen.all(axis=1).sum()) == (donors, in_both)
    assert seen.sum().to_dict() == {"control": 3, "case": 4}
    assert (obs.groupby("donor", observed=True)["batch"].nunique() == 1).all()
    assert obs["cell_type"].nunique() == 3


def test_the_truth_is_the_fold_change_in_the_counts():
    adata = simulate(DonorSettings("paired", 8, 8, genes=500, de_share=0.3, up_share=1), 0)
    logs, truth = log_sums(adata), adata.var["true_log2fc"]
    assert ((truth > 0).sum(), (truth < 0).sum()) == (150, 0)
    observed = (logs.loc["case"].mean() - logs.loc["control"].mean()) / np.log(2)
    assert np.polyfit(truth[observed.index], observed, 1)[0] == pytest.approx(1, abs=0.05)


def test_cases_and_the_outlier_vary_more():
    settings = DonorSettings("nested", 8, 8, genes=500, cells=200, case_sd_ratio=2, outlier_sd_ratio=3)
    logs = log_sums(simulate(settings, 0))
    spread = (logs - logs.groupby("group", observed=True).transform("median")).std(axis=1)
    assert spread["case"].median() / spread["control"].median() == pytest.approx(2, rel=0.25)
    assert spread.idxmax() == ("case", "donor9")


def test_composition_shift():
    adata = simulate(DonorSettings(genes=500, de_share=0, composition_shift=0.5), 0)
    cases = adata[adata.obs["group"] == "case"].to_df().sum()
    assert cases[adata.var["true_log2fc"] > 0].sum() / cases.sum() > 0.45


@pytest.mark.parametrize("bad", [{"de_share": 1.5}, {"cells": 0}, {"donor_sd": -1}, {"design": "crossed"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        parse_settings(DonorSettings, bad)
