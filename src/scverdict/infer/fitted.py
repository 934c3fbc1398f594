"""What the questions start from: Mixed's answer to one hypothesis in one cell type."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.design import Hypothesis
from scverdict.de.estimates import Estimates
from scverdict.mixed import Effect, Fit

LN2 = float(np.log(2))


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    hypothesis: Hypothesis
    effect: Effect
    estimates: Estimates

    @cached_property
    def abundance(self) -> Floats:
        """Per gene, its mean log level."""
        return self.fit.levels.mean(axis=0)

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
