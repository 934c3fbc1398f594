"""Trials for the workflows that need single cells, on a few comparisons that stand for the rest."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scverdict.arrays import Floats, Ints
from scverdict.core.summary import Summary
from scverdict.core.sums import detected_by_group, sum_by_group
from scverdict.errors import Skip
from scverdict.run.outcome import Settings
from scverdict.run.sums import layouts_of
from scverdict.simulate.thinning import keep_for, thin
from scverdict.study.comparison import Comparison
from scverdict.study.comparisons import Comparisons
from scverdict.study.gene_filter import testable_genes
from scverdict.study.study import Study, pool
from scverdict.verdict.excerpts import Excerpt
from scverdict.verdict.planting import LN2
from scverdict.verdict.relabelling import shuffled_within
from scverdict.verdict.scorecard import Null
from scverdict.verdict.trials import LEAST_COUNTS, Cast, Scene, Trials, signed_size

#: Trials keep every cell, since pseudoreplication grows with their number, but need only so many genes.
_GENES, _NONZEROS = (500, 2000), 2_000_000
_MOST_COMPARISONS = 6


def draw_cells(trials: Trials, comparisons: Comparisons) -> dict[int, Comparison]:
    """By outline: some genes in the family's largest comparison, and in others of all sizes."""
    study, drawn, lot = trials.study, {}, _lots(trials.study)
    places = np.linspace(0, len(trials.outlines) - 1, _MOST_COMPARISONS).round().astype(int)
    for index in dict.fromkeys(trials.outlines[place] for place in places):
        with suppress(Skip):
            whole, outline = comparisons[index], study.outlines[index]
            assert study.detected is not None
            per_gene = pool(study.detected, outline.compared - 1, outline.rows)[0, whole.gene_rows].mean()
            genes = np.argsort(lot[whole.gene_rows])[: int(np.clip(_NONZEROS / per_gene, *_GENES))]
            some = whole.of_genes(np.sort(genes))
            drawn[index] = (some if some.design.side is None else some.compared).detached()
    return drawn


def _lots(study: Study) -> Floats:
    """The genes with the lowest are drawn."""
    return np.random.default_rng(study.seed).random(len(study.genes))


@dataclass(frozen=True)
class CellTrial:
    index: int
    comparison: Comparison
    #: Those of the comparison, and as large a share of the genes that its filter left out.
    genes: Ints
    truth: Floats


@dataclass(frozen=True)
class CellTrials:
    trials: Trials
    #: From `draw_cells`.
    cells: Mapping[int, Comparison]

    def cast(self, rng: np.random.Generator) -> Cast:
        study, excerpts = self.trials.study, self.trials.excerpts
        index = list(self.cells)[rng.integers(len(self.cells))]
        outline, own, lot = study.outlines[index], self.cells[index].gene_rows, _lots(study)
        others = np.flatnonzero((excerpts.gene_totals(outline) >= LEAST_COUNTS) & (lot <= lot[own].max()))
        kept = np.zeros(len(study.samples), bool)
        kept[outline.rows[self.cells[index].library]] = True
        return Cast(excerpts.questions[outline.contrast], [index], kept, np.union1d(own, others))

    def make(self, null: Null, number: int) -> CellTrial:
        """Relabelled or shuffled; or `Skip`."""
        cast = self.cast(rng := self.trials.random(null, number))
        _, (scene,) = self.trials.scenes(cast, null, rng)
        (truth,) = self.trials.truths([scene], cast.genes, rng)
        excerpt, settings = scene.new, self.trials.settings
        base = cells_of(self.trials.study, self.cells[excerpt.index], excerpt, settings)
        counts, change = base.counts, scene.pattern @ truth
        if null == "shuffled":
            block = base.design.block[base.sample] * (int(base.batch.max()) + 1)
            counts = csc_array(
                counts.tocsr()[shuffled_within(block + base.batch * base.design.has_batches, rng)]
            )
        else:
            change -= scene.real_effects(rng)
            counts = csc_array(
                counts * (rng.random(len(base.library)) < _kept_share(scene)[base.library])[:, None]
            )
        keep = keep_for(change[:, np.searchsorted(cast.genes, base.gene_rows)] / LN2)
        trial = prepared(base, thin(counts, base.library, keep, rng), settings)
        if excerpt.inquiry.design.cells_are_replicates:
            trial = replace(
                trial, inquiry=replace(excerpt.inquiry, summary=_summary(trial, len(excerpt.rows)))
            )
        return CellTrial(excerpt.index, trial, cast.genes, signed_size(truth))


def _kept_share(scene: Scene) -> Floats:
    """Per library, the share of its cells to keep, so that a donor's cells divide as under the real labels.

    Swapping a large sample with a small one would otherwise tie the condition to the donor.
    """
    real, new = (
        one.inquiry.design.samples[["donor", "condition", "cells"]] for one in (scene.real, scene.new)
    )
    keys = pd.MultiIndex.from_frame(new[["donor", "condition"]])
    before, after = (one.groupby(["donor", "condition"])["cells"].sum().reindex(keys) for one in (real, new))
    ratio = (before / after).fillna(1)
    return np.asarray(ratio / ratio.groupby("donor").transform("max"))


def cells_of(study: Study, base: Comparison, excerpt: Excerpt, settings: Settings) -> Comparison:
    """Those of the outline's cells that are in the excerpt's samples, which become their libraries."""
    (hypothesis,) = excerpt.inquiry.hypotheses
    layout = layouts_of(excerpt.inquiry, settings).by_condition(hypothesis, at_all_costs=True)
    position = np.full(len(study.samples), -1)
    position[excerpt.rows] = np.arange(len(excerpt.rows))
    library = position[study.outlines[excerpt.index].rows][base.library]
    design = layout.fixed(hypothesis, base.design.has_batches)
    return replace(base, library=library).under(design, np.append(layout.member, -1))


def prepared(base: Comparison, counts: csc_array, settings: Settings) -> Comparison:
    """With these counts. The genes are filtered and empty cells dropped, as was done for the real data."""
    size = len(base.design.tested)
    sums, detected = (tally(counts, base.sample, size) for tally in (sum_by_group, detected_by_group))
    with np.errstate(invalid="ignore"):
        genes = testable_genes(sums, detected, base.design, settings.recipe)
    if not (sums @ genes).all():
        raise Skip("a sample has no counts left")
    return base.with_counts(counts[:, genes], gene_rows=base.gene_rows[genes]).without_empty_cells()


def _summary(comparison: Comparison, n_libraries: int) -> Summary:
    counts, library, total = comparison.counts, comparison.library.astype(np.int32), comparison.totals[0]
    if not (cells := np.bincount(library, minlength=n_libraries)).all():
        raise Skip("a sample has no counts left")
    sums = sum_by_group(counts, library, n_libraries)
    squares = sum_by_group(counts.power(2), library, n_libraries, 1 / total)
    return Summary(
        comparison.gene_rows, sums, cells.astype(float), squares, np.bincount(library, total**2).astype(float)
    )
