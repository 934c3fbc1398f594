"""scMerge's pseudo-replicates without labels: clusters that are each other's nearest across batches."""

from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.correct.embedding import principal_components, standardised
from scverdict.stats.neighbours import mutual_nearest, unit_rows

_COMPONENTS = 10
_RESTARTS = 200
_MOST_STEPS = 30
#: The distance between two clusters is a median over at most this many cells of each.
_MOST_CELLS = 500


def pseudo_replicates(values: csr_array, batch: Ints, seed: int) -> Ints:
    """Each cell's replicate set, coded from 0. The cells must be in random order.

    The original asks its user for each batch's number of clusters. Here it is two, as in Nguyen 2023.
    """
    cluster = np.empty(len(batch), np.intp)
    profiles: list[Floats] = []
    clusters_of = []
    for code in range(batch.max() + 1):
        cells = values[batch == code].astype(np.float32).toarray()
        labels = _two_means(principal_components(standardised(cells), _COMPONENTS, seed), seed)
        cluster[batch == code] = len(profiles) + labels
        clusters_of.append(len(profiles) + np.arange(labels.max() + 1))
        for label in range(labels.max() + 1):
            members = cells[labels == label][:_MOST_CELLS]
            profiles.append(unit_rows(members - members.mean(axis=1, keepdims=True)))

    links = np.zeros((len(profiles), len(profiles)))
    for first, second in combinations(clusters_of, 2):
        correlation = np.array([[np.median(profiles[i] @ profiles[j].T) for j in second] for i in first])
        rows, columns = mutual_nearest(-correlation, 1)
        links[first[rows], second[columns]] = 1
    return communities(links + links.T)[cluster]


def _two_means(scores: Floats, seed: int) -> Ints:
    """The tightest split of centred points that Lloyd's method finds from many random ones, side by side."""
    n_cells = len(scores)
    side = scores @ np.random.default_rng(seed).standard_normal((scores.shape[1], _RESTARTS)) > 0
    for _ in range(_MOST_STEPS):
        size, total = side.sum(axis=0), scores.T @ side
        one, other = total / np.maximum(size, 1), -total / np.maximum(n_cells - size, 1)
        previous, side = side, scores @ (one - other) > (one**2 - other**2).sum(axis=0) / 2
        if np.array_equal(side, previous):
            break
    explained = (total * (one - other)).sum(axis=0)
    return np.unique(side[:, explained.argmax()], return_inverse=True)[1]


def communities(links: Floats) -> Ints:
    """Join a graph's nodes for as long as that raises its modularity (Clauset et al. 2004)."""
    degree = links.sum(axis=1)
    gain = links * degree.sum() - np.outer(degree, degree)
    np.fill_diagonal(gain, -np.inf)
    community = np.arange(len(links))
    while gain.max() > 0:
        kept, joined = np.unravel_index(gain.argmax(), gain.shape)
        gain[kept] += gain[joined]
        gain[:, kept] = gain[kept]
        gain[joined] = gain[:, joined] = -np.inf
        community[community == joined] = kept
    return np.unique(community, return_inverse=True)[1]
