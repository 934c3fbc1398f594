"""One hypothesis as a model of fixed effects, which is what the packages and plug-ins take."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.core.design import NEITHER, REFERENCE, TARGET
from scverdict.core.model import Model, build_model

__all__ = ["NEITHER", "REFERENCE", "TARGET", "FixedDesign"]

Kind = Literal["paired", "nested", "cells"]


@dataclass(frozen=True)
class FixedDesign:
    """A sample is the cells of one donor in one condition. The largest comes first, whatever the labels.

    `kind` is "paired" where donors are compared with themselves, "nested" where each donor gives one
    sample, and "cells" where the user takes cells as replicates.
    """

    kind: Kind
    #: Labels for people: sample, donor, condition, batch, cells. Methods use the arrays below.
    samples: pd.DataFrame
    donor: Ints
    #: The fixed effects that solvers eliminate: donors if paired, else batches, else all zero.
    block: Ints
    #: Samples × further terms of an adjusted model: covariates, and batches that `block` does not hold.
    adjusters: Floats
    #: Samples × terms that every model needs: other conditions, and the main effects of an interaction.
    structure: Floats
    #: The term whose coefficient is the effect.
    tested: Floats
    #: REFERENCE, TARGET or NEITHER; None for a numeric condition or an interaction.
    side: Ints | None
    description: str = ""
    #: Whether the cells lie in several batches whose effect can be taken out, beyond any donor effect.
    has_batches: bool = False

    def model(self, adjusted: bool = True) -> Model:
        """The model of the samples."""
        if adjusted:
            return build_model(self.tested, self.block, np.hstack([self.structure, self.adjusters]))
        return build_model(self.tested, adjusters=self.structure)

    def relabelled(self, source: Ints) -> "FixedDesign":
        """The design in which sample i has the condition of sample `source[i]`."""
        labels = self.samples.filter(["condition", "interaction"])
        return replace(
            self,
            samples=self.samples.assign(**{name: labels[name].to_numpy()[source] for name in labels}),
            structure=self.structure[source],
            tested=self.tested[source],
            side=None if self.side is None else self.side[source],
        )
