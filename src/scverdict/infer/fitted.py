"""What the questions start from: Mixed's answer to one hypothesis in one cell type."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Hypothesis
from scverdict.core.summary import Summary
from scverdict.mixed import Effect, Fit, centred

LN2 = float(np.log(2))


def pooled_means(fit: Fit, summary: Summary) -> tuple[Floats, Floats]:
    """Samples × the fit's genes: the sums, and their means if each gene had one rate in all samples."""
    sums, size = summary.sums[:, np.searchsorted(summary.gene_rows, fit.gene_rows)], np.exp(fit.offset)
    return sums, np.outer(size / size.sum(), sums.sum(axis=0))


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    hypothesis: Hypothesis
    #: Measured from the unchanged genes, as `mixed.centred` gives it.
    effect: Effect
    #: The variance of that zero, and whether the user named the genes that give it.
    zero_variance: float
    zero_is_given: bool

    @cached_property
    def abundance(self) -> Floats:
        """Per gene, its median log level."""
        return np.median(self.fit.levels, axis=0)

    @property
    def log2fc(self) -> Floats:
        """NaN for a joint test."""
        return self.effect.estimate[0] / (np.nan if self.hypothesis.is_joint else LN2)

    @property
    def value(self) -> Floats:
        """Genes × the hypothesis's rows."""
        return self.effect.estimate.T

    @property
    def covariance(self) -> Floats:
        """Genes × rows × rows."""
        return np.moveaxis(self.effect.covariance, -1, 0)


def from_their_zeros(
    parts: Sequence[tuple[Fit, Hypothesis, Effect]], reference: Ints | None = None
) -> list[Fitted | None]:
    """One hypothesis in each cell type; None where it has no zero."""
    effects = centred([effect for *_, effect in parts], reference)
    return [
        None
        if new is None
        else Fitted(fit, asked, new, new.covariance[0, 0, 0] - old.covariance[0, 0, 0], reference is not None)
        for (fit, asked, old), new in zip(parts, effects, strict=True)
    ]
