"""From cells to samples: each gene's rate in each sample, and the noise from having sampled few cells."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel

#: A sample's cells fall in four bins of size, cut at these standard deviations of its log sizes.
_BIN_EDGES = (-0.8, 0.0, 0.8)
_BINS = len(_BIN_EDGES) + 1
_ROUNDS = 3
#: A gene's two highest cells count for at most this many times its third, where there are enough cells.
_CAP, _CAP_FROM_CELLS = 3.0, 50
_LEAST_BURST = 0.25


@dataclass(frozen=True)
class SampleRates:
    """Samples × genes. Where the true rate is m, `rate / m` has mean 1 and variance `shot / m + excess`."""

    #: Counts per cell of average size.
    rate: Floats
    shot: Floats
    excess: Floats
    #: Per gene, the negative binomial dispersion between the cells of a sample.
    dispersion: Floats

    def variance(self, level: Floats) -> Floats:
        """The sampling variance of the log rate, where the true log rate is `level`."""
        return self.shot * np.exp(-level) + self.excess

    def rough_level(self) -> Floats:
        """The log rate with half a count added."""
        return np.log(self.rate + self.shot / 2)

    def take(self, genes: Ints | slice) -> "SampleRates":
        return SampleRates(*(values[..., genes] for values in vars(self).values()))


def negative_binomial_rates(counts: csc_array, size: Floats, sample: Ints, n_samples: int) -> SampleRates:
    """Solve each sample's negative binomial score equation, Σ (count - mean) / (1 + dispersion × mean) = 0.

    The cells of one size bin share a weight, so one pass over the nonzeros is enough. The equation is linear
    in the counts, so a wrong dispersion costs precision but brings no bias, however the samples' depths
    differ.

    A count's variance is burst × mean + dispersion × mean², fitted to the observed variance of the scores.
    The burst is 1, as in the negative binomial, unless the counts vary less than that, or vary mostly by
    whether a cell has any. A few large counts among zeros are then taken as the few events that they are.
    """
    n_cells = np.bincount(sample, minlength=n_samples)
    deviation = np.log(size)
    deviation -= (np.bincount(sample, deviation) / n_cells)[sample]
    spread = np.sqrt(np.bincount(sample, deviation**2) / n_cells)
    # The constant keeps cells of equal size in one bin whatever the rounding.
    stratum = np.digitize((deviation + 1e-9) / (spread[sample] + 1e-6), _BIN_EDGES) * n_samples + sample
    moments = np.stack([np.bincount(stratum, size**power, _BINS * n_samples) for power in range(3)])
    out = np.empty((3, n_samples, counts.shape[1]))
    dispersion = np.zeros(counts.shape[1])
    cells = size, stratum.astype(np.uint32), moments.reshape(3, _BINS, n_samples), 1 - 1 / n_cells
    in_parallel(
        _fit_genes, counts.shape[1], counts.indptr, counts.indices, counts.data, *cells, 0, out, dispersion
    )
    rate, shot, excess = out
    return SampleRates(rate, shot, excess, dispersion)


@kernel
def _sum_strata(rows: Ints, values: Floats, size: Floats, stratum: Ints, sums: Floats) -> None:
    """Strata × (Σ count, Σ count², Σ count × size, nonzeros) of one gene, with its two highest cells capped.

    Without the cap, one doublet or red blood cell could decide a gene.
    """
    first = second = third = 0.0
    at_first = at_second = -1
    for k in range(len(rows)):
        cell = np.uint32(rows[k])
        count, cell_size, row = values[k], size[cell], stratum[cell]
        sums[row, 0] += count
        sums[row, 1] += count * count
        sums[row, 2] += count * cell_size
        sums[row, 3] += 1
        if count > third * cell_size:
            height = count / cell_size
            if height > first:
                first, second, third, at_first, at_second = height, first, second, k, at_first
            elif height > second:
                second, third, at_second = height, second, k
            else:
                third = height
    for k in (at_first, at_second):
        if k >= 0 and len(size) >= _CAP_FROM_CELLS:
            count, cell_size, row = values[k], size[rows[k]], stratum[rows[k]]
            kept = min(count, _CAP * max(third * cell_size, 1.0))
            sums[row, 0] += kept - count
            sums[row, 1] += kept * kept - count * count
            sums[row, 2] += (kept - count) * cell_size


@kernel
def _fit_genes(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    values: Floats,
    size: Floats,
    stratum: Ints,
    moments: Floats,
    free: Floats,
    first: int,
    out: Floats,
    dispersions: Floats,
) -> None:
    """`moments[k]` is bins × samples: Σ size^k. `free` is the share of a sample's residuals left free."""
    n_samples = len(free)
    sums = np.empty((_BINS * n_samples, 4))
    rates, shot, excess = np.empty(n_samples), np.empty(n_samples), np.empty(n_samples)
    for gene in range(start, stop):
        sums[:] = 0.0
        entries = slice(indptr[gene], indptr[gene + 1])
        _sum_strata(rows[entries], values[entries], size, stratum, sums)
        rates[:] = 0.0
        dispersion, burst = 0.0, 1.0
        for _ in range(_ROUNDS):
            observed = from_zeros = linear = quadratic = 0.0
            for s in range(n_samples):
                counted = exposure = squares = products = sizes = squared_sizes = n_cells = detected = 0.0
                for b in range(_BINS):
                    cells, total, row = moments[0, b, s], moments[1, b, s], b * n_samples + s
                    if cells > 0:
                        weight = cells / (cells + dispersion / burst * rates[s] * total)
                        counted += weight * sums[row, 0]
                        exposure += weight * total
                        squares += weight**2 * sums[row, 1]
                        products += weight**2 * sums[row, 2]
                        sizes += weight**2 * total
                        squared_sizes += weight**2 * moments[2, b, s]
                        n_cells += cells
                        detected += sums[row, 3]
                rate = rates[s] = counted / exposure
                shot[s], excess[s] = sizes / exposure**2, squared_sizes / exposure**2
                residual = squares - 2 * rate * products + rate**2 * squared_sizes
                observed += residual
                from_zeros += residual * (1 - detected / n_cells)
                linear += free[s] * rate * sizes
                quadratic += free[s] * rate**2 * squared_sizes
            if linear > 0:
                burst = max(min(observed / linear, 1.0), from_zeros / linear, _LEAST_BURST)
                dispersion = max(observed - burst * linear, 0.0) / quadratic
                dispersions[first + gene] = max(observed - linear, 0.0) / quadratic
        for s in range(n_samples):
            out[0, s, first + gene] = rates[s]
            out[1, s, first + gene] = shot[s] * burst
            out[2, s, first + gene] = excess[s] * dispersion
