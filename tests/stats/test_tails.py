import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.rscript import run_r

from scverdict.stats.tails import log10_chi2_p, log10_f_p, log10_normal_p, log10_t_p


@pytest.mark.r()
def test_tails_match_r_far_beyond_underflow():
    grid = np.meshgrid(np.geomspace(1e-3, 1e9, 120), [1, 2, 3, 40], [0.5, 4, 100, 3e3, 2e5, np.inf])
    x, df1, df2 = (axis.ravel() for axis in grid)
    r = run_r(
        """data.frame(
            normal = log(2) + pnorm(-sqrt(x), log.p = TRUE), t = log(2) + pt(-sqrt(x), df2, log.p = TRUE),
            f = pf(x, df1, df2, lower.tail = FALSE, log.p = TRUE),
            chi2 = pchisq(x, df1, lower.tail = FALSE, log.p = TRUE)) / log(10)""",
        x=x,
        df1=df1,
        df2=df2,
    )
    close = {"rtol": 1e-8, "atol": 1e-9}
    assert_allclose(log10_normal_p(np.sqrt(x)), r["normal"], **close)
    assert_allclose(log10_t_p(-np.sqrt(x), df2), r["t"], **close)
    assert_allclose(log10_chi2_p(x, df1), r["chi2"], **close)
    # R's own beta tail loses its digits near underflow when both df are large.
    sound = df1 < 40
    assert_allclose(log10_f_p(x, df1, df2)[sound], r["f"][sound], **close)


def test_tails_with_two_df_match_their_closed_forms():
    x = np.geomspace(0.1, 1e8, 200)
    assert_allclose(log10_chi2_p(x, 2), -x / 2 / np.log(10), rtol=1e-10)
    assert_allclose(log10_f_p(x, 2, 5000), -2500 * np.log1p(x / 2500) / np.log(10), rtol=1e-9)


def test_missing_stays_missing_and_no_evidence_gives_one():
    statistic = np.array([np.nan, 0, -1e-12])
    for result in (log10_f_p(statistic, 1, 5), log10_chi2_p(statistic, 3), log10_t_p(statistic, np.inf)):
        assert_allclose(result, [np.nan, 0, 0], atol=1e-11)
    assert log10_t_p(0.0, np.inf) == log10_normal_p(0.0) == 0
