"""Whether a contrast has enough replicates, and whether to pair on donors."""

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.core.model import estimable
from scverdict.study.columns import codes_of, combined_codes
from scverdict.study.contrasts import Contrast

_LEAST_DONORS = 2
_LEAST_CELLS = 3
#: At about this many cells, a sample's noise is half from sampling cells and half its own.
_AMPLE_CELLS = 50
#: What pairing is assumed to gain in precision, by cancelling the differences between donors.
_PAIRING_GAIN = 2


def shortfall(samples: pd.DataFrame, contrast: Contrast, cells_are_replicates: bool) -> str | None:
    """What is lacking, if any group is too small."""
    groups = contrast.groups(samples)
    if not contrast.levels and not contrast.within and samples["condition"].nunique() == 2:
        groups = {
            f"{value:g}": (samples["condition"] == value).to_numpy()
            for value in samples["condition"].unique()
        }
    if cells_are_replicates:
        noun, least = "cells", _LEAST_CELLS
        counts = {name: samples["cells"].to_numpy()[members].sum() for name, members in groups.items()}
    else:
        noun, least = "samples" if contrast.levels else "donors", _LEAST_DONORS
        counts = {name: len(set(samples["donor"].to_numpy()[members])) for name, members in groups.items()}
    if min(counts.values()) >= least:
        return None
    found = ", ".join(f"{count} in {name or 'all'}" for name, count in counts.items())
    return f"needs {least} or more {noun} per group, and has {found}"


def group_codes(samples: pd.DataFrame) -> Ints:
    return combined_codes(samples, [key for key in ("condition", "interaction") if key in samples])


def pairing_is_better(samples: pd.DataFrame, contrast: Contrast) -> bool:
    """Whether donors seen more than once answer the contrast more precisely than one sample per donor."""
    donor = codes_of(samples["donor"], by_name=False)
    structure, tested = contrast.terms(samples)
    if not estimable(donor, structure, tested, len(donor)):
        return False
    involved = contrast.involved(samples)
    samples, donor, tested = samples[involved], donor[involved], tested[involved]
    per_donor = np.bincount(donor)
    if (per_donor > 1).sum() < _LEAST_DONORS:
        return False
    if not (per_donor == 1).any():
        return True
    precision, kept = _precision(samples), one_per_donor(samples)
    nested = _information(tested[kept], np.zeros(len(kept), int), precision[kept])
    return _PAIRING_GAIN * _information(tested, donor, precision) >= nested


def one_per_donor(samples: pd.DataFrame) -> Ints:
    """Each donor keeps the sample that does most for the precision of its group's mean."""
    group, precision = group_codes(samples), _precision(samples)
    keep = ~samples["donor"].duplicated(keep=False).to_numpy()
    held = np.bincount(group, precision * keep) + 1e-9
    for rows in samples.groupby("donor", sort=False).indices.values():
        if len(rows) > 1:
            best = rows[np.argmax(1 / held[group[rows]] - 1 / (held[group[rows]] + precision[rows]))]
            keep[best] = True
            held[group[best]] += precision[best]
    return np.flatnonzero(keep)


def halves_of_donors(samples: pd.DataFrame, contrast: Contrast) -> Ints | None:
    """Where slopes are compared between groups of donors, a code for each donor's low and high samples.

    Such a question has one replicate per donor, its slope, however many samples lie along it.
    """
    if contrast.levels or not contrast.within:
        return None
    by_donor = samples.groupby("donor", sort=False)
    if by_donor["interaction"].nunique().max() > 1 or by_donor.size().max() <= 2:
        return None
    high = samples["condition"] > by_donor["condition"].transform("mean")
    return np.asarray(pd.factorize(2 * by_donor.ngroup() + high)[0])


def _precision(samples: pd.DataFrame) -> Floats:
    return np.asarray(1 / (1 / samples["cells"].to_numpy() + 1 / _AMPLE_CELLS))


def _information(tested: Floats, block: Ints, precision: Floats) -> float:
    """The weighted spread of the tested term within blocks."""
    mean = np.bincount(block, precision * tested)[block] / np.bincount(block, precision)[block]
    return float(precision @ (tested - mean) ** 2)
