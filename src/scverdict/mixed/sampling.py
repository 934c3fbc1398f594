"""The noise in a sample's sum that comes from having sampled few cells and few molecules."""

from dataclasses import dataclass, replace

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.summary import Summary


@dataclass(frozen=True)
class Sampling:
    """A sum of mean μ has variance burst × μ + dispersion × μ² / cells."""

    #: Per gene.
    burst: Floats
    dispersion: Floats
    #: Per sample: the number of cells of equal size that would give the same precision.
    cells: Floats
    #: The degrees of freedom between the cells of a sample, summed.
    df: float
    #: False where the numbers of cells are unknown, and `cells` is 1 throughout.
    counted: bool = True

    @classmethod
    def of(cls, summary: Summary, genes: Ints) -> "Sampling":
        """From Pearson's statistic between each sample's cells. Without cells, sums are taken as Poisson."""
        sums, ones = summary.sums[:, genes], np.ones(len(genes))
        if summary.cells is None or summary.squares is None or summary.cells.max() < 2:
            cells = np.ones(len(sums)) if summary.cells is None else summary.cells
            return cls(ones, 0 * ones, cells, 0, counted=bool(cells.max() > 1))
        assert summary.total_squares is not None
        cells, total = summary.cells, summary.sums.sum(axis=1)
        free, effective = cells - 1, total**2 / summary.total_squares
        pearson = _pearson(summary.squares[:, genes], sums, total)
        counted = np.maximum(free @ (sums > 0), 1)
        # Counts in other units than molecules may vary less than Poisson ones.
        unit = np.clip(np.median(pearson.sum(axis=0) / counted), 0.1, 1)
        # Given its sum y, a sample's statistic exceeds its df by dispersion × (y - 1) × this.
        exposure = (1 - 1 / effective) @ np.maximum(sums - unit, 0)
        dispersion = np.maximum(pearson.sum(axis=0) - unit * counted, 0) / np.maximum(exposure, unit)
        # A few large counts among zeros are a few events, whose number is Poisson however large each is.
        rate = sums.sum(axis=0) / cells.sum()
        own_rate = (sums**2 / cells[:, None]).sum(axis=0) / sums.sum(axis=0)
        silent = np.exp(-rate / (unit + dispersion * own_rate))
        burst = unit + silent * dispersion * own_rate
        return cls(burst, (1 - silent) * dispersion, effective, float(free.sum()))

    def variance(self, mean: Floats, genes: slice | Ints = slice(None)) -> Floats:
        """Samples × genes: of the log of a sum with this mean."""
        return self.burst[genes] / mean + self.dispersion[genes] / self.cells[:, None]


def _pearson(squares: Floats, sums: Floats, total: Floats) -> Floats:
    """Samples × genes: Σ (count - mean)² / mean over the cells, where the mean follows the cell's total."""
    return np.divide(squares * total[:, None], sums, out=np.zeros_like(sums), where=sums > 0) - sums


def thinned(summary: Summary, sums: Floats, columns: Ints) -> Summary:
    """The summary of those `columns`, if their cells' counts were thinned to give these `sums`."""
    kept = replace(summary, gene_rows=summary.gene_rows[columns], sums=sums)
    if summary.cells is None or summary.squares is None or summary.total_squares is None:
        return kept
    before, total = summary.sums[:, columns], summary.sums.sum(axis=1)
    free, new_total = summary.cells[:, None] - 1, np.maximum(sums.sum(axis=1), 1)
    excess = _pearson(summary.squares[:, columns], before, total) - free
    pearson = free + excess * np.maximum(sums - 1, 0) / np.maximum(before - 1, 1)
    squares = (pearson + sums) * sums / new_total[:, None]
    return replace(kept, squares=squares, total_squares=summary.total_squares * (new_total / total) ** 2)
