"""The model of one cell type's samples, and the questions that are put to it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Flags, Floats, Ints

REFERENCE, TARGET, NEITHER = 0, 1, -1


@dataclass(frozen=True)
class RandomTerm:
    """Independent effects of one variance, which add variance × matrix matrixᵀ to the samples' covariance."""

    #: As the formula writes it, such as "1 | donor" or "time | donor".
    name: str
    #: Samples × effects: indicators, a sample's shares of several batches, or a slope's standardised values.
    matrix: csr_array
    is_slope: bool = False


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
    #: Each coefficient's term of the formula.
    terms: tuple[str, ...] = ()
    #: The terms of nuisance numbers, which may be averaged where samples are summed.
    averaged: frozenset[str] = frozenset()

    def columns_of(self, terms: Collection[str]) -> Flags:
        return np.array([term in terms for term in self.terms])


@dataclass(frozen=True)
class Hypothesis:
    """That `weights @ coefficients` is zero."""

    name: str
    #: What a positive effect means, or what a joint test asks.
    meaning: str
    #: Independent rows × the design's coefficients. One row gives an effect, and several a joint test.
    weights: Floats
    #: The terms that it is about, and those that interact with them. The others are covariates.
    terms: frozenset[str] = frozenset()
    #: For each code of `Design.group`: whether it is compared; None if all are.
    compared: Flags | None = None
    #: For each code of `Design.group`: REFERENCE, TARGET or NEITHER. None unless levels of one factor are
    #: set against each other.
    side: Ints | None = None
    #: It is the plain difference of two levels, of a factor that interacts with nothing.
    two_groups: bool = False

    @property
    def is_joint(self) -> bool:
        return len(self.weights) > 1

    def compared_in(self, design: Design) -> Flags:
        """Per sample."""
        return np.ones(len(design.group), bool) if self.compared is None else self.compared[design.group]
