"""The terms of the likelihood that depend on the counts but not on their means."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array, csr_array
from scipy.special import gammaln

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel

#: Whole counts below this are tallied; any other count gets an entry of its own.
_TALLIED = 1 << 16


@kernel
def _tally(
    indptr: Ints,
    counts: Floats,
    weights: Floats,
    seen: Ints,
    values: Floats,
    starts: Ints,
    columns: Ints,
    times: Floats,
) -> int:
    """Fill a sparse genes × values table. `seen` has each whole count's column and its latest entry."""
    n_values = n_entries = 0
    for gene in range(len(indptr) - 1):
        for k in range(indptr[gene], indptr[gene + 1]):
            count = counts[k]
            whole = int(count) if count < _TALLIED else 0
            if whole != count:
                whole = 0
            if whole == 0 or seen[whole, 0] < 0:
                seen[whole, 0] = n_values
                values[n_values] = count
                n_values += 1
            if whole == 0 or seen[whole, 1] < starts[gene]:
                seen[whole, 1] = n_entries
                columns[n_entries] = seen[whole, 0]
                times[n_entries] = 0.0
                n_entries += 1
            times[seen[whole, 1]] += weights[k] if len(weights) else 1.0
        starts[gene + 1] = n_entries
    return n_values


def _log_rising(count: Floats, dispersion: float) -> Floats:
    """ln Γ(y + r) - ln Γ(r) - y ln r, for r = 1 / dispersion."""
    size = 1 / dispersion
    if size < 1e3:
        return gammaln(count + size) - gammaln(size) - count * np.log(size)
    # Stirling's series, as the plain form loses its digits near the Poisson limit.
    return (count + size - 0.5) * np.log1p(count / size) - count - count / (12 * size * (count + size))


@dataclass(frozen=True)
class Histogram:
    """How often each gene has each count above zero."""

    values: Floats
    times: csr_array  #: genes × values

    @classmethod
    def of(cls, counts: csc_array, weights: Floats | None = None) -> "Histogram":
        """`weights` go with the stored counts."""
        n_genes = counts.shape[1]
        # Memory that is never written to costs nothing.
        values, times, columns = np.empty(counts.nnz), np.empty(counts.nnz), np.empty(counts.nnz, np.int64)
        starts = np.zeros(n_genes + 1, np.int64)
        seen = np.full((int(min(counts.data.max(initial=0) + 1, _TALLIED)), 2), -1)
        weights = np.empty(0) if weights is None else weights
        n_values = _tally(counts.indptr, counts.data, weights, seen, values, starts, columns, times)
        parts = (times[: starts[-1]].copy(), columns[: starts[-1]].copy(), starts)
        return cls(values[:n_values].copy(), csr_array(parts, shape=(n_genes, n_values)))

    def gamma_terms(self, dispersion: float, pseudocount: int, n_observations: Floats) -> Floats:
        """Σ ln Γ(y + r) - ln Γ(r) - y ln r over all observations, with y = count + pseudocount."""
        at_zero = _log_rising(np.array([float(pseudocount)]), dispersion)
        above = _log_rising(self.values + pseudocount, dispersion) - at_zero
        return self.times @ above + n_observations * at_zero

    def saturated(self, dispersion: Floats) -> Floats:
        """Σ y ln y - (y + r) ln(1 + y / r): what a fit that meets every count would reach."""
        gene = np.repeat(np.arange(len(dispersion)), np.diff(self.times.indptr))
        count, alpha = self.values[self.times.indices], dispersion[gene]
        terms = self.times.data * (count + 1 / alpha) * np.log1p(count * alpha)
        return self.times @ (self.values * np.log(self.values)) - np.bincount(gene, terms, len(dispersion))
