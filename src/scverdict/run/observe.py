"""From a comparison to what a workflow's steps are given."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array

from scverdict.arrays import Flags, Floats, Ints
from scverdict.catalog import Workflow
from scverdict.core.blocks import in_blocks
from scverdict.core.fixed_design import NEITHER, FixedDesign
from scverdict.core.model import Model, build_model
from scverdict.core.observations import Observations
from scverdict.errors import Skip
from scverdict.stats.split import split_rows
from scverdict.study.comparison import Comparison

#: A batch holds a group if it has this many of its cells.
_LEAST_CELLS = 3


def observe(comparison: Comparison, workflow: Workflow) -> Observations:
    """The workflow's input, before any normalisation; `Skip` if it cannot take the design."""
    if workflow.input == "sums":
        return observe_sums(csc_array(comparison.sums), comparison.design, workflow, comparison.seed)
    choose = _two_groups if workflow.input == "cells" else _all_cells
    return _as_asked(choose(comparison, workflow.adjusted), workflow)


def _as_asked(observations: Observations, workflow: Workflow) -> Observations:
    if any(step.whole_counts for step in workflow.steps):
        observations = _rounded(observations)
    if workflow.detection_rate:
        rate = observations.detection_rate
        scaled = (rate - rate.mean()) / (rate.std(ddof=1) or 1)
        observations = replace(observations, model=observations.model.with_varying(scaled))
    return observations


def normalised(observations: Observations, workflow: Workflow, engine: str = "native") -> Observations:
    if workflow.normalisation is None:
        return observations
    return replace(observations, scale=workflow.normalisation.load(engine)(observations))


def by_batch(observations: Observations) -> Iterator[Observations]:
    """The cells of each batch that holds both groups."""
    assert observations.group is not None
    parts = split_rows(observations.counts, observations.batch)
    for batch in batches_with_both_groups(observations.batch, observations.group):
        keep = observations.batch == batch
        group = observations.group[keep]
        yield replace(_take(observations, keep, parts[batch]), model=build_model(np.arange(2.0), rows=group))


def batches_with_both_groups(batch: Ints, group: Ints) -> Ints:
    cells = np.bincount(2 * batch + group, minlength=2 * batch.max() + 2).reshape(-1, 2)
    return np.flatnonzero(cells.min(axis=1) >= _LEAST_CELLS)


def _take(observations: Observations, keep: Flags, counts: csc_array) -> Observations:
    """Some of the cells, still with the model of them all."""
    return replace(
        observations,
        counts=counts,
        known_totals=(counts, observations.totals[:, keep]),
        group=None if observations.group is None else observations.group[keep],
        batch=_recoded(observations.batch[keep]),
        sample=observations.sample[keep],
    )


def _recoded(codes: Ints) -> Ints:
    return (np.cumsum(np.bincount(codes) > 0, dtype=np.int32) - 1)[codes]


def _group(design: FixedDesign, sample: Ints) -> Ints | None:
    return None if design.side is None or NEITHER in design.side else design.side[sample]


def observe_sums(counts: csc_array, design: FixedDesign, workflow: Workflow, seed: int) -> Observations:
    if design.kind == "cells":
        raise Skip("pseudobulk needs donors or batches as replicates")
    sample = np.arange(len(design.tested), dtype=np.int32)
    sums = Observations(
        unit="sums",
        counts=counts,
        model=design.model(workflow.adjusted),
        group=_group(design, sample),
        batch=_recoded(design.block),
        sample=sample,
        design=design,
        seed=seed,
    )
    return _as_asked(sums, workflow)


def _all_cells(comparison: Comparison, adjusted: bool) -> Observations:
    counts, totals = comparison.counts, comparison.totals
    design, sample = comparison.design, comparison.sample
    model = design.model(adjusted)
    return Observations(
        unit="cells",
        counts=counts,
        known_totals=(counts, totals),
        model=replace(model, stratum=model.stratum[sample], varying=np.empty((len(sample), 0))),
        group=_group(design, sample),
        batch=_recoded(comparison.batch),
        sample=sample,
        design=design,
        seed=comparison.seed,
    )


def _two_groups(comparison: Comparison, adjusted: bool) -> Observations:
    side = comparison.design.side
    assert side is not None
    comparison = comparison.compared
    observations = replace(_all_cells(comparison, adjusted=False), group=side[comparison.sample])
    if not adjusted:
        return replace(observations, model=build_model(np.arange(2.0), rows=observations.group))
    return replace(observations, model=_adjusted_model(observations, comparison.covariates))


def _adjusted_model(cells: Observations, covariates: Floats) -> Model:
    """Adjusts for each cell's own batch and covariates, and for the donor where the design does."""
    _, first, rows = np.unique(
        cells.sample.astype(np.int64) * (cells.batch.max() + 1) + cells.batch,
        return_index=True,
        return_inverse=True,
    )
    sample, batch = cells.sample[first], cells.batch[first]
    tested, block = cells.design.tested[sample], cells.design.block[sample]
    constant = (covariates == covariates[first][rows]).all(axis=0)
    adjusters = covariates[first][:, constant]
    if cells.design.has_batches:
        if block.any():
            adjusters = np.hstack([adjusters, np.eye(batch.max() + 1)[batch][:, 1:]])
        else:
            block = batch
    model = build_model(tested, block, adjusters, rows)
    for covariate in covariates.T[~constant]:
        model = model.with_varying(covariate)
    return model


def _rounded(observations: Observations) -> Observations:
    values = observations.counts.data
    if all(in_blocks(lambda part: np.array_equal(np.rint(values[part]), values[part]), len(values), 2**18)):
        return observations
    counts = observations.counts.copy()
    np.rint(values, out=counts.data)
    counts.eliminate_zeros()
    rounded = replace(observations, counts=counts)
    if not rounded.library_size.all():
        raise Skip("it needs whole counts, and rounding leaves some cells with none")
    return rounded
