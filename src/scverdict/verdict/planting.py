"""The known changes of a trial, and the counts that carry them. Changes are in natural log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from scverdict.arrays import Flags, Floats
from scverdict.core.summary import Summary
from scverdict.mixed import thinned
from scverdict.simulate.thinning import keep_for
from scverdict.verdict.effects import Posterior

LN2 = float(np.log(2))
_FEW_CELL_TYPES = 3
#: The study's own changes are kept to this share of the genes, and are topped up to the lower one.
_LEAST_SHARE, _MOST_SHARE = 0.1, 0.3
#: Across the samples. A smaller change is not worth calling a true one, and a larger one would thin away
#: the gene.
_SMALLEST, _LARGEST = 0.2 * LN2, 4 * LN2


def twofold(n_genes: int, rng: np.random.Generator) -> Floats:
    """Changes of about that size, up and down."""
    return np.asarray(rng.choice([-LN2, LN2], n_genes) * rng.lognormal(0, 0.4, n_genes))


def reach(n_types: int, n_genes: int, rng: np.random.Generator) -> Flags:
    """Cell types × genes: a third of the genes in all types, a third in a few, and a third in one."""
    wide = rng.choice([n_types, min(_FEW_CELL_TYPES, -(-n_types // 2)), 1], n_genes)
    return np.asarray(rng.random((n_types, n_genes)).argsort(axis=0) < wide)


def like_real(
    posteriors: Sequence[Sequence[Posterior]], pattern: Floats, spare: Flags, rng: np.random.Generator
) -> Floats:
    """The hypothesis's rows × genes: the real effects on their own genes, so that programmes stay whole.

    Each gene takes them from the cell type, among `posteriors`, where they show best. Where too few are large
    enough to count, `spare` genes fill in. `pattern` is samples × rows.
    """
    drawn = np.array([[row.draw_visible(rng) for row in rows] for rows in posteriors])
    errors = np.array([[row.standard_error for row in rows] for rows in posteriors])
    clearest = ((drawn / errors) ** 2).sum(axis=1).argmax(axis=0)
    effects = drawn[clearest, :, np.arange(len(clearest))].T
    size = np.ptp(pattern @ effects, axis=0)
    changed = size >= max(_SMALLEST, np.quantile(size, 1 - _MOST_SHARE))
    effects *= changed * np.minimum(_LARGEST / np.maximum(size, _SMALLEST), 1)
    lacking = max(int(np.ceil(_LEAST_SHARE * len(size))) - int(changed.sum()), 0)
    added = rng.permutation(np.flatnonzero(spare & ~changed))[:lacking]
    direction = rng.normal(size=(len(effects), len(added)))
    effects[:, added] = direction / np.ptp(pattern @ direction, axis=0) * twofold(len(added), rng)
    return np.asarray(effects)


def thinned_sums(sums: Floats, change: Floats, rng: np.random.Generator) -> Floats:
    """Samples × genes, with each gene's ratios between samples moved by exp(`change`).

    Thinning each cell and then adding up gives the same distribution.
    """
    genes = np.flatnonzero(np.ptp(change, axis=0) > 0)
    keep, (fraction, whole) = keep_for(change[:, genes] / LN2), np.modf(sums[:, genes])
    changed = sums.copy()
    changed[:, genes] = rng.binomial(whole.astype(np.int64), keep) + fraction * keep
    return changed


def with_sums(summary: Summary, sums: Floats) -> Summary:
    """Without the genes that have no count left."""
    changed = thinned(summary, sums, np.arange(sums.shape[1]))
    if summary.detected is not None:
        changed = replace(changed, detected=np.minimum(np.maximum(summary.detected, sums > 0), np.ceil(sums)))
    return changed.of_genes(np.flatnonzero(sums.any(axis=0)))
