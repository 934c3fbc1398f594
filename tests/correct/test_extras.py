"""Scanorama, scVI and scGen, on a small study and with few epochs."""

import logging
import random
from dataclasses import replace
from functools import cache
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy.sparse import csc_array

from scverdict.catalog.workflows import BUILT_IN
from scverdict.core.kernel import use_threads
from scverdict.errors import Skip
from scverdict.options import Options
from scverdict.recipes import PAPER, STANDARD
from scverdict.run.observe import normalised, observe
from scverdict.stats.neighbours import unit_rows
from scverdict.study.prepare import prepare

WORKFLOWS = {row.correction.name: row for row in BUILT_IN if row.correction and row.correction.needs}
TINY = {"n_layers": 1, "n_hidden": 32, "n_latent": 4, "dropout_rate": 0.1}


@cache
def observed(method, n_cells=120, n_genes=40):
    """Two batches that differ much, and two groups that differ in the first five genes."""
    rng = np.random.default_rng(0)
    batch, group = np.arange(n_cells) % 3 // 2, np.arange(n_cells) % 2
    mean = rng.gamma(4, 2, n_genes) * np.exp(rng.normal(0, 0.5, (2, n_genes)))[batch]
    mean[:, :5] *= 1 + 3 * group[:, None]
    cells = pd.DataFrame({"batch": batch, "group": group}, index=map(str, range(n_cells))).astype(str)
    options = {"condition": "group", "reference": "0", "batch": "batch", "recipe": "paper", "min_cells": 1}
    comparison = prepare(AnnData(rng.poisson(mean), cells), Options.parse(options))[1][0]
    return normalised(observe(comparison, WORKFLOWS[method]), WORKFLOWS[method])


@pytest.fixture
def load(monkeypatch):
    """A method's function, with the networks cut down to `epochs` of a tiny one."""

    def load(method, epochs=3):
        step = WORKFLOWS[method].correction
        pytest.importorskip(step.needs[0])
        module = import_module(step.function.split(":")[0])
        small = {"PAPER_SHAPE": TINY, "DEFAULT_SHAPE": TINY, "PAPER_EPOCHS": epochs, "MOST_EPOCHS": epochs}
        for name in small.keys() & vars(module).keys():
            monkeypatch.setattr(module, name, small[name])
        return step.load()

    return load


def gap(values, labels):
    return values[labels == 1].mean(axis=0) - values[labels == 0].mean(axis=0)


def batch_share(values, batch):
    """The distance between the batches, relative to the size of the values."""
    return np.linalg.norm(gap(values, batch)) / np.linalg.norm(values.mean(axis=0))


@pytest.mark.parametrize("method", WORKFLOWS)
def test_the_seed_alone_decides_the_result(method, load):
    correct, observations = load(method), observed(method)
    first = correct(observations, PAPER).values
    assert first.shape == observations.counts.shape
    assert first.flags.f_contiguous and np.isfinite(first).all()
    np.random.seed(5)  # noqa: NPY002
    np.testing.assert_array_equal(correct(observations, PAPER).values, first)
    if method != "Scanorama":  # whose decomposition is exact for so few genes
        assert not np.allclose(correct(replace(observations, seed=1), PAPER).values, first)


@pytest.mark.parametrize("method", WORKFLOWS)
def test_it_leaves_no_trace(method, load, tmp_path, monkeypatch, capfd, recwarn):
    correct, observations = load(method), observed(method)
    torch = pytest.importorskip("torch") if method != "Scanorama" else None

    def state():
        of_torch = torch and (torch.get_rng_state().tolist(), torch.get_num_threads())
        of_numpy = np.random.get_state()  # noqa: NPY002
        counts = observations.counts.data.tolist()
        return (
            random.getstate(),
            of_numpy[1].tolist(),
            of_numpy[2],
            of_torch,
            logging.root.manager.disable,
            counts,
        )

    monkeypatch.chdir(tmp_path)
    capfd.readouterr()
    recwarn.clear()
    before = state()
    with use_threads(3):
        correct(observations, PAPER)
    assert state() == before
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir()) and not recwarn.list


@pytest.mark.parametrize("method", ["scVI", "scGen"])
def test_a_network_tells_how_far_it_is(method, load, monkeypatch, caplog):
    monkeypatch.setattr("scverdict.correct.networks._SECONDS_BETWEEN_REPORTS", 0)
    with caplog.at_level(logging.INFO, "scverdict"):
        load(method, epochs=3)(observed(method), PAPER)
    told = [message.partition(";")[0] for message in caplog.messages if message.startswith(method)]
    assert told == [f"{method} has trained {epoch} of at most 3 epochs" for epoch in (1, 2, 3)]


@pytest.mark.parametrize("method", ["scVI", "scGen"])
def test_a_network_needs_cells_to_train_on(method, load):
    with pytest.raises(Skip, match="20 or more cells"):
        load(method)(observed(method, n_cells=18), STANDARD)


@pytest.mark.parametrize(("method", "n_cells"), [("scVI", 143), ("scGen", 36)])
def test_one_cell_left_over_for_the_last_step(method, n_cells, load):
    assert np.isfinite(load(method, epochs=1)(observed(method, n_cells), PAPER).values).all()


def test_scanorama_gives_what_its_package_gives(load):
    correct, observations = load("Scanorama"), observed("Scanorama")
    values = observations.values.toarray()
    # Names that sort against the order of the genes.
    genes = pd.DataFrame(index=[f"g{99 - k}" for k in range(values.shape[1])])
    batches = [AnnData(values[observations.batch == code], var=genes) for code in (0, 1)]
    expected = import_module("scanorama").correct_scanpy(batches, approx=False, verbose=0)
    correction = correct(observations, STANDARD)
    for code, batch in enumerate(expected):
        mine = correction.values[observations.batch == code]
        np.testing.assert_allclose(mine, batch[:, genes.index].X.toarray(), atol=1e-10)
    assert batch_share(correction.values, observations.batch) < batch_share(values, observations.batch) / 3
    assert correction.notes == ()


@pytest.mark.parametrize("sizes", [(3, 60, 52, 5), (110, 10), (119, 1)])
def test_scanorama_moves_batches_with_fewer_cells_than_it_seeks_neighbours(sizes, load):
    batch = np.repeat(np.arange(len(sizes)), sizes)
    correction = load("Scanorama")(replace(observed("Scanorama"), batch=batch), STANDARD)
    before = unit_rows(observed("Scanorama").values.toarray())
    moved = ~np.isclose(correction.values, before).all(axis=1)
    assert moved[np.bincount(batch)[batch] < 20].all()


def test_scanorama_says_when_batches_stay_apart(load, monkeypatch):
    correct, observations = load("Scanorama"), observed("Scanorama")
    monkeypatch.setattr("scanorama.scanorama.find_alignments", lambda *_, **__: ([], {}))
    assert "left 2 where they were" in correct(observations, STANDARD).notes[0]


def test_scvi_keeps_the_batch_under_the_paper_recipe_only(load):
    correct, observations = load("scVI", epochs=150), observed("scVI")
    shares = correct(observations, PAPER).values
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    assert gap(shares, observations.group)[:5].min() > 0
    logged = correct(observations, replace(PAPER, outputs_drop_batch=True)).values
    np.testing.assert_allclose(np.expm1(logged).sum(axis=1), 1e4, rtol=1e-4)
    assert batch_share(np.expm1(logged), observations.batch) < batch_share(shares, observations.batch)


def test_scvi_has_its_default_size_and_early_stopping_under_the_standard_recipe(load, monkeypatch):
    correct, model = load("scVI"), import_module("scvi.model").SCVI
    train, trained = model.train, []

    def briefly(self, **settings):
        trained.append(self)
        train(self, **{**settings, "max_epochs": 2})

    monkeypatch.setattr(model, "train", briefly)
    correction = correct(replace(observed("scVI"), group=None), STANDARD)
    assert trained[0].module.n_latent == 10
    assert trained[0].trainer.early_stopping_callback.monitor == "elbo_validation"
    assert "2 epochs" in correction.notes[0]


def test_scgen_removes_the_batch_and_keeps_the_groups(load):
    correct, observations = load("scGen", epochs=250), observed("scGen")
    values = observations.values.toarray()
    corrected = correct(observations, PAPER).values
    assert batch_share(corrected, observations.batch) < batch_share(values, observations.batch) / 4
    assert set(np.argsort(-gap(corrected, observations.group))[:5]) == set(range(5))


def test_scgen_stops_early_and_ignores_the_groups(load):
    correct, observations = load("scGen", epochs=10_000), observed("scGen", n_cells=30)
    blind = correct(replace(observations, group=None), STANDARD)
    assert int(blind.notes[0].split()[3].replace(",", "")) < 10_000
    np.testing.assert_array_equal(correct(observations, STANDARD).values, blind.values)


def test_scgen_moves_batches_onto_the_largest_of_each_label(load):
    load("scGen")
    from scverdict.correct.scgen import align_batches

    latent = np.array([[0.0], [2], [10], [20], [30], [34]])
    batch, labels = np.array([0, 0, 1, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    assert align_batches(latent, batch, labels).ravel().tolist() == [0, 2, 1, 32, 30, 34]


@pytest.mark.parametrize("method", WORKFLOWS)
def test_a_gene_without_counts(method, load):
    observations = observed(method)
    counts = csc_array(observations.counts.toarray() * (np.arange(40) != 7))
    assert np.isfinite(load(method)(replace(observations, counts=counts), PAPER).values).all()
