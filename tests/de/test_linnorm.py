import numpy as np
import pytest
from concordance import concordance
from numpy.testing import assert_allclose
from support.observations import cells, draw_counts
from support.rscript import run_r

from scverdict.de import linnorm
from scverdict.errors import Skip
from scverdict.recipes import LI


@pytest.mark.r("Linnorm")
@pytest.mark.parametrize(("n_cells", "level"), [(10, 4), (200, -1), (60, 1)])
def test_matches_linnorm(n_cells, level):
    counts, group, _ = draw_counts(n_cells, 1000, level)
    r = run_r(
        """y <- t(counts); dimnames(y) <- list(seq_len(nrow(y)), seq_len(ncol(y)))
        Linnorm::Linnorm.limma(y, cbind(group, 1 - group))[rownames(y), ]""",
        counts=counts,
        group=group,
    )
    ours = linnorm.test(cells(counts, group), LI)
    assert_allclose(ours.effect, r["logFC"], atol=1e-9)
    assert concordance(ours.log10_pvalue, np.log10(r["P.Value"])) > 0.999


def test_finds_doubled_genes_despite_an_almost_empty_cell():
    counts, group, _ = draw_counts(300, 700, level=1)
    counts[0], counts[:, 1] = np.arange(700) == 5, 0
    estimates = linnorm.test(cells(counts, group), LI)
    assert np.isfinite(estimates.log10_pvalue).all()
    assert np.median(estimates.log10_pvalue[::10]) < -4
    assert np.median(estimates.effect[::10]) > 0.6


@pytest.mark.parametrize(("n_genes", "n_detected"), [(499, 499), (600, 450)])
def test_too_few_genes_are_skipped(n_genes, n_detected):
    counts, group, _ = draw_counts(20, n_genes, level=4)
    counts[:, n_detected:] = 0
    with pytest.raises(Skip, match="at least 500"):
        linnorm.test(cells(counts, group), LI)
