"""The model of one cell type's samples, and the questions that are put to it."""

from dataclasses import dataclass

import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints


@dataclass(frozen=True)
class RandomTerm:
    """Independent effects of one variance, which add variance × matrix matrixᵀ to the samples' covariance."""

    #: As the formula writes it, such as "1 | donor" or "time | donor".
    name: str
    #: Samples × effects: indicators, a sample's shares of several batches, or a slope's standardised values.
    matrix: csr_array


@dataclass(frozen=True)
class Design:
    """A sample is one library's cells of one type. Each also has a variance of its own, which is no term."""

    formula: str
    #: Labels for people: sample, donor, cells, and the formula's columns. Methods use the fields below.
    samples: pd.DataFrame
    #: Samples × coefficients, of full rank and spanning the intercept.
    matrix: Floats
    coefficients: tuple[str, ...]
    #: Codes from 0, none unused.
    donor: Ints
    #: Codes from 0 for the compared conditions, which may differ in their variance; all 0 for a number.
    group: Ints
    #: Terms whose every effect belongs to one donor. Empty where each donor gives one sample.
    within_donors: tuple[RandomTerm, ...] = ()
    #: Terms that donors share, such as a batch or pool.
    across_donors: tuple[RandomTerm, ...] = ()
    cells_are_replicates: bool = False


@dataclass(frozen=True)
class Hypothesis:
    """That `weights @ coefficients` is zero."""

    name: str
    #: What a positive effect means, or what a joint test asks.
    meaning: str
    #: Independent rows × the design's coefficients. One row gives an effect, and several a joint test.
    weights: Floats

    @property
    def is_joint(self) -> bool:
        return len(self.weights) > 1
