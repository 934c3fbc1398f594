"""What holds for every native correction, on any input."""

import numpy as np
import pytest
from support.corrections import CORRECTIONS, cells_of, dense, input_of, run_correction

from scverdict.core.kernel import use_threads
from scverdict.correct import mnn, seurat
from scverdict.correct.anchors import Batch, find_anchors
from scverdict.correct.pseudo_replicates import communities, pseudo_replicates
from scverdict.correct.variable_genes import variable_genes
from scverdict.errors import Skip
from scverdict.recipes import PAPER, STANDARD

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

every_variant = pytest.mark.parametrize(
    ("name", "recipe"),
    [pytest.param(name, STANDARD, id=name) for name in CORRECTIONS]
    + [pytest.param(name, PAPER, id=f"{name}-paper") for name in ("ZW_BEC", "scMerge", "Seurat")],
)


def simulate(sizes=(60, 70, 80), genes=170, batch_sd=0.5, kind_sd=0.0):
    """Counts, batches, and two kinds of cell that alternate."""
    rng = np.random.default_rng(0)
    batch = np.repeat(np.arange(len(sizes)), sizes)
    kind = np.arange(len(batch)) % 2
    log_mean = rng.normal(1, 1, genes) + rng.normal(0, 0.3, (len(batch), 1))
    log_mean += rng.normal(0, batch_sd, (len(sizes), genes))[batch] + rng.normal(0, kind_sd, (2, genes))[kind]
    counts = rng.poisson(rng.gamma(5, np.exp(log_mean) / 5)).astype(float)
    counts[~counts.any(axis=1), 0] = 1
    return counts, batch, kind


def share_explained(values, label):
    means = np.array([values[label == code].mean(axis=0) for code in np.unique(label)])
    return means[label].var(axis=0).sum() / values.var(axis=0).sum()


def with_odd_genes():
    counts, batch, kind = simulate()
    counts[:, 0] = 0
    counts[batch == 0, 1] = 0
    counts[batch == 1, 2] = 0
    counts[:, 3] = 7
    counts[1:, 4] = 0
    counts[5, 5] = 1e8
    return counts, batch, kind


def scaled_by(factor):
    counts, batch, kind = simulate()
    return counts * factor, batch, kind


def repeating(period):
    counts, batch, kind = simulate(sizes=(160, 160))
    return counts[np.arange(len(batch)) % period], batch, kind


def of_one_depth():
    counts, batch, kind = simulate()
    return np.random.default_rng(0).multinomial(500, counts / counts.sum(axis=1, keepdims=True)), batch, kind


RUNNABLE = {
    "odd genes": with_odd_genes,
    "huge counts": lambda: scaled_by(1e6),
    "fractional counts": lambda: scaled_by(0.37),
    "no zeros": lambda: (simulate()[0] + 1, *simulate()[1:]),
    "one depth": of_one_depth,
    "equal batches": lambda: repeating(160),
}
DEGENERATE = {
    "a batch of one cell": lambda: simulate(sizes=(80, 1)),
    "a batch of two cells": lambda: simulate(sizes=(2, 80, 40)),
    "four cells": lambda: simulate(sizes=(2, 2)),
    "one gene": lambda: simulate(genes=1),
    "three genes": lambda: simulate(genes=3),
    "twelve genes": lambda: simulate(genes=12),
    "equal cells": lambda: repeating(1),
    "two distinct cells": lambda: repeating(2),
}


def check_output(correction, shape):
    assert correction.values.shape == shape
    assert np.isfinite(dense(correction.values)).all()
    if isinstance(correction.values, np.ndarray):
        assert correction.values.flags.f_contiguous
    else:
        assert correction.values.format == "csc"
        assert correction.values.has_sorted_indices
        assert correction.values.data.all()
    if correction.weights is not None:
        assert ((correction.weights > 0) & (correction.weights <= 1)).all()


@every_variant
@pytest.mark.parametrize("case", RUNNABLE)
def test_unusual_input_is_corrected(name, recipe, case):
    counts, batch, kind = RUNNABLE[case]()
    correction = run_correction(name, cells_of(counts, batch, kind), recipe)
    check_output(correction, counts.shape)
    assert not dense(correction.values)[:, ~counts.any(axis=0)].any()


@every_variant
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_input_is_corrected_or_skipped_with_a_reason(name, recipe, case):
    counts, batch, kind = DEGENERATE[case]()
    try:
        correction = run_correction(name, cells_of(counts, batch, kind), recipe)
    except Skip as reason:
        assert any(word in str(reason) for word in ("needs", "found no", "at least"))
    else:
        check_output(correction, counts.shape)


@pytest.mark.parametrize(("name", "smallest"), [("RISC", 6), ("Seurat", 31)])
def test_the_smallest_batch(name, smallest):
    run_correction(name, cells_of(*simulate(sizes=(80, smallest))), STANDARD)
    with pytest.raises(Skip, match=f"cells in every batch, and one has {smallest - 1}"):
        run_correction(name, cells_of(*simulate(sizes=(80, smallest - 1))), STANDARD)


@every_variant
def test_cell_order_and_threads_change_nothing_and_the_input_is_left_alone(name, recipe):
    counts, batch, kind = simulate(kind_sd=0.3)
    cells = cells_of(counts, batch, kind)
    with use_threads(1):
        plain = dense(run_correction(name, cells, recipe).values)
    np.testing.assert_array_equal(cells.counts.toarray(), counts)
    order = np.random.default_rng(1).permutation(len(batch))
    with use_threads(2):
        np.testing.assert_array_equal(dense(run_correction(name, cells, recipe).values), plain)
        shuffled = run_correction(name, cells_of(counts[order], batch[order], kind[order]), recipe)
    np.testing.assert_allclose(dense(shuffled.values), plain[order], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", CORRECTIONS)
def test_batch_effects_go_and_kinds_of_cell_stay(name):
    counts, batch, kind = simulate(kind_sd=0.5, genes=300)
    cells = cells_of(counts, batch)
    before = input_of("MNN", cells).values.toarray()
    after = dense(run_correction(name, cells, STANDARD).values)
    assert share_explained(after, batch) < share_explained(before, batch) / 3
    assert share_explained(after, kind) > share_explained(before, kind) / 2


@pytest.mark.parametrize(("recipe", "fixed"), [(STANDARD, 0), (PAPER, 1)])
def test_mnn_leaves_the_larger_batch_in_place_but_the_later_one_in_the_paper(recipe, fixed):
    counts, batch, _ = simulate(sizes=(90, 50))
    values = run_correction("MNN", cells_of(counts, batch), recipe).values
    np.testing.assert_array_equal((values == 0).any(axis=1), batch == fixed)


def test_mnn_in_parts_still_removes_the_batches_and_says_so(monkeypatch):
    counts, batch, _ = simulate(sizes=(200, 200, 200), kind_sd=0.5)
    exact = run_correction("MNN", cells_of(counts, batch), STANDARD)
    monkeypatch.setattr(mnn, "MOST_CELLS", 150)
    monkeypatch.setattr(mnn, "MOST_FOR_ORDER", 500)
    approximate = run_correction("MNN", cells_of(counts, batch), STANDARD)
    assert (len(exact.notes), len(approximate.notes)) == (0, 2)
    assert share_explained(approximate.values, batch) < 2 * share_explained(exact.values, batch) + 0.01


def test_seurat_maps_many_batches_onto_the_largest(monkeypatch):
    # Twelve of the fifteen pairs, of about 85 cells each, hold one of the three largest batches.
    monkeypatch.setattr(seurat, "MOST_SEARCHED", 1100)
    counts, batch, _ = simulate(sizes=40 + np.arange(6), genes=100, kind_sd=0.5)
    cells = cells_of(counts, batch)
    correction = run_correction("Seurat", cells, STANDARD)
    before = input_of("MNN", cells).values.toarray()
    assert "3 largest" in correction.notes[0]
    assert share_explained(correction.values, batch) < share_explained(before, batch) / 3


def test_pseudo_replicates_are_the_kinds_of_cell():
    counts, batch, kind = simulate(kind_sd=0.5)
    replicate = pseudo_replicates(input_of("scMerge", cells_of(counts, batch)).values.tocsr(), batch, seed=0)
    np.testing.assert_array_equal(replicate != replicate[0], kind == 1)


def test_communities_split_two_triangles_that_one_edge_joins():
    links = np.zeros((7, 7))
    for i, j in [(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5), (2, 3)]:
        links[i, j] = links[j, i] = 1
    assert communities(links).tolist() == [0, 0, 0, 1, 1, 1, 2]


def test_variable_genes_vary_within_batches_and_not_by_one_outlier():
    counts, batch, kind = simulate(sizes=(150, 150), genes=400)
    counts[:, :10] = (counts[:, :10] + 1) * 2 * kind[:, None]
    counts[batch == 0, 10] *= 0
    counts[0, 11] = 1e5
    chosen = variable_genes(cells_of(counts, batch).counts, batch, most=20)
    assert set(range(10)) <= set(chosen)
    assert not {10, 11} & set(chosen)


def test_variable_genes_tie_by_their_ranks_where_they_are_listed_as_in_seurat():
    rng = np.random.default_rng(0)
    batch, sign = np.repeat([0, 1, 2], 200), np.resize([-1, 1], 600)
    # Gene 0 is listed twice. Of those listed once, 3 leads its list, and 1 is near the top of all three.
    swing = np.array([[0.9, 0.7, 0, 0, 0], [0.9, 0.5, 0.7, 0, 0], [0, 0.5, 0, 0.9, 0.7]])
    mean = np.tile(np.append(np.full(5, 20.0), np.geomspace(5, 80, 200)), (600, 1))
    mean[:, :5] *= 1 + sign[:, None] * swing[batch]
    assert variable_genes(cells_of(rng.poisson(mean), batch).counts, batch, most=2).tolist() == [0, 3]


def test_anchors_among_two_distinct_cells_are_found_however_rounding_falls():
    # ARPACK breaks down on about one such matrix in fifteen, and which ones depends on the processor.
    for seed in range(60):
        values = np.random.default_rng(seed).normal(size=(2, 200)).astype(np.float32)[np.arange(160) % 2]
        assert len(find_anchors(Batch(values), Batch(values), seed).score)
