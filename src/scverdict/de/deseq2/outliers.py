"""Counts with a large Cook's distance, judged against a variance that outliers cannot inflate."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.sparse import csc_array, hstack

from scverdict.arrays import Flags, Floats, Ints
from scverdict.de.deseq2.gene_models import GeneModels, fitted_means
from scverdict.de.deseq2.moments import REPLICATES_TO_JUDGE, dense_counts
from scverdict.stats.nb.strata import Strata, gene_ranges

_REPLICATES_TO_REPLACE = 7
_LEAST_DISPERSION = 0.04


@dataclass(frozen=True)
class Outliers:
    untestable: Flags  #: genes with an outlier among too few replicates to replace it
    replaced: Ints  #: genes to refit
    counts: csc_array  #: theirs, after replacement and with the pseudocount


def _trimmed_mean(values: Floats, share: float) -> Floats:
    cut = int(values.shape[1] * share)
    return np.sort(values, axis=1)[:, cut : values.shape[1] - cut].mean(axis=1)


def _robust_dispersion(normalised: Floats, strata: Strata) -> Floats:
    """From the largest trimmed variance of any stratum; `normalised` is genes × observations."""
    variance = np.zeros(len(normalised))
    members = np.split(np.argsort(strata.stratum), np.cumsum(strata.sizes)[:-1])
    for stratum in np.flatnonzero(strata.sizes >= REPLICATES_TO_JUDGE):
        values, size = normalised.take(members[stratum], axis=1), strata.sizes[stratum]
        share, unbias = (1 / 3, 2.04) if size <= 3 else (1 / 4, 1.86) if size <= 23 else (1 / 8, 1.51)
        squares = np.square(values - _trimmed_mean(values, share)[:, None])
        variance = np.maximum(variance, unbias * _trimmed_mean(squares, share))
    mean = normalised.mean(axis=1)
    return np.maximum((variance - mean) / mean**2, _LEAST_DISPERSION)


def _distance(count: Floats, mean: Floats, dispersion: Floats | float, hat: Floats) -> Floats:
    """Cook's distance times the number of terms."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (count - mean) ** 2 * hat / (mean * (1 + dispersion * mean) * (1 - hat) ** 2)


def _suspects(model: GeneModels, cutoff: float) -> Ints:
    """The genes that an upper bound does not clear.

    For a given normalised count, the distance grows with the size factor. So no observation of a stratum
    exceeds its most extreme normalised count placed in its largest cell.
    """
    regression, fit, strata = model.regression, model.fit, model.regression.strata
    judging = np.flatnonzero(strata.sizes >= REPLICATES_TO_JUDGE)
    largest = strata.highest(np.exp(regression.offset))[judging]
    suspect = np.empty(regression.n_genes, bool)
    for genes in gene_ranges(regression.n_genes, strata.columns.size):
        mean = fitted_means(strata, fit.coefficients[:, genes], judging, largest)
        # A zero lies as far below the mean as twice the mean lies above it.
        extreme = np.maximum(largest * model.moments.maxima[:, genes].T, 2 * mean)
        hat = np.minimum(model.hat(genes, judging, largest), 1)
        suspect[genes] = (_distance(extreme, mean, _LEAST_DISPERSION, hat) > cutoff).any(axis=1)
    return np.flatnonzero(suspect & (np.diff(regression.counts.indptr) > 0))


def find_outliers(model: GeneModels) -> Outliers:
    regression, fit = model.regression, model.fit
    strata, size = regression.strata, np.exp(regression.offset)
    replicates = strata.sizes[strata.stratum]
    untestable = np.zeros(regression.n_genes, bool)
    replaced, new_counts = [np.empty(0, int)], [csc_array((len(size), 0))]
    if replicates.max() < REPLICATES_TO_JUDGE:
        return Outliers(untestable, replaced[0], new_counts[0])
    cutoff = strata.n_terms * special.fdtri(strata.n_terms, strata.residual_df, 0.99)
    suspects = _suspects(model, cutoff)
    for part in gene_ranges(len(suspects), max(len(size), strata.columns.size)):
        genes = suspects[part]
        counts = dense_counts(regression, genes)
        mean = fitted_means(strata, fit.coefficients[:, genes], strata.stratum, size)
        hat = model.hat(genes, strata.stratum, size)
        if regression.weights is not None:
            hat *= regression.weights[:, genes].T
        distance = _distance(counts, mean, _robust_dispersion(counts / size, strata)[:, None], hat)
        outlying = distance > cutoff

        flagged = outlying[
            :, (replicates >= REPLICATES_TO_JUDGE) & (replicates < _REPLICATES_TO_REPLACE)
        ].any(axis=1)
        if len(strata.block) == 2 and flagged.any():
            # In a plain comparison of two groups, a count that three others exceed is let through.
            worst = np.take_along_axis(counts, np.nan_to_num(distance).argmax(axis=1)[:, None], axis=1)
            flagged &= (counts > worst).sum(axis=1) < 3
        untestable[genes] = flagged

        outlying &= replicates >= _REPLICATES_TO_REPLACE
        changed = outlying.any(axis=1)
        typical = np.floor(_trimmed_mean(counts[changed] / size, 0.2)[:, None] * size)
        replaced.append(genes[changed])
        new_counts.append(csc_array(np.where(outlying[changed], typical, counts[changed]).T))
    return Outliers(untestable, np.concatenate(replaced), hstack(new_counts, format="csc"))
