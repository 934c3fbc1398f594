"""Principal variance component analysis (Li, Bushel et al. 2009): how much is batch, how much condition."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.sparse.linalg import LinearOperator, eigsh

from scverdict.arrays import Flags, Floats, Ints

VARIANCE_SHARE = 0.6
#: In single cells, the components beyond the first few are sampling noise, and 60% would take hundreds.
FEWEST_COMPONENTS, MOST_COMPONENTS = 3, 10
MOST_CELLS = 2000
#: The fit costs the cube of the levels.
MOST_LEVELS = 200


def log_normalised_sample(
    counts: csc_array, most_cells: int = MOST_CELLS, among: Flags | bool = True
) -> tuple[Ints, csr_array]:
    """Evenly spaced cells that are not empty, and their ln(1 + 10⁴ count / library size)."""
    library_size = counts @ np.ones(counts.shape[1])
    cells = np.flatnonzero(library_size * among)
    cells = cells[np.linspace(0, len(cells) - 1, min(most_cells, len(cells))).astype(int)]
    values = csr_array(counts[cells], dtype=np.float64)
    values.data = np.log1p(values.data * np.repeat(1e4 / library_size[cells], np.diff(values.indptr)))
    return cells, values


def leading_components(values: csr_array, most: int = MOST_COMPONENTS) -> tuple[Floats, Floats]:
    """Variance shares and eigenvectors (components × cells) of the correlations of gene-centred cells."""
    n_cells, n_genes = values.shape
    gene_mean = values.mean(axis=0)
    cell_mean = values.mean(axis=1) - gene_mean.mean()
    squares = values.power(2).sum(axis=1) - 2 * (values @ gene_mean) + gene_mean @ gene_mean
    scale = np.maximum(squares - n_genes * cell_mean**2, 1e-9) ** -0.5

    def correlate(vector: Floats) -> Floats:
        scaled = scale * vector.ravel()
        by_gene = values.T @ scaled - gene_mean * scaled.sum() - cell_mean @ scaled
        return scale * (values @ by_gene - gene_mean @ by_gene - cell_mean * by_gene.sum()) + vector.ravel()

    # Adding the identity moves no eigenvector, and lets ARPACK start where all cells are alike.
    operator = LinearOperator((n_cells, n_cells), matvec=correlate, dtype=float)
    start = np.random.default_rng(0).normal(size=n_cells)
    eigenvalues, eigenvectors = eigsh(operator, k=min(most, n_cells - 1), v0=start, tol=1e-3)
    return np.maximum(eigenvalues[::-1] - 1, 0) / n_cells, eigenvectors.T[::-1]


def variance_components(response: Floats, factors: list[Ints]) -> Floats:
    """REML variances of crossed random intercepts, then of the residual, as shares of their sum.

    Cells with the same levels enter through their mean. The updates are the minorise-maximise ones of
    Zhou 2019, which keep variances positive.
    """
    levels, stratum, size = np.unique(
        np.column_stack(factors), axis=0, return_inverse=True, return_counts=True
    )
    mean = np.bincount(stratum, response) / size
    within = ((response - mean[stratum]) ** 2).sum()
    kernels = np.array([*(np.equal.outer(level, level) for level in levels.T), np.diag(1 / size)])
    total = response.var() + 1e-12
    variances = np.full(len(kernels), total / len(kernels))
    for _ in range(500):
        precision = np.linalg.inv(np.tensordot(variances, kernels, 1))
        weight = precision.sum(axis=0)
        projection = precision - np.outer(weight, weight) / weight.sum()
        residual = projection @ mean
        observed, expected = kernels @ residual @ residual, np.tensordot(kernels, projection, 2)
        observed[-1] += within / variances[-1] ** 2
        expected[-1] += (len(response) - len(size)) / variances[-1]
        previous = variances
        variances = np.maximum(variances * np.sqrt(np.abs(observed / expected)), 1e-9 * total)
        if np.abs(variances - previous).max() < 1e-5 * variances.sum():
            break
    return variances / variances.sum()


def pvca(counts: csc_array, factors: Mapping[str, Ints]) -> dict[str, float]:
    """The share of variance due to each factor, to "first:second" for the first two, and to "residual".

    `counts` is cells × genes and each factor holds a code per cell. A factor with one level gets 0, as
    does one that only repeats an earlier one. At most 2,000 evenly spaced cells are used, from at most 200
    evenly spaced levels of the first factor.
    """
    leading = np.asarray(next(iter(factors.values())))
    levels = np.unique(leading)
    cells, values = log_normalised_sample(
        counts, among=np.isin(leading, levels[:: -(-len(levels) // MOST_LEVELS)])
    )
    codes = {name: np.asarray(factor)[cells] for name, factor in factors.items()}
    if len(codes) > 1:
        first, second = list(codes)[:2]
        codes[f"{first}:{second}"] = codes[first] * (int(codes[second].max()) + 1.0) + codes[second]
    distinct: dict[bytes, str] = {}
    for name, code in codes.items():
        _, first_cell, level = np.unique(code, return_index=True, return_inverse=True)
        if 1 < len(first_cell) < len(cells):
            distinct.setdefault(first_cell[level].tobytes(), name)
    shares = dict.fromkeys(codes, 0.0) | {"residual": 1.0}
    if not distinct:
        return shares
    explained, components = leading_components(values)
    kept = max(int(np.searchsorted(np.cumsum(explained), VARIANCE_SHARE)) + 1, FEWEST_COMPONENTS)
    if explained.sum() < 1e-3:
        return shares
    fits = [
        variance_components(row, [codes[name] for name in distinct.values()]) for row in components[:kept]
    ]
    average = np.average(fits, axis=0, weights=explained[:kept])
    return shares | dict(zip([*distinct.values(), "residual"], average.tolist(), strict=True))
