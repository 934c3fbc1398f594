"""Which genes are tested."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scverdict.arrays import Flags, Floats
from scverdict.core.design import Hypothesis
from scverdict.core.fixed_design import NEITHER, FixedDesign
from scverdict.core.summary import Summary
from scverdict.recipes import Recipe
from scverdict.study.design.blocking import Layout

LEAST_COUNT = 10
LEAST_TOTAL = 15
_LARGE_GROUP = 10
_LARGE_GROUP_SHARE = 0.7
_LEAST_DETECTED_SHARE = 0.05


def testable_in(summary: Summary, layout: Layout, hypotheses: Sequence[Hypothesis], recipe: Recipe) -> Flags:
    """Among the summary's genes, for one model of these hypotheses. All its samples count, unless there is
    one hypothesis, of one side against another."""
    terms = frozenset().union(*(hypothesis.terms for hypothesis in hypotheses))
    side = hypotheses[0].side if len(hypotheses) == 1 else None
    design = layout.fixed(replace(hypotheses[0], terms=terms, side=side))
    detected = None
    if summary.detected is not None and recipe.gene_filter == "pooled cells":
        detected = layout.sum(summary.detected)
    return testable_genes(layout.sum(summary.sums), detected, design, recipe)


def testable_genes(sums: Floats, detected: Floats | None, design: FixedDesign, recipe: Recipe) -> Flags:
    """From samples × genes of summed counts and of detecting cells. Only the compared samples count."""
    rows = slice(None) if design.side is None else design.side != NEITHER
    if recipe.gene_filter == "pooled cells":
        assert detected is not None
        cells = design.samples["cells"].to_numpy()[rows].sum()
        return np.asarray(detected[rows].sum(axis=0) / cells >= _LEAST_DETECTED_SHARE)
    if recipe.gene_filter == "none":
        return np.asarray(sums[rows].any(axis=0))
    compared = sums[rows]
    enough = compared.sum(axis=0) >= LEAST_TOTAL
    if design.kind == "cells":
        return np.asarray(enough)
    return np.asarray(enough & (_samples_expressing(compared) >= _samples_needed(design)))


def _samples_expressing(sums: Floats) -> Floats:
    """As edgeR's filterByExpr: samples where the gene reaches 10 counts at the median library size."""
    size = sums.sum(axis=1)
    return np.asarray((sums * np.median(size) >= LEAST_COUNT * size[:, None]).sum(axis=0))


def _samples_needed(design: FixedDesign) -> float:
    """As many as the smaller group has, so that a gene that is on in one group only is tested."""
    if design.side is not None:
        smallest = float(np.bincount(design.side[design.side != NEITHER]).min())
    else:
        basis = np.linalg.qr(design.model(adjusted=False).matrix())[0]
        smallest = round(1 / (basis**2).sum(axis=1).max(), 9)
    return min(smallest, _LARGE_GROUP + (smallest - _LARGE_GROUP) * _LARGE_GROUP_SHARE)
