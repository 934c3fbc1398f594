"""Replacing the cells of a stratum by a few pseudo-cells.

Within a stratum a gene's mean is exp(offset + η), so every sum that a fit needs has the form
Σ f(offset) + Σ count × g(offset), with f and g smooth. The offsets' range is cut into panels, and on each
panel f and g are interpolated at Chebyshev nodes. The sums then run over the nodes, which hold shares of
the cells and of their counts. A panel with no more distinct offsets than nodes keeps them exactly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel

#: Genes are solved side by side in tiles of this many, one in each lane of the vector instructions.
LANES = 64


class Panels(NamedTuple):
    width: float
    nodes: int


#: Interpolates the likelihood to about 1e-9.
WIDE = Panels(1.5, 10)
#: For a likelihood with a floor on the mean, whose kink only narrow panels can follow.
NARROW = Panels(0.25, 4)


@dataclass(frozen=True)
class PseudoCells:
    """Observation i gives the shares `shares[i]` to the pseudo-cells from `first[i]` on."""

    offset: Floats  #: per pseudo-cell
    bounds: Ints  #: stratum s has the pseudo-cells from bounds[s] up to bounds[s + 1]
    first: Ints
    shares: Floats

    def sharing(self) -> csc_array:
        """Pseudo-cells × observations."""
        n_observations, width = self.shares.shape
        rows = np.minimum(self.first[:, None] + np.arange(width), len(self.offset) - 1)
        parts = (self.shares.ravel(), rows.ravel(), np.arange(n_observations + 1) * width)
        return csc_array(parts, shape=(len(self.offset), n_observations))

    def tile(self, counts: csc_array, tile: int) -> Floats:
        """1 × pseudo-cells × lanes: the counts of one tile of genes; spare lanes repeat the last gene."""
        out = np.zeros((1, len(self.offset), LANES))
        indptr = counts.indptr[tile * LANES : (tile + 1) * LANES + 1]
        totals = np.zeros(len(self.offset) + self.shares.shape[1])
        _share_out(indptr, counts.indices, counts.data, self.first, self.shares, totals, out)
        out[:, :, len(indptr) - 1 :] = out[:, :, [len(indptr) - 2]]
        return out


@kernel(fastmath={"contract"})
def _share_out(
    indptr: Ints, rows: Ints, values: Floats, first: Ints, shares: Floats, totals: Floats, out: Floats
) -> None:
    for gene in range(len(indptr) - 1):
        for k in range(indptr[gene], indptr[gene + 1]):
            # Unsigned indices spare the inner loop its check for negative ones.
            row = np.uint64(rows[k])
            base = np.uint64(first[row])
            value = values[k]
            for node in range(shares.shape[1]):
                totals[base + np.uint64(node)] += value * shares[row, node]
        for pseudo_cell in range(out.shape[1]):
            out[0, pseudo_cell, gene] = totals[pseudo_cell]
            totals[pseudo_cell] = 0.0


def _run_starts(*keys: Floats | Ints) -> Ints:
    """Where each run of equal keys begins."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.append(True, changes))


def _run_of(starts: Ints, size: int) -> Ints:
    return np.repeat(np.arange(len(starts)), np.diff(starts, append=size))


def place_pseudo_cells(stratum: Ints, offset: Floats, panels: Panels) -> PseudoCells:
    """Pseudo-cells for observations whose strata are coded from 0, with none unused."""
    order = np.lexsort((offset, stratum))
    distinct = _run_starts(stratum[order], offset[order])
    point = np.empty(len(order), int)
    point[order] = _run_of(distinct, len(order))
    stratum, offset = stratum[order[distinct]], offset[order[distinct]]

    stratum_starts = _run_starts(stratum)
    above_lowest = offset - offset[stratum_starts][stratum]
    starts = _run_starts(stratum, above_lowest // panels.width)
    panel = _run_of(starts, len(offset))
    members = np.diff(starts, append=len(offset))
    edges = np.append(0, np.cumsum(np.minimum(members, panels.nodes)))

    interpolated = (members > panels.nodes)[panel]
    exact = ~interpolated
    first = edges[panel] + exact * (np.arange(len(offset)) - starts[panel])
    nodes = np.empty(edges[-1])
    nodes[first[exact]] = offset[exact]
    shares = np.zeros((len(offset), panels.nodes if interpolated.any() else 1))
    shares[exact, 0] = 1
    if interpolated.any():
        low = offset[starts][panel[interpolated]]
        width = offset[starts + members - 1][panel[interpolated]] - low
        unit, degree = chebyshev.chebpts1(panels.nodes), panels.nodes - 1
        basis = chebyshev.chebvander(2 * (offset[interpolated] - low) / width - 1, degree)
        shares[interpolated] = basis @ np.linalg.inv(chebyshev.chebvander(unit, degree))
        places = first[interpolated, None] + np.arange(panels.nodes)
        nodes[places] = low[:, None] + width[:, None] * (unit + 1) / 2
    bounds = np.append(edges[panel[stratum_starts]], edges[-1])
    return PseudoCells(nodes, bounds, first[point], shares[point])
