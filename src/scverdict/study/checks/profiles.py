"""Samples' expression in a few hundred well-counted genes: enough to tell which samples are alike."""

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.study.design.labels import indicators
from scverdict.study.study import dense_rows

#: With fewer well-counted genes, expression says nothing about which samples are alike.
LEAST_GENES = 20
_MOST_GENES, _ROWS_EXAMINED, _LEAST_MEAN = 400, 50, 8
_LEAST_DISPERSION = 1e-6


def telling_genes(sums: csr_array, rows: Ints, samples: int) -> Ints:
    """For these rows, which add up to so many samples.

    They span all well-counted genes, as the highest are mostly ribosomal and move together.
    """
    some = rows[:: 1 + len(rows) // _ROWS_EXAMINED]
    mean = dense_rows(sums, some).mean(axis=0) * len(rows) / samples
    genes = np.argsort(-mean, kind="stable")[: (mean >= _LEAST_MEAN).sum()]
    return genes[:: 1 + len(genes) // _MOST_GENES]


def overdispersion(sums: Floats, squares: Floats, totals: Floats, cells: Floats) -> Floats:
    """Per gene, how many times the Poisson variance its cells have. Sums over it vary like counts.

    `squares` are each sample's Σ count² / the cell's total.
    """
    share = sums / totals[:, None]
    expected = (cells - 1) @ share
    return np.asarray(
        np.maximum((squares - sums * share).sum(axis=0) / np.maximum(expected, 1e-12), _LEAST_DISPERSION)
    )


def group_sums(values: Floats, group: Ints) -> Floats:
    return np.asarray(indicators(group).T @ values)


def group_means(values: Floats, group: Ints) -> Floats:
    """For each row, the mean of the rows of its group."""
    return np.asarray(group_sums(values, group)[group] / np.bincount(group)[group, None])
