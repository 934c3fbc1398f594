"""Nulls and spike-ins that keep a real study's differences between donors: whole samples get new labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from scverdict.arrays import Flags, Ints
from scverdict.errors import Skip
from scverdict.simulate.labelled import labelled_study
from scverdict.simulate.limits import number, share
from scverdict.simulate.source import Source
from scverdict.simulate.thinning import keep_for, thin


@dataclass(frozen=True)
class DonorSplitSettings:
    #: nested: the reference level's donors are dealt to two sides, evenly within each batch.
    #: paired: of the donors seen in the reference and the next level, half have the two swapped.
    design: Literal["nested", "paired"] = "nested"
    #: The share of genes that are changed by thinning; 0 gives a null.
    de_share: float = share(0.1)
    up_share: float = share(0.5)
    #: The median absolute log2 fold change of those genes.
    log2fc: float = number(1.0, 0.001, 20)
    #: A donor with fewer cells in a condition is left out.
    min_cells: int = number(10, 1)


def _halves(stratum: Ints, rng: np.random.Generator) -> Flags:
    order = np.lexsort((rng.random(len(stratum)), stratum))
    return (np.argsort(order) + rng.integers(2)) % 2 == 1


def simulate(settings: DonorSplitSettings, seed: int, source: Source) -> AnnData:
    rng = np.random.default_rng(seed)
    levels = [0] if settings.design == "nested" else [0, 1]
    sizes = np.array([np.bincount(source.donor, source.condition == level) for level in levels])
    donors = np.flatnonzero((sizes >= settings.min_cells).all(axis=0))
    if len(donors) < 4:
        where = "the reference level" if settings.design == "nested" else "both of two conditions"
        raise Skip(
            f"it takes 4 donors with {settings.min_cells} cells in {where}; the study has {len(donors)}"
        )
    cells = np.flatnonzero(np.isin(source.donor, donors) & np.isin(source.condition, levels))
    _, first_cell, donor = np.unique(source.donor[cells], return_index=True, return_inverse=True)
    batch = np.zeros(len(cells), int) if source.batch is None else source.batch[cells]
    if all(len(np.unique(donor[batch == code])) == 1 for code in np.unique(batch)):
        batch = np.zeros(len(cells), int)  # each batch is one donor, and can't also be a fixed effect
    batch = np.unique(batch, return_inverse=True)[1]
    is_case = _halves(batch[first_cell], rng)[donor] ^ (source.condition[cells] == 1)

    n_genes = len(source.genes)
    n_changed = round(settings.de_share * n_genes)
    n_up = round(settings.up_share * n_changed)
    direction = rng.permutation(np.repeat([1, -1, 0], [n_up, n_changed - n_up, n_genes - n_changed]))
    log2fc = direction * settings.log2fc * rng.lognormal(0, 0.4, n_genes)
    counts = thin(source.counts[cells], is_case, keep_for(np.array([np.zeros(n_genes), log2fc])), rng)
    study = labelled_study(counts, is_case, batch, log2fc, source.genes)
    study.obs["donor"] = pd.Categorical.from_codes(donor, [f"Donor{k + 1}" for k in range(len(donors))])
    return study
