"""SCTransform's corrected counts (Hafemeister and Satija 2019): the first version, with a batch variable."""

import numpy as np
from scipy.sparse import csc_array, hstack

from scverdict.arrays import Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.observations import Observations
from scverdict.correct.batch_moments import batch_means
from scverdict.correct.depth_regression import regress_on_depth
from scverdict.correct.smoothing import kernel_smooth, outlying, sheather_jones
from scverdict.errors import Skip

_BANDWIDTH_FACTOR = 3
_LEAST_LEVELS = 10
_GENE_BLOCK = 32


def sctransform(observations: Observations) -> csc_array:
    """ln(1 + the count that has the same Pearson residual at the median depth).

    Each cell keeps its own batch's line, so this evens out depth and leaves most of a batch effect.
    """
    counts, batch = observations.counts, observations.batch
    depth = np.log(observations.library_size)
    seen = np.diff(counts.indptr) > 0
    lines, dispersion = np.zeros((batch.max() + 1, 2, len(seen))), np.zeros(len(seen))
    lines[:, :, seen], dispersion[seen] = regularised_model(counts[:, seen], batch, depth)
    typical = np.exp(lines[:, 0] + lines[:, 1] * np.median(depth)).T
    typical_variance = typical * (1 + dispersion[:, None] * typical)
    blocks = {}

    def transform(genes: slice) -> None:
        intercept, slope = (lines[:, term, genes].T[:, batch] for term in range(2))
        mean = np.exp(intercept + slope * depth)
        ratio = typical_variance[genes][:, batch] / (mean * (1 + dispersion[genes, None] * mean))
        residual = counts[:, genes].toarray(order="F").T - mean
        corrected = np.rint(typical[genes][:, batch] + residual * np.sqrt(ratio))
        blocks[genes.start] = csc_array(np.maximum(corrected, 0).T).log1p()

    in_blocks(transform, len(seen), _GENE_BLOCK)
    return hstack([blocks[start] for start in sorted(blocks)], format="csc")


def regularised_model(counts: csc_array, batch: Ints, depth: Floats) -> tuple[Floats, Floats]:
    """The lines and dispersions of `regress_on_depth`, each smoothed over genes of like geometric mean."""
    log_means = batch_means(counts.log1p(), batch)
    typical = np.expm1(np.bincount(batch) @ log_means / len(batch))
    level = np.log10(typical).round(10)
    _check_levels(level)
    lines, dispersion = regress_on_depth(counts, batch, depth)
    overdispersion = np.log10(1 + typical * dispersion)[None]
    usual = ~outlying(level, np.vstack([overdispersion, *lines]))
    _check_levels(level[usual])
    bandwidth = _BANDWIDTH_FACTOR * sheather_jones(level[usual])
    points = np.clip(level, level[usual].min(), level[usual].max())
    (smooth,) = kernel_smooth(level[usual], overdispersion[:, usual], points, bandwidth)
    for line, log_mean in zip(lines, log_means, strict=True):
        # A gene that the batch lacks stands with its rarest usual gene.
        rarest = log_mean[usual & (log_mean > 0)].min(initial=log_mean.max())
        own_level = np.log10(np.expm1(np.maximum(log_mean, rarest)))
        line[:] = kernel_smooth(own_level[usual], line[:, usual], own_level, bandwidth)
    return lines, (10**smooth - 1) / typical


def _check_levels(level: Floats) -> None:
    if len(np.unique(level)) < _LEAST_LEVELS:
        raise Skip(f"SCTransform needs at least {_LEAST_LEVELS} genes of different expression to learn from.")
