import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.observations import cells, draw_counts
from support.rscript import run_r

from scverdict.core.kernel import use_threads
from scverdict.de import mast
from scverdict.recipes import PAPER, STANDARD
from scverdict.stats.normalise import per_ten_thousand


def awkward_cells(n_genes):
    counts, group, batch = draw_counts(600, n_genes, level=-1)
    counts[:, 0] += 1
    counts[:, 1] = counts[group == 0, 2] = counts[batch == 0, 3] = counts[3:, 4] = 0
    counts[:, 5] = group * 9
    counts[:, 6] = counts.sum(axis=1) > np.median(counts.sum(axis=1))
    return cells(counts, group, batch, normalise=per_ten_thousand), batch


@pytest.mark.r("MAST")
def test_with_the_detection_rate_matches_mast():
    observations, batch = awkward_cells(60)
    r = run_r(
        """library(MAST)
        cells <- data.frame(group, batch = factor(batch), rate = scale(rowSums(x > 0)))
        cells$wellKey <- rownames(cells)
        x <- t(x); dimnames(x) <- list(seq_len(nrow(x)), cells$wellKey)
        fit <- zlm(~ group + batch + rate, FromMatrix(x, cells, data.frame(primerid = rownames(x))))
        data.frame(p = lrTest(fit, 'group')[, 'hurdle', 'Pr(>Chisq)'])""",
        x=observations.values.toarray(),
        group=observations.group,
        batch=batch,
    )
    assert_allclose(mast.test(observations, STANDARD).log10_pvalue, np.log10(r["p"]), atol=1e-3)


@pytest.mark.parametrize("recipe", [STANDARD, PAPER])
def test_awkward_genes_get_p_values_on_any_number_of_threads(recipe):
    observations, _ = awkward_cells(1100)
    estimates = mast.test(observations, recipe)
    assert np.isfinite(estimates.log10_pvalue).all()
    assert estimates.log10_pvalue[1] == 0
    assert estimates.log10_pvalue[5] < -100
    assert estimates.effect[5] > 0
    with use_threads(3):
        assert_array_equal(mast.test(observations, recipe).log10_pvalue, estimates.log10_pvalue)


def test_the_detection_rate_absorbs_a_difference_in_depth():
    rng = np.random.default_rng(0)
    group = np.arange(800) % 2
    counts = rng.poisson(np.outer(rng.lognormal(0.7 * group, 0.5), np.full(300, 0.3)))
    observations = cells(counts, group, normalise=per_ten_thousand)
    assert np.mean(mast.test(observations, PAPER).log10_pvalue < -2) > 0.9
    assert np.mean(mast.test(observations, STANDARD).log10_pvalue < -2) < 0.03
