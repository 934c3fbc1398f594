"""Fitting count ~ NB(mean = exp(offset + x β), variance = mean + dispersion × mean²) to every gene."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.kernel import in_parallel
from scverdict.core.sums import sum_by_group
from scverdict.stats.nb import newton
from scverdict.stats.nb.histogram import Histogram
from scverdict.stats.nb.pseudo_cells import LANES, WIDE, Panels, place_pseudo_cells
from scverdict.stats.nb.strata import Strata, gene_ranges

#: A dispersion at which the model is Poisson to rounding.
POISSON = 1e-30

_MAX_STEPS = 100
_NO_FLOOR = 1e-300
#: Above this, as with a term that varies from cell to cell, tiles are made anew for each fit.
_MOST_BYTES_KEPT = 1 << 30


@dataclass(frozen=True)
class Fit:
    """One value per gene, unless stated."""

    coefficients: Floats  #: terms × genes: the blocks, then the columns
    count_term: Floats  #: Σ y ln μ
    mean_term: Floats  #: -Σ (y + r) ln(1 + μ / r), with r = 1 / dispersion
    #: Of the information, without the strata that are fitted as zero and the terms that are lost with them.
    log_determinant: Floats
    rank: Floats
    variance: Floats  #: of the last term; 0 if it is lost
    converged: Flags
    #: Terms × (columns + 1) × genes, if asked for: the eliminated information, for `leverage`.
    factor: Floats | None = None

    @property
    def log_likelihood(self) -> Floats:
        """Without the terms that `Histogram` holds."""
        return self.count_term + self.mean_term

    def leverage(self, strata: Strata, genes: slice | Ints) -> Floats:
        """Strata × genes: x' information⁻¹ x."""
        assert self.factor is not None
        links, inverse = self.factor[:, :-1, genes], self.factor[:, -1, genes]
        total = inverse[strata.block]
        rest = strata.columns[:, :, None] - links[strata.block] * total[:, None]
        for column, term in enumerate(range(strata.n_blocks, strata.n_terms)):
            total = total + rest[:, column] ** 2 * inverse[term]
            rest -= rest[:, [column]] * (links[term] * inverse[term])
        return total


def _to_tiles(values: Floats) -> Floats:
    """Items × genes as tiles × items × lanes; spare lanes repeat the last gene."""
    n_items, n_genes = values.shape
    whole, spare = divmod(n_genes, LANES)
    tiles = np.empty((whole + bool(spare), n_items, LANES))
    tiles[:whole] = values[:, : whole * LANES].reshape(n_items, whole, LANES).swapaxes(0, 1)
    if spare:
        tiles[whole] = values[:, np.minimum(np.arange(LANES) + whole * LANES, n_genes - 1)]
    return tiles


def _from_tiles(tiles: Floats, n_genes: int) -> Floats:
    return np.moveaxis(tiles, 0, -2).reshape(*tiles.shape[1:-1], -1)[..., :n_genes]


class Regression:
    """Counts, observations × genes, reduced once to pseudo-cells and then fitted as often as needed.

    `weights` multiply each observation's log-likelihood, and `pseudocount` is added to every count.
    """

    def __init__(
        self,
        counts: csc_array,
        offset: Floats,
        strata: Strata,
        weights: Floats | Flags | None = None,
        pseudocount: int = 0,
        panels: Panels = WIDE,
    ) -> None:
        self.counts, self.offset, self.strata = counts, offset, strata
        self.weights, self.pseudocount, self._panels = weights, pseudocount, panels
        self.n_genes: int = counts.shape[1]
        self._pseudo_cells = place_pseudo_cells(strata.stratum, offset, panels)
        self._sharing = self._pseudo_cells.sharing()
        self._unweighted = np.repeat((self._sharing @ np.ones(len(offset)))[None, :, None], LANES, axis=2)
        self._weighted_counts = counts
        if self._stored_weights is not None:
            parts = (counts.data * self._stored_weights, counts.indices, counts.indptr)
            self._weighted_counts = csc_array(parts, shape=counts.shape)
        self._n_tiles = -(-self.n_genes // LANES)
        self._kept = None
        if self._n_tiles * self._unweighted.nbytes <= _MOST_BYTES_KEPT:
            self._kept = self._reduce_all()

    @cached_property
    def _stored_weights(self) -> Floats | None:
        if self.weights is None:
            return None
        gene = np.repeat(np.arange(self.n_genes, dtype=np.int32), np.diff(self.counts.indptr))
        return self.weights[self.counts.indices, gene].astype(float)

    @cached_property
    def histogram(self) -> Histogram:
        return Histogram.of(self.counts, self._stored_weights)

    @cached_property
    def total_weight(self) -> Floats:
        if self.weights is None:
            return np.full(self.n_genes, float(len(self.offset)))
        return self.weights.sum(axis=0, dtype=float)

    @cached_property
    def _block_totals(self) -> Floats:
        return sum_by_group(self.counts, self.strata.block[self.strata.stratum], self.strata.n_blocks)

    def _reduce(self, tile: int) -> tuple[Floats, Floats]:
        """The counts and the cells that the pseudo-cells of one tile hold."""
        counts = self._pseudo_cells.tile(self._weighted_counts, tile)
        if self.weights is None:
            return counts, self._unweighted
        return counts, _to_tiles(self._sharing @ self.weights[:, tile * LANES : (tile + 1) * LANES])

    def _reduce_all(self) -> tuple[Floats, Floats]:
        counts = np.empty((self._n_tiles, *self._unweighted.shape[1:]))
        cells = self._unweighted if self.weights is None else np.empty_like(counts)

        def work(start: int, stop: int) -> None:
            for tile in range(start, stop):
                counts[tile], held = self._reduce(tile)
                if self.weights is not None:
                    cells[tile] = held

        in_parallel(work, self._n_tiles)
        return counts, cells

    def first_guess(
        self, floor: Floats | float, strata: Strata | None = None, prior_count: float = 0.0
    ) -> Floats:
        """Each block's rate, and no other effects."""
        strata = strata or self.strata
        block = strata.block[strata.stratum]
        size = np.exp(self.offset)
        totals = self._block_totals if strata.n_blocks > 1 else self._block_totals.sum(0, keepdims=True)
        members, exposure = np.bincount(block)[:, None], np.bincount(block, size)[:, None]
        least = np.maximum(floor, 1e-20)
        rates = np.maximum(totals + self.pseudocount * members, least * members) / exposure
        slopes = np.zeros((strata.columns.shape[1], self.n_genes))
        return np.vstack([np.log(rates + prior_count / size.mean()), slopes])

    def fit(
        self,
        dispersion: Floats | float,
        *,
        strata: Strata | None = None,
        shift: Floats | None = None,
        start: Floats | None = None,
        tolerance: float = 1e-4,
        floor: Floats | float = _NO_FLOOR,
        prior_count: float = 0.0,
        precision: Floats | None = None,
        scoring: bool = False,
        observed: bool = False,
        keep_factor: bool = False,
    ) -> Fit:
        """Maximise the likelihood; with an infinite `tolerance`, only evaluate it at `start`.

        `strata` gives other terms to the same strata, and `shift` adds to their offsets. The error left in
        the linear predictors is about `tolerance` squared. Means below `floor` count as it, as in DESeq2.
        `prior_count` is added to the counts in proportion to exp(offset), as in edgeR. `precision`, terms ×
        genes, puts a normal prior on each term. `scoring` takes plain Fisher scoring steps, which converge
        more slowly or not at all.
        The variance and the determinant come from the expected information unless `observed`.
        """
        strata = strata or self.strata
        n_terms, n_columns = strata.n_terms, strata.columns.shape[1]
        offset = self._pseudo_cells.offset
        if shift is not None:
            offset = offset + np.repeat(shift, np.diff(self._pseudo_cells.bounds))
        size = np.exp(offset)
        added = self.pseudocount + size * (prior_count and prior_count / np.exp(self.offset).mean())
        design = (
            self._pseudo_cells.bounds,
            strata.block,
            strata.columns,
            np.column_stack([offset, size, added]),
        )
        per_gene = np.empty((3, self.n_genes))
        per_gene[0], per_gene[1], per_gene[2] = dispersion, floor, np.log(floor)
        settings = _to_tiles(per_gene)
        prior = _to_tiles(per_gene[:0] if precision is None else precision)
        beta = _to_tiles(self.first_guess(floor, strata, prior_count) if start is None else start)
        system_shape = (n_terms, n_columns + 2, LANES)
        systems = np.empty((self._n_tiles if keep_factor else 0, *system_shape))
        summaries = np.zeros((self._n_tiles, newton.SUMMARY_ROWS, LANES))
        control = (_MAX_STEPS if tolerance < np.inf else 0, tolerance, scoring, observed)

        def solve(tiles: slice, counts: Floats, cells: Floats) -> None:
            system = systems[tiles] if keep_factor else np.empty((1, *system_shape))
            own = (counts, cells, settings[tiles], prior[tiles], beta[tiles], system, summaries[tiles])
            scratch = (np.empty((rows, LANES)) for rows in (newton.WORK_ROWS, len(strata.block), n_terms))
            newton.solve_tiles(*design, *own, *control, *scratch)

        def work(first: int, stop: int) -> None:
            if self._kept is None:
                for tile in range(first, stop):
                    solve(slice(tile, tile + 1), *self._reduce(tile))
            else:
                counts, cells = self._kept
                solve(slice(first, stop), counts[first:stop], cells if len(cells) == 1 else cells[first:stop])

        in_parallel(work, self._n_tiles)
        summary = _from_tiles(summaries, self.n_genes)
        return Fit(
            coefficients=_from_tiles(beta, self.n_genes),
            count_term=summary[newton.COUNT_TERM],
            mean_term=summary[newton.MEAN_TERM],
            log_determinant=summary[newton.LOG_DETERMINANT],
            rank=summary[newton.RANK],
            variance=summary[newton.VARIANCE],
            converged=summary[newton.LAST_MOVE] <= tolerance,
            factor=_from_tiles(systems[:, :, :-1], self.n_genes) if keep_factor else None,
        )

    def evaluate(
        self,
        dispersion: Floats | float,
        coefficients: Floats,
        floor: Floats | float = _NO_FLOOR,
        strata: Strata | None = None,
    ) -> Fit:
        """The likelihood and the information at given coefficients."""
        return self.fit(dispersion, strata=strata, start=coefficients, tolerance=np.inf, floor=floor)

    def of_genes(self, genes: Ints) -> "Regression":
        weights = None if self.weights is None else self.weights[:, genes]
        return Regression(
            self.counts[:, genes], self.offset, self.strata, weights, self.pseudocount, self._panels
        )

    def gamma_terms(self, dispersion: float) -> Floats:
        """What `Fit.log_likelihood` lacks, up to a constant, for comparing dispersions."""
        return self.histogram.gamma_terms(dispersion, self.pseudocount, self.total_weight)

    @cached_property
    def _sorted_offsets(self) -> tuple[Floats, Floats, Floats]:
        """Each stratum's lowest offset; all offsets in order, with the strata moved apart; the moves."""
        shift = np.arange(len(self.strata.block)) * (np.ptp(self.offset) + 2)
        ordered = np.sort(self.offset + shift[self.strata.stratum])
        return ordered[np.cumsum(self.strata.sizes) - self.strata.sizes] - shift, ordered, shift

    def least_mean(self, fit: Fit) -> Floats:
        """Each gene's smallest fitted mean."""
        lowest = self._sorted_offsets[0][:, None]
        ranges = gene_ranges(self.n_genes, len(lowest))
        least = [(self.strata.predict(fit.coefficients[:, genes]) + lowest).min(axis=0) for genes in ranges]
        return np.exp(np.concatenate(least))

    def means_below(self, fit: Fit, level: float) -> Floats:
        """How many of each gene's fitted means are below `level`."""
        lowest, ordered, shift = self._sorted_offsets
        before = np.cumsum(self.strata.sizes) - self.strata.sizes
        below = np.empty(self.n_genes)
        for genes in gene_ranges(self.n_genes, len(lowest)):
            limit = np.log(level) - self.strata.predict(fit.coefficients[:, genes])
            stratum, gene = np.nonzero(limit > lowest[:, None])
            reached = np.searchsorted(ordered, limit[stratum, gene] + shift[stratum]) - before[stratum]
            below[genes] = np.bincount(gene, np.minimum(reached, self.strata.sizes[stratum]), limit.shape[1])
        return below
