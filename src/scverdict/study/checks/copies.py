"""Samples that hold the same cells, as when an atlas is merged with one of its sources."""

import numpy as np
import pandas as pd
from scipy.special import chdtr

from scverdict.arrays import Floats, Ints
from scverdict.study.checks.profiles import LEAST_GENES
from scverdict.study.read.spool import CellCounts

#: A sample is a copy if this share of its cells is in another, and at least so many or all.
_GOOD_PART, _LEAST_SHARED = 0.15, 3
#: Cells with fewer genes can be equal by chance.
_TELLING_GENES, _CELLS_COMPARED = 10, 20
#: Samples of different cells differ by at least the Poisson noise; copies stay below this share of it.
_BELOW_NOISE, _CHANCE = 0.6, 1e-6
_MOST_SAMPLES, _LEAST_MEDIAN = 1000, 5


def shared_cells(counts: CellCounts, rows: Ints, sample: Ints, fingerprint: Floats) -> list[tuple[int, int]]:
    """Pairs of an original and its copy. `sample` and `fingerprint` belong to these `rows` of the counts."""
    kind = pd.factorize(fingerprint)[0]
    if kind.max() + 1 == len(kind):
        return []
    first = np.empty(kind.max() + 1, int)
    first[kind[::-1]] = np.arange(len(kind))[::-1]
    original = first[kind]
    again = np.flatnonzero(sample[original] != sample)
    size, pairs = np.bincount(sample), []
    matches = pd.DataFrame({"original": sample[original[again]], "copy": sample[again]})
    shared = matches.value_counts(sort=False).reset_index()
    smaller = np.minimum(size[shared["original"]], size[shared["copy"]])
    suspects = shared[shared["count"] >= np.maximum(_GOOD_PART * smaller, np.minimum(smaller, _LEAST_SHARED))]
    members = matches.groupby(["original", "copy"]).indices if len(suspects) else {}
    for one, other, count in suspects.to_numpy():
        cells = again[members[one, other]][:: 1 + count // _CELLS_COMPARED]
        copies, originals = counts[rows[cells]], counts[rows[original[cells]]]
        telling = ((copies != originals).sum(axis=1) == 0) & ((copies != 0).sum(axis=1) >= _TELLING_GENES)
        if count * telling.mean() >= _GOOD_PART * size[[one, other]].min():
            pairs.append((int(one), int(other)))
    return pairs


def shared_reads(profiles: Floats) -> list[tuple[int, int]]:
    """Pairs of samples that are closer than counting allows, as when the same reads are counted twice.

    The square root of a Poisson count has variance 1/4, so independent samples' distance is at least χ².
    """
    size, genes = profiles.sum(axis=1), profiles.shape[1]
    if genes < LEAST_GENES:
        return []
    rows = np.argsort(-size, kind="stable")[:_MOST_SAMPLES]
    rows = np.sort(rows[np.median(profiles[rows], axis=1) >= _LEAST_MEDIAN])
    roots = np.sqrt(profiles[rows] / size[rows, None])
    distance = 8 * (1 - roots @ roots.T) / np.add.outer(1 / size[rows], 1 / size[rows])
    first, second = np.nonzero(np.triu(distance < _BELOW_NOISE * genes, 1))
    certain = chdtr(genes - 1, distance[first, second].clip(0)) * len(rows) ** 2 < _CHANCE
    return list(zip(rows[first[certain]].tolist(), rows[second[certain]].tolist(), strict=True))
