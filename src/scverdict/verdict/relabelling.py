"""Other ways in which the same samples could have been labelled."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from scverdict.arrays import Ints
from scverdict.core.fixed_design import NEITHER, FixedDesign
from scverdict.errors import Skip
from scverdict.study.design.labels import mean_by

_TRIES_PER_RELABELLING = 20


def relabellings(design: FixedDesign, most: int, rng: np.random.Generator) -> list[FixedDesign]:
    """Up to `most` distinct relabellings. A mirror image is no new one, nor are the real labels."""
    shuffle = _between_donors(design) or _reversing_trends(design) or _within_blocks(design)
    seen, found = {_pattern(design)}, []
    for _ in range(most * _TRIES_PER_RELABELLING):
        other = design.relabelled(shuffle(rng))
        if (pattern := _pattern(other)) in seen:
            continue
        seen.add(pattern)
        with suppress(Skip):
            if other.model().residual_df > 0:
                found.append(other)
        if len(found) == most:
            break
    return found


def _pattern(design: FixedDesign) -> frozenset[bytes]:
    """What the test would compare, which is the same for a mirror image."""
    terms = np.column_stack([design.structure, design.tested / np.ptp(design.tested)])
    terms -= mean_by(design.block, terms, np.ones(len(terms), int))[design.block]
    rest = terms[:, -1] - terms[:, :-1] @ np.linalg.lstsq(terms[:, :-1], terms[:, -1], rcond=1e-9)[0]
    return frozenset((np.round(side, 7) + 0.0).tobytes() for side in (rest, -rest))


def shuffled_within(group: Ints, rng: np.random.Generator) -> Ints:
    """A permutation that keeps each item in its group."""
    source = np.empty(len(group), int)
    source[np.argsort(group, kind="stable")] = np.lexsort((rng.random(len(group)), group))
    return source


def _within_blocks(design: FixedDesign) -> Callable[[np.random.Generator], Ints]:
    """Swap within donors if paired, else within batches. Samples of other conditions keep their labels."""
    keys = pd.DataFrame({"block": design.block})
    if design.side is not None:
        keys["other"] = np.where(design.side == NEITHER, np.arange(len(keys)), -1)
    elif "interaction" in design.samples:
        keys["condition"] = design.samples["condition"]
    group = keys.groupby(list(keys)).ngroup().to_numpy()
    return lambda rng: shuffled_within(group, rng)


def _reversing_trends(design: FixedDesign) -> Callable[[np.random.Generator], Ints] | None:
    """For a number that varies within donors, reverse it in some of them.

    Shuffling it would turn each donor's own trend into noise, and hide that donors' trends differ.
    """
    if design.kind != "paired" or design.side is not None or "interaction" in design.samples:
        return None
    rising, falling = (np.lexsort((sign * design.tested, design.donor)) for sign in (1, -1))

    def shuffle(rng: np.random.Generator) -> Ints:
        source = np.empty(len(rising), int)
        source[rising] = np.where(rng.random(len(rising))[design.donor[rising]] < 0.5, rising, falling)
        return source

    return shuffle


def _between_donors(design: FixedDesign) -> Callable[[np.random.Generator], Ints] | None:
    """For an interaction of a factor within donors with one between them, trade the latter among donors.

    Swapping within donors would turn the main effect of the other factor into noise.
    """
    if "interaction" not in design.samples or design.kind != "paired":
        return None
    levels = design.samples.groupby(design.donor)[["condition", "interaction"]].nunique().max()
    if levels.min() > 1:
        return None
    within = design.samples[levels.idxmax()]
    rows = [samples.sort_values().index.to_numpy() for _, samples in within.groupby(design.donor)]
    alike = pd.factorize(pd.Series([tuple(within[own]) for own in rows]))[0]

    def shuffle(rng: np.random.Generator) -> Ints:
        source = np.empty(len(within), int)
        source[np.concatenate(rows)] = np.concatenate([rows[donor] for donor in shuffled_within(alike, rng)])
        return source

    return shuffle
