import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rscript import run_r

from scverdict.stats.empirical_bayes import squeeze


def draw(n_genes, df, prior_df, outliers):
    rng = np.random.default_rng(n_genes)
    covariate = rng.gamma(3, size=n_genes)
    df = rng.choice(df, n_genes).astype(float)
    variance = rng.chisquare(np.maximum(df, 1)) / np.maximum(df, 1) * np.exp(-covariate / 50)
    variance = variance * prior_df / rng.chisquare(prior_df, n_genes) if prior_df else variance**0.8
    variance[:outliers] *= 100
    return variance, df, covariate


@pytest.mark.r("limma")
@pytest.mark.parametrize(
    "data",
    [
        draw(1000, [6], 5, 20),
        draw(1000, [0, 1, 3, 8, 8], 9, 5),
        draw(1000, [5000], 3, 0),
        draw(500, [2, 4], None, 3),
        draw(500, [4], None, 0),
        draw(20, [4], 4, 1),
        draw(7, [4], 4, 1),
    ],
    ids=["outliers", "mixed df", "cells", "no spread but outliers", "no spread", "20 genes", "7 genes"],
)
def test_matches_limma(data):
    variance, df, covariate = data
    r = run_r(
        """do.call(rbind, Map(function(trend, robust) data.frame(
            trend, robust, limma::squeezeVar(v, df, if (trend) x, robust)
        ), c(FALSE, FALSE, TRUE, TRUE), c(FALSE, TRUE, FALSE, TRUE)))""",
        v=variance,
        df=df,
        x=covariate,
    )
    for (trend, robust), expected in r.groupby(["trend", "robust"]):
        ours = squeeze(variance, df, covariate if trend else None, robust)
        assert_allclose(ours.prior_df, expected["df.prior"], rtol=1e-5)
        assert_allclose(ours.prior_variance, expected["var.prior"], rtol=1e-6)
        assert_allclose(ours.variance, expected["var.post"], rtol=1e-5)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    "variance", [[2.0], [1.0, 2.0], [0.0] * 30 + [1.0, 2.0], [1.0] * 40, [np.nan, 1, 2, 9]]
)
def test_degenerate_variances_still_give_a_positive_posterior(variance, robust):
    variance = np.array(variance)
    for covariate in (None, np.zeros(len(variance)), np.arange(len(variance)) / 2):
        squeezed = squeeze(variance, 4, covariate, robust)
        assert np.all(squeezed.variance > 0)
        assert np.all(squeezed.prior_df >= 0)
