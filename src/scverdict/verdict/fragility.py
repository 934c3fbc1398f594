"""Whether a gene's effect would survive the loss of one donor, or an adjustment for depth or cell numbers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.span import Span
from scverdict.run.outcome import Outcome
from scverdict.study.study import Outline, Study, dense_rows
from scverdict.verdict.plain_fit import levels_of

#: An effect is lost when less than this share of it remains.
_REMAINS = 0.5
#: A donor is blamed only in a study of at least this many, so that others could have shown the effect.
_LEAST_DONORS = 3
#: An adjustment must move the effect beyond this quantile of its noise.
_BEYOND_NOISE = 0.99
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Fragility:
    """Per gene that was asked about."""

    #: The donor without whom the effect is lost, or "".
    donor: np.ndarray
    follows_depth: Flags
    follows_cells: Flags


def check_fragility(study: Study, outline: Outline, mixed: Outcome, genes: Ints, totals: Floats) -> Fragility:
    """For these rows of the study's genes, which Mixed has tested. `totals` are per row of its samples."""
    compared, design = outline.compared, outline.design
    used = design.matrix[compared].any(axis=0) | outline.hypothesis.weights[0].astype(bool)
    if not Span(design.matrix[compared][:, used]).estimable(outline.hypothesis.weights[:, used]):
        compared, used = np.ones_like(compared), np.ones_like(used)
    matrix, weights = design.matrix[compared][:, used], outline.hypothesis.weights[:, used]
    donor, rows = design.donor[compared], outline.rows[compared]
    decisive = _decisive_donor(
        mixed, np.searchsorted(mixed.gene_rows, genes), _leverage(matrix, weights, donor)
    )
    if (cells := study.samples["cells"].to_numpy()[rows]).max() == 1:
        return Fragility(decisive, *np.zeros((2, len(genes)), bool))
    levels = levels_of(dense_rows(study.sums, rows, genes), totals[rows])
    block = donor if outline.kind == "paired" else None
    nuisances = np.log(totals[rows] / cells), np.log(cells)
    return Fragility(decisive, *(_explained_by(one, levels, matrix, block, weights) for one in nuisances))


def _decisive_donor(mixed: Outcome, columns: Ints, leverage: Floats) -> np.ndarray:
    assert mixed.effect is not None and mixed.estimates is not None
    donors, size = mixed.effect.donors, mixed.estimates.effect[columns] * np.log(2)
    if len(donors) < _LEAST_DONORS:
        return np.full(len(columns), "", object)
    free = 1 - np.pad(leverage, (0, len(donors) - len(leverage)))
    lost = mixed.effect.contributions[:, columns] / free[:, None] * np.sign(size)
    return np.where(lost.max(axis=0) > (1 - _REMAINS) * np.abs(size), donors[lost.argmax(axis=0)], "")


def _leverage(matrix: Floats, weights: Floats, donor: Ints) -> Floats:
    """Per donor, how much of its own deviation the fit has taken up, along its part of the estimate."""
    span = Span(matrix)
    influence = span.influence(weights)
    assert influence is not None
    own = np.zeros((len(donor), donor.max() + 1))
    own[np.arange(len(donor)), donor] = influence[:, 0]
    whole = (own**2).sum(axis=0)
    return np.minimum((whole - (own * span.residuals(own)).sum(axis=0)) / (whole + 1e-12), _MOST_LEVERAGE)


def _explained_by(
    nuisance: Floats, levels: Floats, matrix: Floats, block: Ints | None, weights: Floats
) -> Flags:
    wider = Span(np.column_stack([matrix, nuisance]), block)
    before, after = Span(matrix, block).influence(weights), wider.influence(weights)
    if before is None or after is None or (df := len(matrix) - wider.rank) < 1:
        return np.zeros(levels.shape[1], bool)  # it is the condition itself, which the table of ties shows
    effect, shift = before[:, 0] @ levels, (before - after)[:, 0]
    lost = shift @ levels * np.sign(effect)
    noise = np.sqrt(shift @ shift * (wider.residuals(levels) ** 2).sum(axis=0) / df)
    return np.asarray((lost > stdtrit(df, _BEYOND_NOISE) * noise) & (lost > (1 - _REMAINS) * np.abs(effect)))
