"""The simulated studies that speed is measured on: gamma-Poisson counts, both groups in every batch."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import optimize, sparse

from scverdict.simulate.donors import draw_cells

#: Cells, genes, the share of nonzero counts, and batches.
SIZES = {
    "S": (1_050, 2_000, 0.25, 2),
    "M": (7_728, 10_278, 0.20, 7),
    "L": (100_361, 7_242, 0.17, 48),
}
OPTIONS = {"condition": "group", "reference": "control", "batch": "batch"}
_DISPERSION = 0.5


def study(cells: int, genes: int, nonzero: float, batches: int, seed: int = 0) -> AnnData:
    """A tenth of the genes change. The counts are kept in the temporary folder for the next run."""
    rng = np.random.default_rng(seed)
    level = rng.lognormal(0, 1.1, genes)

    def excess(scale: float) -> float:
        return 1 - ((1 + _DISPERSION * scale * level) ** (-1 / _DISPERSION)).mean() - nonzero

    change = np.where(rng.random(genes) < 0.1, rng.normal(0, 0.5, genes), 0)
    rates = optimize.brentq(excess, 1e-4, 100) * level * rng.lognormal(0, 0.2, (batches, 1, genes))
    rates = (rates * np.exp(np.outer([0, 1], change))).reshape(2 * batches, genes)
    sample, order = np.sort(rng.integers(2 * batches, size=cells)), rng.permutation(cells)
    cache = Path(tempfile.gettempdir()) / f"scverdict-speed-{cells}-{genes}-{nonzero}-{batches}-{seed}.npz"
    if not cache.exists():
        counts = draw_cells(rates, np.bincount(sample), np.full(genes, _DISPERSION), rng)
        sparse.save_npz(cache, sparse.csr_matrix(counts[order], dtype=np.float32), compressed=False)
    labels = {
        "batch": [f"b{one // 2}" for one in sample[order]],
        "group": np.where(sample[order] % 2, "case", "control"),
    }
    obs = pd.DataFrame(labels, [f"cell{row}" for row in range(cells)], dtype="category")
    return AnnData(
        sparse.load_npz(cache), obs, pd.DataFrame(index=[f"gene{column}" for column in range(genes)])
    )
