"""Whether a gene's effect would survive the loss of one donor, or an adjustment for depth or cell numbers."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Flags, Floats
from scverdict.core.model import build_model
from scverdict.de.mixed import MixedFit
from scverdict.de.mixed.regression import regress
from scverdict.errors import Skip
from scverdict.study.comparison import Comparison

#: An effect is lost when less than this share of it remains.
_REMAINS = 0.5
#: A donor is blamed only in a study of at least this many, so that others could have shown the effect.
_LEAST_DONORS = 3
#: An adjustment must move the effect by this many standard errors, or noise alone would flag genes.
_BEYOND_NOISE = 2.5


@dataclass(frozen=True)
class Fragility:
    """Per tested gene."""

    #: The donor without whom the effect is lost, or "".
    donor: np.ndarray
    follows_depth: Flags
    follows_cells: Flags


def check_fragility(comparison: Comparison, fit: MixedFit) -> Fragility | None:
    design = comparison.design
    if design.kind == "cells":
        return None
    cells = np.bincount(comparison.sample)
    return Fragility(
        donor=_decisive_donor(fit),
        follows_depth=_explained_by(np.log(comparison.sums.sum(axis=1) / cells), fit),
        follows_cells=_explained_by(np.log(cells), fit),
    )


def _decisive_donor(fit: MixedFit) -> np.ndarray:
    names = fit.design.samples["donor"].groupby(fit.design.donor).first().to_numpy()
    if len(names) < _LEAST_DONORS:
        return np.full(len(fit.effect), "", object)
    remains = np.nan_to_num(fit.without_each_donor() * np.sign(fit.effect), nan=np.inf)
    return np.where(remains.min(axis=0) < _REMAINS * np.abs(fit.effect), names[remains.argmin(axis=0)], "")


def _explained_by(nuisance: Floats, fit: MixedFit) -> Flags:
    design, variance = fit.design, fit.sampling_variance + fit.between_variance
    try:
        model = build_model(
            design.tested, design.block, np.column_stack([design.structure, design.adjusters, nuisance])
        )
    except Skip:  # it is the condition itself, which the table of ties shows
        return np.zeros(len(fit.effect), bool)
    plain, adjusted = (regress(one, fit.sample_effect, variance) for one in (design.model(), model))
    moved = (adjusted.effect - plain.effect) ** 2 > _BEYOND_NOISE**2 * (adjusted.variance - plain.variance)
    return moved & (adjusted.effect * np.sign(plain.effect) < _REMAINS * np.abs(plain.effect))
