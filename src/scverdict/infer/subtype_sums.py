"""The labels that divide a cell type, such as finer types or clusters, where their mix follows a hypothesis.

This is the one answer that needs the cells, so it is worked out while they are at hand.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Design, Hypothesis
from scverdict.infer import traits
from scverdict.mixed.gls import LinearMixedModel
from scverdict.study import passes
from scverdict.study.cells import Cells
from scverdict.study.columns import as_labels
from scverdict.study.comparisons import Comparisons
from scverdict.study.study import CellType

#: A column with more values than this, or fewer cells for each, measures or names cells.
_MOST_VALUES, _LEAST_CELLS = 300, 10
#: Per cell type. Rarer subtypes are taken as one, and the labels whose mix changes least are left out.
_MOST_SUBTYPES, _MOST_LABELS = 30, 5
#: No gene could be called through a shift that is less clear than this.
_LEAST_EVIDENCE = 0.05
#: Clusters that share less of their cells between the conditions only give the conditions new names.
_LEAST_OVERLAP = 0.15


@dataclass(frozen=True)
class SubtypeSums:
    """One label in one cell type."""

    #: The cell type's position in `Study.cell_types`.
    part: int
    label: str
    #: By the name of each hypothesis that the mix follows: the subtype that does so most clearly.
    shifted: dict[str, str]
    #: The design's samples × subtypes: all counts.
    totals: Floats
    #: Subtypes × the study's genes.
    sums: csr_array


@dataclass(frozen=True)
class _Division:
    label: str
    names: list[str]
    #: Per cell of the type.
    codes: Ints
    #: Samples × subtypes.
    cells: Floats


def sum_subtypes(comparisons: Comparisons) -> list[SubtypeSums]:
    study, cells, found = comparisons.study, comparisons.cells, []
    labels = dict(_labels_of_cells(cells, set(study.annotations)))
    for part, cell_type in enumerate(study.cell_types if labels else ()):
        if not traits.has_replicates(cell_type.design):
            continue
        position = np.full(len(study.samples), -1)
        position[cell_type.rows] = np.arange(len(cell_type.rows))
        own = np.flatnonzero(position[comparisons.samples.of_cell] >= 0)
        sample, rows = position[comparisons.samples.of_cell[own]], cells.labels.index.to_numpy()[own]
        sizes = None if cells.sizes is None else cells.sizes[own]
        divisions = [_divided(name, column[own], sample, sizes) for name, column in labels.items()]
        for division, shifted in _shifting(cell_type, [one for one in divisions if len(one.names) > 1]):
            totals = _by_sample(sample, division.codes, comparisons.tally.total[rows])
            sums = passes.tally(comparisons.counts, rows, division.codes).sums
            found.append(SubtypeSums(part, division.label, shifted, totals, sums))
    return found


def _labels_of_cells(cells: Cells, of_samples: set[str]) -> Iterator[tuple[str, pd.Categorical]]:
    """Whatever they are called, and whether they are stored as text or as whole numbers."""
    taken = {*of_samples, *cells.names.values(), *cells.formula.columns}
    most = min(_MOST_VALUES, (len(cells.table) if cells.sizes is None else cells.sizes.sum()) / _LEAST_CELLS)
    for name, column in cells.table.items():
        if name in taken or not all(map(pd.api.types.is_scalar, column.iloc[:100])):
            continue
        if (
            column.iloc[: 10 * _MOST_VALUES].nunique() > most
            or len(values := column.dropna().unique()) > most
        ):
            continue
        if not (pd.api.types.is_float_dtype(column) and (values % 1).any()):
            yield str(name), as_labels(column)


def _by_sample(sample: Ints, codes: Ints, weights: Floats | Ints | None) -> Floats:
    width = int(codes.max()) + 1
    totals = np.bincount(sample * width + codes, weights, (sample.max() + 1) * width)
    return totals.reshape(-1, width).astype(float)


def _divided(label: str, column: pd.Categorical, sample: Ints, sizes: Ints | None) -> _Division:
    names = [*column.categories, "no label"]
    codes = column.codes.astype(np.int64) % len(names)
    size = np.bincount(codes, sizes, len(names))
    order = np.argsort(-size, kind="stable")
    codes = np.minimum(np.argsort(order), _MOST_SUBTYPES)[codes]
    names = [*(names[k] for k in order[:_MOST_SUBTYPES]), "the rarest"][: codes.max() + 1]
    return _Division(label, names, codes, _by_sample(sample, codes, sizes))


def _shifting(cell_type: CellType, divisions: list[_Division]) -> list[tuple[_Division, dict[str, str]]]:
    """The clearest first. Each subtype's share is tested on the arcsine scale, in the genes' model."""
    if not divisions:
        return []
    cells, model = np.hstack([one.cells for one in divisions]), LinearMixedModel.of(cell_type.design)
    total = divisions[0].cells.sum(axis=1, keepdims=True)
    values, sampling = np.arcsin(np.sqrt(cells / total)), np.broadcast_to(0.25 / total, cells.shape)
    variances, ends = traits.reml(model, values, sampling), np.cumsum([len(one.names) for one in divisions])
    clearest, shifted = np.zeros(len(divisions)), [dict[str, str]() for _ in divisions]
    for hypothesis in cell_type.hypotheses:
        evidence = traits.estimate(model, values, sampling, variances, hypothesis.weights).log10_pvalue
        for k, (one, own) in enumerate(zip(divisions, np.split(evidence.round(6), ends[:-1]), strict=True)):
            if 10 ** own.min() < _LEAST_EVIDENCE and _overlap(one.cells, cell_type.design, hypothesis):
                clearest[k], shifted[k][hypothesis.name] = (
                    min(clearest[k], own.min()),
                    one.names[np.flatnonzero(own == own.min())[-1]],
                )
    order = np.argsort(clearest, kind="stable")[:_MOST_LABELS]
    return [(divisions[k], shifted[k]) for k in order if shifted[k]]


def _overlap(cells: Floats, design: Design, hypothesis: Hypothesis) -> bool:
    rows = hypothesis.compared_in(design)
    group = design.group if hypothesis.side is None else hypothesis.side[design.group]
    mixes = pd.DataFrame(cells / cells.sum(axis=1, keepdims=True))[rows].groupby(group[rows]).mean()
    return bool(mixes.min().sum() >= _LEAST_OVERLAP)
