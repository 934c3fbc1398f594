"""Seurat's anchor integration (Stuart et al. 2019), or SCTransform, which the paper ran under that name."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csc_array, csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.kernel import map_in_parallel
from scverdict.core.observations import Observations
from scverdict.correct.anchors import DIMENSIONS, Anchors, Batch, find_anchors, scaled
from scverdict.correct.correction import Correction
from scverdict.correct.embedding import principal_components
from scverdict.correct.sctransform import sctransform
from scverdict.correct.shuffling import shuffled_batches
from scverdict.correct.variable_genes import variable_genes
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.stats.neighbours import nearest
from scverdict.stats.normalise import per_ten_thousand

_ANCHOR_GENES = 2000
_WEIGHED_ANCHORS = 100
#: The most cells, summed over pairs of batches, among which anchors are sought.
MOST_SEARCHED = 2_000_000
#: Genes that are moved at a time, and their most differences across anchors (many batches have millions).
_GENE_BLOCK, _BLOCK_ENTRIES = 128, 2**23


def correct(observations: Observations, recipe: Recipe) -> Correction:
    return integrate(observations) if recipe.seurat_integrates else Correction(sctransform(observations))


def integrate(observations: Observations) -> Correction:
    """`FindIntegrationAnchors` and `IntegrateData` with their defaults, correcting every gene's LogN."""
    batches, size = shuffled_batches(observations), np.bincount(observations.batch)
    if size.min() <= DIMENSIONS:
        raise Skip(f"Seurat needs more than {DIMENSIONS} cells in every batch, and one has {size.min()}.")
    genes = variable_genes(observations.counts, observations.batch, _ANCHOR_GENES)
    normalised = replace(observations, scale=per_ten_thousand(observations))
    values = csc_array(normalised.values, dtype=np.float32).toarray(order="F")
    del normalised

    references = _references(size)
    anchors = _pairwise_anchors(values[:, genes], batches, references, observations.seed)
    for reference, query in _merges(anchors, size, references):
        links = _linking(anchors, reference, query)
        fixed, moving = (np.concatenate([batches[b] for b in side]) for side in (reference, query))
        cells = scaled(values.T[np.ix_(genes, np.concatenate([moving, fixed]))].T)
        embedding = principal_components(cells, DIMENSIONS, observations.seed)[: len(moving)]
        _move(values, moving, links, embedding)
    if len(references) < len(batches):
        note = f"Seurat integrated the {len(references)} largest batches and mapped the others onto them."
        return Correction(values, notes=(note,))
    return Correction(values)


def _references(size: Ints) -> list[int]:
    """All batches, largest first. A large study takes fewer, as Seurat advises, but at least two."""
    order = np.argsort(-size, kind="stable")
    later = np.arange(len(size))[::-1]
    searched = np.cumsum(later * size[order] + size.sum() - np.cumsum(size[order]))
    return order[: max(int((searched <= MOST_SEARCHED).sum()), 2)].tolist()


def _pairwise_anchors(
    values: Floats, batches: list[Ints], references: list[int], seed: int
) -> dict[tuple[int, int], Anchors]:
    """For each ordered pair of batches that holds a reference, anchors between rows of `values`."""
    pairs = [pair for pair in combinations(range(len(batches)), 2) if set(pair) & set(references)]
    by_batch = map_in_parallel(lambda cells: Batch(values[cells]), batches)
    anchors = {}

    def search(pair: tuple[int, int]) -> None:
        a, b = pair
        i, j, score = find_anchors(by_batch[a], by_batch[b], seed)
        anchors[a, b] = Anchors(batches[a][i], batches[b][j], score)
        anchors[b, a] = Anchors(batches[b][j], batches[a][i], score)

    map_in_parallel(search, pairs)
    return anchors


def _merges(
    anchors: dict[tuple[int, int], Anchors], size: Ints, references: list[int]
) -> Iterator[tuple[list[int], list[int]]]:
    """The batches that stay and those that move, in each step.

    The references, largest first, join by complete linkage on the smaller one's cells per anchor, and the
    smaller side moves. The other batches follow singly.
    """
    sets = [[b] for b in references]
    distances = [size[b] / max(len(anchors[a, b].score), 0.5) for a, b in combinations(references, 2)]
    for joined in linkage(distances, "complete")[:, :2].astype(int):
        query, reference = sorted((sets[s] for s in joined), key=lambda members: size[members].sum())
        yield reference, query
        sets.append(reference + query)
    for b in np.setdiff1d(range(len(size)), references).tolist():
        yield references, [b]


def _linking(anchors: dict[tuple[int, int], Anchors], reference: list[int], query: list[int]) -> Anchors:
    parts = [anchors[a, b] for a in reference for b in query]
    links = Anchors(*(np.concatenate(field) for field in zip(*parts, strict=True)))
    if not len(links.score):
        raise Skip("Seurat found no anchors between one batch and the others.")
    return links


def _move(values: Floats, moving: Ints, links: Anchors, embedding: Floats) -> None:
    """Add to each moving cell a weighted mean of the differences across the anchors near it."""
    place = np.empty(len(values), np.intp)
    place[moving] = np.arange(len(moving))
    weights = anchor_weights(embedding, place[links.second], links.score)

    def move(genes: slice) -> None:
        block = values.T[genes]
        block[:, moving] += (weights @ (block[:, links.first] - block[:, links.second]).T).T

    in_blocks(move, values.shape[1], int(np.clip(_BLOCK_ENTRIES // len(links.score), 8, _GENE_BLOCK)))


def anchor_weights(embedding: Floats, anchored: Ints, score: Floats) -> csr_array:
    """Cells × anchors, each row summing to 1; `anchored` is each anchor's row of `embedding`.

    A cell's k nearest anchors weigh 1 - exp(-score × (1 - d / dₖ) / 4), with dₖ the distance to its k-th
    nearest anchored cell.
    """
    cells, n_anchors = np.unique(anchored, return_counts=True)
    found, distance = nearest(embedding, embedding[cells], _WEIGHED_ANCHORS)
    k = found.shape[1]
    closeness = 1 - distance / np.maximum(distance[:, -1:], np.finfo(np.float32).tiny)
    # A cell may hold several anchors; they are taken in turn until there are k.
    before = np.cumsum(n_anchors[found], axis=1) - n_anchors[found]
    taken = np.clip(k - before, 0, n_anchors[found]).ravel()
    slot = np.repeat(np.arange(found.size), taken).reshape(found.shape)
    first = (np.cumsum(n_anchors) - n_anchors)[found] - before
    anchor = np.argsort(anchored, kind="stable")[first.ravel()[slot] + np.arange(k)]
    # The small constant leaves a plain mean where all weights are 0.
    weights = 1e-12 - np.expm1(-closeness.ravel()[slot] * score[anchor] / 4)
    weights /= weights.sum(axis=1, keepdims=True)
    parts = (weights.astype(np.float32).ravel(), anchor.ravel(), np.arange(len(embedding) + 1) * k)
    return csr_array(parts, shape=(len(embedding), len(anchored)))
