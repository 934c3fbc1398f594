"""Versions of the user's own data in which the truth is known: a null, with spike-ins thinned into it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.design import Design, Hypothesis, RandomTerm
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.inquiry import Inquiry
from scverdict.core.model import build_model
from scverdict.core.summary import Summary
from scverdict.core.sums import detected_by_group, sum_by_group
from scverdict.de.mixed import MixedFit
from scverdict.de.mixed.regression import regress
from scverdict.errors import Skip
from scverdict.recipes import Recipe
from scverdict.simulate.thinning import keep_for, thin
from scverdict.study.comparison import Comparison
from scverdict.study.design.labels import indicators
from scverdict.study.gene_filter import testable_genes
from scverdict.verdict.effects import Effects, spike_ins
from scverdict.verdict.relabelling import relabellings, shuffled_within

#: "relabelled": whole samples trade labels. "redrawn": the real labels, with new sample effects from each
#: condition's fitted variance. "shuffled": cells trade samples, so that no sample differs from another.
Null = Literal["relabelled", "redrawn", "shuffled"]
NULLS: tuple[Null, ...] = ("relabelled", "redrawn", "shuffled")

MOST_TRIALS = 32
#: Trials keep every cell, since pseudoreplication grows with their number, but need only so many genes.
_MOST_GENES, _LEAST_GENES, _MOST_NONZEROS = 2000, 1000, 10_000_000
#: Thinning can only take away, so one large redrawn effect would empty the gene in all other samples.
_LARGEST_REDRAW = 1.5


@dataclass(frozen=True)
class Trial:
    comparison: Comparison
    #: Per gene of the comparison, its spiked effect; 0 for the rest.
    truth: Floats


class Trials:
    """Each trial follows from the comparison's seed, its null and its number alone."""

    def __init__(self, comparison: Comparison, fit: MixedFit, recipe: Recipe) -> None:
        rng = np.random.default_rng([comparison.seed, len(NULLS)])
        counts, design = comparison.counts, comparison.design
        affordable = int(np.clip(_MOST_NONZEROS * counts.shape[1] / counts.nnz, _LEAST_GENES, _MOST_GENES))
        self._genes = np.sort(rng.permutation(counts.shape[1])[:affordable])
        self._base = comparison.with_counts(
            counts[:, self._genes], gene_rows=comparison.gene_rows[self._genes]
        )
        self._recipe = recipe
        self._effects = Effects.learn(fit.effect, fit.standard_error)
        self._sampling = fit.sampling_variance[:, self._genes]
        self._between = fit.between_variance[:, self._genes]
        self._residual = regress(
            design.model(), fit.sample_effect[:, self._genes], self._sampling + self._between
        ).residual
        self.relabellings = [] if design.kind == "cells" else relabellings(design, MOST_TRIALS, rng)

    def make(self, null: Null, number: int) -> Trial:
        """A relabelling may serve again, with other spike-ins. `Skip` if thinning leaves a sample empty."""
        base = self._base
        rng = np.random.default_rng([base.seed, NULLS.index(null), number])
        design = self.relabellings[number % len(self.relabellings)] if null == "relabelled" else base.design
        real, similar = self._effects.draw(rng)[self._genes], self._effects.draw_visible(rng)[self._genes]
        truth = spike_ins(similar, base.sums.sum(axis=0), float(np.ptp(design.tested)), rng)
        change = -np.outer(base.design.tested, real)
        counts = base.counts
        if null == "redrawn":
            change += self._redraw(real, rng)
        elif null == "shuffled":
            counts, change = self._shuffle(_changed(counts, base.sample, change, rng), rng), 0 * change
        counts = _changed(counts, base.sample, change + np.outer(design.tested, truth), rng)
        # Thinning evens out a gene's mean, but not its shape. Under the real labels, what it leaves of a real
        # effect would count as false, so those trials keep to the genes that are drawn as unchanged.
        usable = real == 0 if null == "redrawn" else np.ones(len(real), bool)
        return self._as_prepared(counts, design, truth, usable)

    def _redraw(self, real: Floats, rng: np.random.Generator) -> Floats:
        """What to add to each sample's log rate to trade its own deviation for a new one."""
        design, total = self._base.design, self._sampling + self._between
        # The estimate's error, given the drawn effect, is part of the samples' deviations too.
        error = self._effects.estimate[self._genes] - real
        deviation = self._residual + np.outer(design.tested - design.tested.mean(), error)
        own = rng.normal(deviation * self._between / total, np.sqrt(self._between * self._sampling / total))
        return np.clip(rng.normal(0, np.sqrt(self._between)) - own, -_LARGEST_REDRAW, _LARGEST_REDRAW)

    def _shuffle(self, counts: csc_array, rng: np.random.Generator) -> csc_array:
        base = self._base
        block = (
            base.design.block[base.sample] * (int(base.batch.max()) + 1)
            + base.batch * base.design.has_batches
        )
        return csc_array(counts.tocsr()[shuffled_within(block, rng)])

    def _as_prepared(self, counts: csc_array, design: FixedDesign, truth: Floats, usable: Flags) -> Trial:
        """Filter the genes and drop empty cells, as was done for the real data."""
        base = self._base
        sums, detected = (
            tally(counts, base.sample, len(design.tested)) for tally in (sum_by_group, detected_by_group)
        )
        with np.errstate(invalid="ignore"):
            genes = usable & testable_genes(sums, detected, design, self._recipe)
        if not (sums @ genes).all():
            raise Skip("a sample has no counts left")
        trial = base.with_counts(counts[:, genes], design=design, gene_rows=base.gene_rows[genes])
        trial = trial.without_empty_cells()
        return Trial(replace(trial, inquiry=_inquiry(trial)), truth[genes])


def _changed(counts: csc_array, sample: Ints, log_change: Floats, rng: np.random.Generator) -> csc_array:
    return thin(counts, sample, keep_for(log_change / np.log(2)), rng)


def _inquiry(trial: Comparison) -> Inquiry:
    """The trial's counts and labels, for the workflows that need no cells."""
    fixed, total, n = trial.design, trial.totals[0], len(trial.sums)
    squares = sum_by_group(trial.counts.power(2), trial.sample, n, 1 / total)
    cells, total_squares = (np.bincount(trial.sample, total**power, n).astype(float) for power in (0, 2))
    model, paired = (
        build_model(fixed.tested, None, np.hstack([fixed.structure, fixed.adjusters])),
        fixed.kind == "paired",
    )
    blocks = (RandomTerm("block", indicators(fixed.block)),) if fixed.block.any() else ()
    group = np.zeros(n, int) if fixed.side is None else np.unique(fixed.side, return_inverse=True)[1]
    names = tuple(map(str, range(model.n_terms)))
    design = Design(
        "", fixed.samples, model.matrix(), names, fixed.donor, group, blocks if paired else (),
        () if paired else blocks, fixed.kind == "cells", names,
    )  # fmt: skip
    hypothesis = Hypothesis("", "", np.eye(model.n_terms)[-1:], frozenset(names), two_groups=trial.two_groups)
    summary = Summary(trial.gene_rows, trial.sums, cells, squares, total_squares)
    return Inquiry(summary, design, (hypothesis,), trial.seed, filtered=True)
