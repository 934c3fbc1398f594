"""edgeR, DESeq2 and monocle on awkward input."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.count_models import gamma_poisson, observations

from scverdict.de import deseq2, edger, edger_weighted, monocle
from scverdict.errors import Skip
from scverdict.recipes import PAPER, STANDARD

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

METHODS = {
    "edgeR": edger.test,
    "DESeq2": deseq2.test,
    "monocle": monocle.test,
    "ZW_edgeR": edger_weighted.test,
    "ZW_DESeq2": deseq2.test,
}


def draw(n=24, genes=200, level=20.0):
    rng = np.random.default_rng(0)
    mean = np.outer(rng.lognormal(0, 0.2, n), level * rng.lognormal(0, 1, genes))
    return gamma_poisson(rng, mean, 0.1), np.arange(n) % 2


def run(name, counts, group, recipe=STANDARD, **options):
    weights = np.where(counts > 0, 1, 0.7) if name.startswith("ZW") else None
    return METHODS[name](observations(counts, group, weights=weights, **options), recipe)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("n", [8, 400])
def test_zeros_in_a_group_a_batch_or_everywhere(name, n):
    counts, group = draw(n)
    batch = np.arange(n) // 2 % 2
    counts[:, 0], counts[:, 1], counts[:, 2] = 50 * group, 0, 7
    counts[batch == 0, 3] = 0
    found = run(name, counts, group, block=batch)
    assert 5 < found.effect[0] < 15
    assert found.log10_pvalue[0] < -2
    assert np.isnan([found.effect[1], found.log10_pvalue[1]]).all()
    assert np.broadcast_to(found.status, len(found.effect))[1] == "no counts"
    assert np.isfinite([found.effect[2:], found.standard_error[2:], found.log10_pvalue[2:]]).all()


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("recipe", [STANDARD, PAPER], ids=lambda recipe: recipe.name)
@pytest.mark.parametrize(
    ("n", "genes", "level"), [(3, 50, 20), (24, 1, 50), (24, 3, 50), (6, 50, 1e9), (60, 80, 0.2)]
)
def test_few_samples_few_genes_and_extreme_counts(name, recipe, n, genes, level):
    counts, group = draw(n, genes, level)
    found = run(name, counts, group, recipe)
    assert np.mean(found.log10_pvalue <= 0) > 0.9
    assert np.nanmax(np.abs(found.effect)) < 10


@pytest.mark.parametrize("name", METHODS)
def test_identical_samples_show_nothing(name):
    counts, group = draw(8)
    found = run(name, np.tile(counts[0] + 1, (8, 1)), group)
    assert_allclose(found.effect, 0, atol=1e-6)
    assert_allclose(found.log10_pvalue, 0, atol=1e-3)


@pytest.mark.parametrize("name", ["edgeR", "DESeq2"])
def test_no_residual_degrees_of_freedom_is_a_skip(name):
    with pytest.raises(Skip, match="degrees of freedom"):
        run(name, *draw(2))


@pytest.mark.parametrize("name", ["edgeR", "DESeq2"])
def test_null_p_values_are_uniform_and_the_errors_are_the_effects_spread(name):
    found = run(name, *draw(40, 2000), block=np.arange(40) // 2, unit="sums")
    assert np.mean(found.log10_pvalue < np.log10(0.05)) == pytest.approx(0.05, abs=0.02)
    assert np.std(found.effect / found.standard_error) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("n", [6, 8])
def test_edgers_interval_covers_the_truth_with_few_donors(n):
    rng = np.random.default_rng(0)
    counts = gamma_poisson(rng, np.full((n, 4000), 300.0), 0.2 / rng.chisquare(4, 4000))
    found = run("edgeR", counts, np.arange(n) % 2, block=np.arange(n) // 2, unit="sums")
    assert np.mean(found.interval.prod(axis=1) < 0) == pytest.approx(0.95, abs=0.012)


def test_weighted_deseq2s_interval_leaves_out_zero_just_where_it_is_significant():
    found = run("ZW_DESeq2", *draw(6, 2000))
    tested = np.isfinite(found.log10_pvalue)
    significant = found.log10_pvalue[tested] < np.log10(0.05)
    assert significant.any()
    assert_array_equal(found.interval[tested].prod(axis=1) > 0, significant)


def test_edger_takes_fractional_counts():
    counts, group = draw(level=200)
    whole, fractional = run("edgeR", counts, group), run("edgeR", counts * (1 + 1e-7), group)
    assert_allclose(fractional.log10_pvalue, whole.log10_pvalue, atol=1e-3)


def test_deseq2_says_when_every_gene_has_a_zero():
    counts, group = draw(4)
    counts[np.arange(200) % 4, np.arange(200)] = 0
    found = run("DESeq2", counts, group, unit="sums")
    assert "poscounts" in found.notes[0]
    assert np.isfinite(found.log10_pvalue).all()


@pytest.mark.parametrize(("n", "tested"), [(10, False), (16, True)])
def test_deseq2_drops_an_outlier_gene_unless_it_can_replace_the_count(n, tested):
    counts, group = draw(n, level=100)
    counts[0, 0] *= 200
    found = run("DESeq2", counts, group, unit="sums")
    assert np.isfinite(found.log10_pvalue[0]) == tested
    assert abs(found.effect[0]) < 1 if tested else "outlier" in found.status[0]


def test_shrinking_keeps_the_sign_even_where_nothing_differs():
    counts, group = draw(6)
    shrunk = run("DESeq2", counts, group, PAPER).effect
    plain = run("DESeq2", counts, group, replace(PAPER, deseq2_shrinks_effect=False)).effect
    clear = np.abs(plain) > 0.01
    assert ((shrunk / plain)[clear] > 0).all()
    assert ((shrunk / plain)[clear] < 1).all()
