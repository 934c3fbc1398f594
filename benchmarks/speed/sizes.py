"""The simulated studies that speed is measured on: gamma-Poisson counts, and a tenth of the genes change.

Each is kept in the temporary folder for the next run.
"""

import tempfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from anndata import AnnData, read_h5ad
from anndata.io import sparse_dataset, write_elem
from scipy import optimize, sparse

from scverdict.simulate.donors import draw_cells

#: Cells, genes, the share of nonzero counts, and batches.
SIZES = {
    "S": (1_050, 2_000, 0.25, 2),
    "M": (7_728, 10_278, 0.20, 7),
    "L": (100_361, 7_242, 0.17, 48),
}
OPTIONS = {"condition": "group", "reference": "control", "batch": "batch"}
ATLAS_OPTIONS = {"condition": "group", "reference": "control", "donor": "donor", "cell_type": "cell_type"}
_DISPERSION = 0.5
_CELLS_AT_ONCE = 20_000


def study_file(cells: int, genes: int, nonzero: float, batches: int, seed: int = 0) -> Path:
    """Both groups are in every batch."""
    rng = np.random.default_rng(seed)
    level, change = _genes(genes, nonzero, rng)
    rates = level * rng.lognormal(0, 0.2, (batches, 1, genes)) * np.exp(np.outer([0, 1], change))
    sample = rng.integers(2 * batches, size=cells)
    labels = {"batch": _named("b", sample // 2), "group": _groups(sample)}
    return _file(f"{cells}-{genes}-{nonzero}-{batches}-{seed}", rates.reshape(-1, genes), sample, labels, rng)


def study(cells: int, genes: int, nonzero: float, batches: int, seed: int = 0) -> AnnData:
    return read_h5ad(study_file(cells, genes, nonzero, batches, seed))


def atlas_file(cells: int = 1_000_000, genes: int = 20_000, donors: int = 200, seed: int = 0) -> Path:
    """Half of the donors are cases, and 5% of the counts are nonzero. Ten cell types lie in random order."""
    rng = np.random.default_rng(seed)
    level, change = _genes(genes, 0.05, rng)
    by_donor = rng.lognormal(0, 0.2, (donors, genes)) * np.exp(np.outer(np.arange(donors) % 2, change))
    rates = level * rng.lognormal(0, 0.3, (10, 1, genes)) * by_donor
    sample = rng.integers(10 * donors, size=cells)
    donor = sample % donors
    labels = {
        "donor": _named("d", donor),
        "group": _groups(donor),
        "cell_type": _named("t", sample // donors),
    }
    return _file(f"atlas-{cells}-{genes}-{donors}-{seed}", rates.reshape(-1, genes), sample, labels, rng)


def _genes(genes: int, nonzero: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean count and its log fold change."""
    level = rng.lognormal(0, 1.1, genes)

    def excess(scale: float) -> float:
        return 1 - ((1 + _DISPERSION * scale * level) ** (-1 / _DISPERSION)).mean() - nonzero

    change = np.where(rng.random(genes) < 0.1, rng.normal(0, 0.5, genes), 0)
    return optimize.brentq(excess, 1e-4, 100) * level, change


def _named(prefix: str, codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"{prefix}{code}" for code in range(codes.max() + 1)])


def _groups(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes % 2, ["control", "case"])


def _file(
    name: str,
    rates: np.ndarray,
    sample: np.ndarray,
    labels: dict[str, pd.Categorical],
    rng: np.random.Generator,
) -> Path:
    path = Path(tempfile.gettempdir()) / f"scverdict-speed-{name}.h5ad"
    if path.exists():
        return path
    unfinished, genes = path.with_suffix(".unfinished"), rates.shape[1]
    cells = pd.DataFrame(labels, [f"cell{row}" for row in range(len(sample))])
    AnnData(obs=cells, var=pd.DataFrame(index=[f"gene{one}" for one in range(genes)])).write_h5ad(unfinished)
    with h5py.File(unfinished, "a") as file:
        for start in range(0, len(sample), _CELLS_AT_ONCE):
            own = sample[start : start + _CELLS_AT_ONCE]
            counts = draw_cells(
                rates, np.bincount(own, minlength=len(rates)), np.full(genes, _DISPERSION), rng
            )
            block = sparse.csr_matrix(counts[np.argsort(np.argsort(own))], dtype=np.float32)
            if start:
                sparse_dataset(file["X"]).append(block)
            else:
                write_elem(file, "X", block)
    return unfinished.rename(path)
