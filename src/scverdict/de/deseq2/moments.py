"""Summaries of the normalised counts, (count + pseudocount) / size factor."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import in_parallel, kernel
from scverdict.stats.nb.elementary import log
from scverdict.stats.nb.regression import Regression
from scverdict.stats.nb.strata import gene_ranges

#: Strata with fewer observations cannot tell an outlier from the rest.
REPLICATES_TO_JUDGE = 3

_SUM, _SQUARES, _LOGS, _MAXIMUM = range(4)


@kernel(fastmath={"contract"})
def _add_stored(
    start: int,
    stop: int,
    indptr: Ints,
    rows: Ints,
    counts: Floats,
    stratum: Ints,
    scale: Floats,
    pseudocount: int,
    out: Floats,
) -> None:
    """Correct summaries that took every count to be zero."""
    for gene in range(start, stop):
        for k in range(indptr[gene], indptr[gene + 1]):
            row = np.uint64(rows[k])
            own = np.uint64(stratum[row])
            zero, value = pseudocount * scale[row], (counts[k] + pseudocount) * scale[row]
            out[gene, own, _SUM] += value - zero
            out[gene, own, _SQUARES] += value * value - zero * zero
            out[gene, own, _LOGS] += log((value + 0.1) / (zero + 0.1))
            out[gene, own, _MAXIMUM] = max(out[gene, own, _MAXIMUM], value)


def dense_counts(regression: Regression, genes: slice | Ints) -> Floats:
    """Genes × observations, with the pseudocount."""
    return regression.counts[:, genes].T.toarray() + regression.pseudocount


@dataclass(frozen=True)
class Moments:
    mean: Floats  #: DESeq2's base mean
    #: The smaller of two moment estimates: from the variance about the mean, and about a linear model.
    dispersion: Floats
    #: Terms × genes: the linear regressions of ln(0.1 + normalised count), and of the log of stratum means.
    of_logs: Floats
    of_means: Floats
    #: The strata that can judge outliers × genes.
    maxima: Floats


def _summaries(regression: Regression, genes: slice, if_all_zero: Floats) -> tuple[Floats, ...]:
    counts, strata = regression.counts, regression.strata
    out = np.tile(if_all_zero, (genes.stop - genes.start, 1, 1))
    stored = (counts.indptr[genes.start :], counts.indices, counts.data)
    scale = np.exp(-regression.offset)
    in_parallel(_add_stored, len(out), *stored, strata.stratum, scale, regression.pseudocount, out)
    sums, squares, logs, maxima = out.T.copy()
    sizes = strata.sizes[:, None]
    fitted = np.maximum(strata.predict(strata.least_squares(sums / sizes)), 1)
    return (
        sums.sum(axis=0),
        squares.sum(axis=0),
        ((squares / fitted - 2 * sums - sizes) / fitted + sizes).sum(axis=0) / strata.residual_df,
        strata.least_squares(logs / sizes),
        strata.least_squares(np.log(np.maximum(sums / sizes, 1e-20))),
        maxima[strata.sizes >= REPLICATES_TO_JUDGE],
    )


def moments_of(regression: Regression) -> Moments:
    strata, n_observations = regression.strata, len(regression.offset)
    scale = np.exp(-regression.offset)
    zeros = regression.pseudocount * scale
    added_up = (np.bincount(strata.stratum, terms) for terms in (zeros, zeros**2, np.log(zeros + 0.1)))
    if_all_zero = np.column_stack([*added_up, strata.highest(zeros)])
    parts = [
        _summaries(regression, genes, if_all_zero)
        for genes in gene_ranges(regression.n_genes, if_all_zero.size)
    ]
    total, total_square, about_model, *per_term = (np.hstack(part) for part in zip(*parts, strict=True))
    if regression.weights is not None:
        for genes in gene_ranges(regression.n_genes, n_observations):
            weighted = dense_counts(regression, genes) * scale * regression.weights[:, genes].T
            total[genes], total_square[genes] = weighted.sum(axis=1), np.square(weighted).sum(axis=1)
    mean = total / n_observations
    variance = (total_square - total * mean) / (n_observations - 1)
    with np.errstate(invalid="ignore"):
        return Moments(mean, np.fmin((variance - scale.mean() * mean) / mean**2, about_model), *per_term)
