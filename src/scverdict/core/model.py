"""A model matrix, in the form that lets solvers eliminate its one-hot block."""

from dataclasses import dataclass, replace

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.span import Span
from scverdict.errors import Skip


@dataclass(frozen=True)
class Model:
    """Row i of the full-rank model matrix is

        [one_hot(block[stratum[i]]), varying[i], columns[stratum[i]]]

    The one-hot block holds the intercept: with no batches it is one column of ones. Block 0 is the
    baseline for a method whose priors need one. The last of `columns` is the tested term.
    """

    stratum: Ints  #: per observation
    block: Ints  #: per stratum
    columns: Floats  #: strata × terms
    varying: Floats  #: observations × terms that differ between the cells of a stratum; usually none

    @property
    def n_blocks(self) -> int:
        return int(self.block.max()) + 1

    @property
    def n_terms(self) -> int:
        return self.n_blocks + self.varying.shape[1] + self.columns.shape[1]

    @property
    def residual_df(self) -> int:
        return len(self.stratum) - self.n_terms

    def matrix(self) -> Floats:
        """The dense matrix as R codes it: intercept, the other blocks, `varying`, `columns`."""
        blocks = np.eye(self.n_blocks)[self.block[self.stratum]]
        blocks[:, 0] = 1
        return np.hstack([blocks, self.varying, self.columns[self.stratum]])

    def with_varying(self, values: Floats) -> "Model":
        """Add one per-observation term, unless the model already spans it."""
        terms = np.column_stack([self.columns[self.stratum], self.varying, values])
        if Span(terms, self.block[self.stratum]).adds[-1]:
            return replace(self, varying=np.column_stack([self.varying, values]))
        return self


def build_model(
    tested: Floats, block: Ints | None = None, adjusters: Floats | None = None, rows: Ints | None = None
) -> Model:
    """The model for `tested`, without redundant `adjusters`; observation i takes row `rows[i]` of each."""
    terms = np.column_stack([tested] if adjusters is None else [adjusters, tested]).astype(float)
    codes = np.zeros(len(terms), int) if block is None else np.unique(block, return_inverse=True)[1]
    keep = Span(terms, codes).adds
    if not keep[-1]:
        raise Skip("the condition cannot be separated from the other terms of the design")
    strata, stratum = np.unique(np.column_stack([codes, terms[:, keep]]), axis=0, return_inverse=True)
    if rows is not None:
        stratum = stratum[rows]
    return Model(
        stratum=stratum.astype(np.int32),
        block=strata[:, 0].astype(np.int32),
        columns=np.ascontiguousarray(strata[:, 1:]),
        varying=np.empty((len(stratum), 0)),
    )
