"""The R steps beside the native ones, under the other recipes and on awkward input."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from concordance import concordance
from scipy.sparse import csc_array
from support.corrections import cells_of, input_of
from support.reference import DESIGN

from scverdict.catalog import steps
from scverdict.catalog.workflows import BUILT_IN
from scverdict.core.model import build_model
from scverdict.correct.mnn import merge_batches
from scverdict.errors import Skip
from scverdict.options import Options
from scverdict.recipes import LI, STANDARD
from scverdict.run.observe import normalised, observe
from scverdict.study.prepare import prepare

ROWS = {row.name: row for row in BUILT_IN}
EMPTY, ONE_SIDED, ONE_BATCH, STRONG, STRONGER = range(5)


@cache
def comparison(n_cells, n_genes):
    """Three batches. The first genes are the awkward ones, and `observed` empties the very first."""
    rng = np.random.default_rng(1)
    group, batch = np.arange(n_cells) % 2, np.arange(n_cells) % 3
    level = rng.lognormal(1.5, 1, n_genes)
    mean = (
        level * rng.lognormal(0, 0.2, (6, n_genes))[2 * batch + group] * rng.lognormal(0, 0.2, (n_cells, 1))
    )
    dispersion = 0.3 + 1 / level
    counts = rng.poisson(rng.gamma(1 / dispersion, mean * dispersion))
    counts[:, ONE_SIDED] = rng.poisson(20, n_cells) * group
    counts[:, ONE_BATCH] = rng.poisson(20, n_cells) * (batch == 0)
    counts[:, [STRONG, STRONGER]] = rng.poisson(20 + np.outer(group, [150, 300]))
    labels = {"group": np.where(group, "case", "control"), "batch": batch.astype(str)}
    study = AnnData(counts, pd.DataFrame(labels, index=map(str, range(n_cells))))
    return prepare(study, Options.parse({**DESIGN, "recipe": "li2023"}))[1][0]


def observed(name, engine="r", n_cells=90, n_genes=120):
    observations = observe(comparison(n_cells, n_genes), ROWS[name])
    counts = observations.counts.toarray()
    counts[:, EMPTY] = 0
    return normalised(replace(observations, counts=csc_array(counts)), ROWS[name], engine)


def case(name, recipe=STANDARD):
    packages = {package for step in ROWS[name].steps for package in step.r_packages}
    return pytest.param(name, recipe, marks=pytest.mark.r(*packages), id=f"{name}-{recipe.name}")


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        *map(
            case, ["DESeq2", "Pseudobulk_DESeq2_Cov", "edgeR_DetRate_Cov", "limmavoom_Cov", "limmatrend_Cov"]
        ),
        *map(case, ["monocle", "MAST_Cov", "DEsingle"]),
        case("Pseudobulk_DESeq2", LI),
        case("MAST", LI),
    ],
)
def test_both_engines_agree(name, recipe, capfd):
    size = {"n_genes": 20} if name == "DEsingle" else {}
    original, native = (
        ROWS[name].test.load(engine)(observed(name, engine, **size), recipe) for engine in ("r", "native")
    )
    assert capfd.readouterr() == ("", "")
    assert original.effect_scale == native.effect_scale
    np.testing.assert_allclose(original.log10_pvalue, native.log10_pvalue, rtol=0.05, atol=0.05)
    np.testing.assert_allclose(original.effect[1:], native.effect[1:], rtol=0.05, atol=0.01)
    assert original.effect[ONE_SIDED] > 0 and np.isfinite(original.effect[ONE_SIDED])
    assert (original.qvalue is None) == (native.qvalue is None)
    if "limma" in name:
        np.testing.assert_allclose(original.interval, native.interval, atol=1e-6)
    elif "DESeq2" in name:  # fitted by iteration, so held as closely as its effects
        np.testing.assert_allclose(np.diff(original.interval[1:]), np.diff(native.interval[1:]), rtol=0.05)
    else:
        assert original.interval is None


@pytest.mark.parametrize(
    ("name", "recipe"), [*map(case, ["Combat_Wilcox", "limma_BEC_Wilcox", "MNN_Wilcox", "scMerge_Wilcox"])]
)
def test_both_engines_correct_alike(name, recipe, capfd):
    observations = replace(observed(name), group=None)
    step = ROWS[name].correction
    original, native = (step.load(engine)(observations, recipe).values for engine in ("r", "native"))
    assert capfd.readouterr() == ("", "")
    assert original.flags.f_contiguous and not original[:, EMPTY].any()
    np.testing.assert_array_equal(step.load("r")(observations, recipe).values, original)
    if name == "scMerge_Wilcox":  # whose choice of controls has a random start
        before = observations.values.toarray()
        assert concordance((original - before).ravel(), (native - before).ravel()) > 0.95
    else:
        np.testing.assert_allclose(original, native, atol=1e-4)


@pytest.mark.r("batchelor")
def test_mnn_moves_a_merged_set_onto_a_larger_batch():
    # The small batches hold the same three kinds of cell, so they merge first. The large one has one kind.
    rng = np.random.default_rng(0)
    batch = np.repeat([0, 1, 2], [60, 130, 60])
    kind = np.where(batch == 1, 0, np.arange(len(batch)) % 3)
    observations = input_of("MNN", cells_of(rng.poisson(rng.lognormal(1, 1, (3, 50))[kind]), batch))
    native, merges = merge_batches(observations, STANDARD)
    assert merges == [(2, 0), (1, 3)]
    np.testing.assert_allclose(steps.MNN.load("r")(observations, STANDARD).values, native.values, atol=1e-5)


@pytest.mark.r("zinbwave")
def test_both_engines_find_the_same_zinb_fit():
    """On these counts, zinbwave's own search for θ ends at the Poisson limit."""
    observations = replace(observed("ZW_BEC_Wilcox"), group=None)
    original, native = (steps.ZINB_WAVE.load(engine)(observations, STANDARD) for engine in ("r", "native"))
    assert not original.values[:, EMPTY].any()
    assert concordance(original.values.ravel(), native.values.ravel()) > 0.99
    assert np.abs(original.weights - native.weights).mean() < 0.005


@pytest.mark.parametrize(("name", "recipe"), [case("limmatrend"), case("edgeR"), case("monocle", LI)])
def test_p_values_beyond_underflow_keep_their_order(name, recipe):
    observations = observed(name, n_cells=3000, n_genes=20)
    log10_pvalue = ROWS[name].test.load("r")(observations, recipe).log10_pvalue
    assert -np.inf < log10_pvalue[STRONGER] < log10_pvalue[STRONG] < -324


@pytest.mark.r("DESeq2")
def test_a_count_beyond_the_integers_of_r_is_a_skip():
    observations = observed("Pseudobulk_DESeq2")
    counts = observations.counts.copy()
    counts.data[0] = 2**31
    with pytest.raises(Skip, match="2,147,483,648 is beyond R's integers"):
        ROWS["DESeq2"].test.load("r")(replace(observations, counts=counts), STANDARD)


@pytest.mark.r("DESeq2")
def test_deseq2_when_every_gene_has_a_zero():
    observations = observed("Pseudobulk_DESeq2")
    counts = observations.counts.toarray()
    counts[np.arange(120) % 6, np.arange(120)] = 0
    estimates = ROWS["DESeq2"].test.load("r")(replace(observations, counts=csc_array(counts)), STANDARD)
    assert "Every gene has a zero" in estimates.notes[0]
    assert estimates.status[EMPTY] == "no counts" and np.isfinite(estimates.effect[1:]).all()


@pytest.mark.parametrize(("name", "recipe"), [*map(case, ["DESeq2", "edgeR", "limmavoom", "limmatrend"])])
def test_no_residual_degrees_of_freedom_is_a_skip(name, recipe):
    observations = observed(f"Pseudobulk_{name}")
    two = replace(observations, counts=observations.counts[:2], model=build_model(np.arange(2.0)))
    with pytest.raises(Skip, match="degrees of freedom"):
        ROWS[name].test.load("r")(two, recipe)


@pytest.mark.r("Linnorm")
def test_too_few_genes_for_linnorm_is_a_skip():
    with pytest.raises(Skip, match="Linnorm refuses"):
        ROWS["Linnorm"].test.load("r")(observed("Linnorm"), STANDARD)
