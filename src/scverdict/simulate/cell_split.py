"""Nguyen 2023's model-free simulation and null splits: the cells of each batch are dealt to two groups."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from scverdict.errors import Skip
from scverdict.simulate.labelled import detected_in_every_batch, labelled_study
from scverdict.simulate.limits import number, share
from scverdict.simulate.source import Source


@dataclass(frozen=True)
class CellSplitSettings:
    #: The tenths of each batch that become controls.
    control_tenths: int = number(3, 1, 9)
    #: Half of these genes are thinned in the controls and half in the cases; 0 gives a null.
    de_share: float = share(0.2)
    #: Each count of such a gene is kept with its own chance, drawn from this beta distribution.
    keep_beta: tuple[float, float] = number((2.0, 2.0), 0.01)
    #: Genes with this share of zeros in any batch are left out; 1 keeps them all.
    max_zero_rate: float = share(0.95)


def simulate(settings: CellSplitSettings, seed: int, source: Source) -> AnnData:
    """Only the reference level's cells take part. Without batches, donors serve as batches."""
    rng = np.random.default_rng(seed)
    batch = source.donor if source.batch is None else source.batch
    size = np.bincount(batch, source.condition == 0)
    cells = np.flatnonzero((source.condition == 0) & (size[batch] >= 10))
    if not len(cells):
        raise Skip("no batch has the 10 cells that a split into tenths needs")
    batch = np.unique(batch[cells], return_inverse=True)[1]
    counts = source.counts[cells]
    genes = np.flatnonzero(detected_in_every_batch(counts, batch, settings.max_zero_rate))
    counts = counts[:, genes]

    is_case = np.ones(len(cells), bool)
    for code in range(batch.max() + 1):
        members = rng.permutation(np.flatnonzero(batch == code))
        is_case[members[: len(members) // 10 * settings.control_tenths]] = False

    each_way = min(int(np.ceil(round(settings.de_share * len(genes), 6) / 2)), len(genes) // 2)
    direction = rng.permutation(np.repeat([1, -1, 0], [each_way, each_way, len(genes) - 2 * each_way]))
    thinned = np.repeat(direction, np.diff(counts.indptr)) == np.where(is_case, -1, 1)[counts.indices]
    chance = rng.beta(*settings.keep_beta, thinned.sum())
    fraction, whole = np.modf(counts.data[thinned])
    counts.data[thinned] = rng.binomial(whole.astype(np.int64), chance) + fraction * chance
    counts.eliminate_zeros()
    log2fc = direction * np.log2(sum(settings.keep_beta) / settings.keep_beta[0])
    return labelled_study(counts, is_case, batch, log2fc, source.genes[genes])
