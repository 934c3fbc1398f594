"""What the questions start from: Mixed's answer to one hypothesis in one cell type."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.design import Hypothesis
from scverdict.core.summary import Summary
from scverdict.de.estimates import Estimates
from scverdict.mixed import Effect, Fit

LN2 = float(np.log(2))


def pooled_means(fit: Fit, summary: Summary) -> tuple[Floats, Floats]:
    """Samples × the fit's genes: the sums, and their means if each gene had one rate in all samples."""
    sums, size = summary.sums[:, np.searchsorted(summary.gene_rows, fit.gene_rows)], np.exp(fit.offset)
    return sums, np.outer(size / size.sum(), sums.sum(axis=0))


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    hypothesis: Hypothesis
    effect: Effect
    estimates: Estimates

    @cached_property
    def abundance(self) -> Floats:
        """Per gene, its median log level."""
        return np.median(self.fit.levels, axis=0)

    @cached_property
    def value(self) -> Floats:
        """Genes × the hypothesis's rows, in natural logs, measured from the unchanged genes."""
        if not self.hypothesis.is_joint:
            return self.estimates.effect[:, None] * LN2
        variance = self.effect.covariance[0, 0]
        return self.effect.estimate.T - np.median(
            self.effect.estimate[:, variance <= np.median(variance)], axis=1
        )

    @cached_property
    def covariance(self) -> Floats:
        """Genes × rows × rows."""
        covariance = np.moveaxis(self.effect.covariance, -1, 0)
        if self.estimates.standard_error is None:
            return covariance
        return np.fmax(covariance, np.square(self.estimates.standard_error * LN2)[:, None, None])

    @property
    def df(self) -> Floats:
        return self.effect.df
