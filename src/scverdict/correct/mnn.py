"""Mutual nearest neighbours (Haghverdi et al. 2018), as batchelor's `mnnCorrect` with `auto.merge`."""

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.kernel import map_in_parallel
from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.correct.shuffling import shuffled_cells
from scverdict.recipes import Recipe
from scverdict.stats.neighbours import count_mutual, mutual_nearest, squared_distances, squared_lengths

_NEIGHBOURS = 20
#: The Gaussian kernels weigh by exp(-distance² / bandwidth).
_BANDWIDTH = 0.1
#: A larger reference is sampled down to this many cells, and a larger moving set is corrected in parts.
MOST_CELLS = 4000
#: The order of the merges is chosen on at most this many cells.
MOST_FOR_ORDER = 8000
_BLOCK = 256


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Scale cells to unit length, then merge sets of batches two at a time, most mutual pairs first.

    The original moves the earlier set: by name, and a merged set is later than any other. Where names do not
    order the batches, the smaller set moves. The output stays on the unit-length scale, so effects are about
    a thousandth of log fold changes.
    """
    return merge_batches(observations, recipe)[0]


def merge_batches(observations: Observations, recipe: Recipe) -> tuple[Correction, list[tuple[int, int]]]:
    """Also gives each merge's reference and moving set. Merged sets are coded on from the batches."""
    order = shuffled_cells(observations)
    cells = csr_array(observations.values, dtype=np.float32)[order].toarray()
    cells /= np.sqrt(squared_lengths(cells))[:, None]
    batch = observations.batch[order]
    sets: dict[int, Ints] = {code: np.flatnonzero(batch == code) for code in range(batch.max() + 1)}
    merges, largest, pairs = [], 0, _PairCounts(cells)
    moved: Ints = np.arange(0)
    for merged in range(len(sets), 2 * len(sets) - 1):
        moving, reference = pairs.closest(sets, moved)
        if not recipe.batches_by_name and len(sets[moving]) > len(sets[reference]):
            moving, reference = reference, moving
        merges.append((reference, moving))
        largest = max(largest, len(sets[reference]), len(sets[moving]))
        _move(cells, sets[reference], moved := sets[moving])
        sets[merged] = np.union1d(sets.pop(reference), sets.pop(moving))

    notes = []
    if largest > MOST_CELLS:
        notes.append(f"MNN matched random sets of at most {MOST_CELLS:,} cells from each side of a merge.")
    if len(cells) > MOST_FOR_ORDER and batch.max() > 1:
        notes.append(f"MNN chose the order of its merges on a sample of {MOST_FOR_ORDER:,} cells.")
    values = np.empty_like(cells, order="F")
    place = np.argsort(order)
    in_blocks(lambda block: np.copyto(values[block], cells[place[block]]), len(cells), _BLOCK)
    return Correction(values, notes=tuple(notes)), merges


class _PairCounts:
    """The mutual pairs between each two sets, in a sample of the cells."""

    def __init__(self, cells: Floats) -> None:
        self._cells, self._share = cells, min(1, MOST_FOR_ORDER / len(cells))
        self._counts: dict[tuple[int, int], int] = {}
        # One set tends to take in the others one by one, and its cells stay where they are. So the newest
        # set's sample is kept, with its distances from each other set.
        self._rows = np.arange(0)
        self._distances: dict[int, Floats] = {}

    def closest(self, sets: dict[int, Ints], moved: Ints) -> tuple[int, int]:
        """The two sets with the most mutual pairs, the earlier first."""
        if len(sets) == 2:
            return min(sets), max(sets)
        self._counts = {pair: count for pair, count in self._counts.items() if set(pair) <= sets.keys()}
        samples = {code: rows[: max(round(self._share * len(rows)), 1)] for code, rows in sets.items()}
        for code in [max(sets)] if len(moved) else sets:
            self._count(samples[code], code, {other: samples[other] for other in sets if other < code}, moved)
        return max(self._counts, key=lambda pair: (self._counts[pair], -pair[0], -pair[1]))

    def _count(self, rows: Ints, code: int, others: dict[int, Ints], moved: Ints) -> None:
        if not others:
            return
        kept = np.isin(self._rows, np.setdiff1d(rows, moved))
        new = np.setdiff1d(rows, self._rows[kept])
        distances = squared_distances(self._cells[new], self._cells[np.concatenate([*others.values()])])
        blocks = np.split(distances, np.cumsum([*map(len, others.values())])[:-1], axis=1)
        self._rows, known, self._distances = np.append(self._rows[kept], new), self._distances, {}
        for other, block in zip(others, blocks, strict=True):
            self._distances[other] = np.vstack([known.pop(other)[kept], block]) if kept.any() else block
            self._counts[other, code] = count_mutual(self._distances[other], _NEIGHBOURS)


def _move(cells: Floats, reference: Ints, moving: Ints) -> None:
    target = cells[reference[:MOST_CELLS]]
    parts = np.array_split(moving, -(-len(moving) // MOST_CELLS))

    def move_part(rows: Ints) -> None:
        cells[rows] += shifts(cells[rows], target)

    map_in_parallel(move_part, parts)


def shifts(moving: Floats, reference: Floats) -> Floats:
    """The vector to add to each moving cell.

    A paired cell points to the mean of its partners. Every cell takes a kernel-weighted mean of those
    vectors, and stretches it until it holds, along that line, the same quantile among nearby reference
    cells as it did among its own.
    """
    across, within = squared_distances(moving, reference), squared_distances(moving, moving)
    np.fill_diagonal(within, 0)
    own, partner = mutual_nearest(across, _NEIGHBOURS)
    paired, index, n_partners = np.unique(own, return_inverse=True, return_counts=True)
    shares = (1 / n_partners[index]).astype(moving.dtype)
    averaging = csr_array((shares, (index, partner)), shape=(len(paired), len(reference)))
    vectors = averaging @ reference - moving[paired]
    log_density = np.log(np.exp(within[np.ix_(paired, paired)] / -_BANDWIDTH).sum(axis=1))

    # Projections on the paired cells' vectors give those on any mean of them without a pass over the genes.
    on_moving, on_reference = vectors @ moving.T, vectors @ reference.T
    out = np.empty_like(moving)
    for start in range(0, len(moving), _BLOCK):
        block = slice(start, start + _BLOCK)
        weights = _kernel_weights(within[block][:, paired] + _BANDWIDTH * log_density)
        out[block] = weights @ vectors
        length = np.sqrt(squared_lengths(out[block]))
        # A cell that already lies on its partners has no direction, and stays.
        length[length == 0] = 1
        weights /= length[:, None]
        own_line, reference_line = weights @ on_moving, weights @ on_reference
        position = own_line[:, block].diagonal()[:, None].copy()
        gap = _quantile_gap(own_line - position, within[block], reference_line - position, across[block])
        out[block] *= np.maximum(gap / length, 1)[:, None]
    return out


def _kernel_weights(squared: Floats) -> Floats:
    """Gaussian weights that sum to 1 in each row."""
    weights = np.exp((squared.min(axis=1, keepdims=True) - squared) / _BANDWIDTH)
    return weights / weights.sum(axis=1, keepdims=True)


def _quantile_gap(own_line: Floats, within: Floats, reference_line: Floats, across: Floats) -> Floats:
    """How far ahead of each cell its quantile lies in the reference, weighing cells by nearness to its line.

    The lines hold positions relative to the cell; `within` and `across` are squared distances from it.
    """
    # A cell's own weight can be nearly all, so the share ahead keeps digits that the share behind loses.
    ahead = (_kernel_weights(within - own_line**2) * (own_line > 0)).sum(axis=1)
    order = np.argsort(-reference_line, axis=1)
    weights = np.take_along_axis(_kernel_weights(across - reference_line**2), order, axis=1)
    passed = (np.cumsum(weights[:, :-1], axis=1) <= ahead[:, None]).sum(axis=1)
    rows = np.arange(len(order))
    return reference_line[rows, order[rows, passed]]
