"""The distinct rows of a model matrix."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.model import Model

_ELEMENTS_AT_ONCE = 1 << 19


def gene_ranges(n_genes: int, per_gene: int) -> Iterator[slice]:
    """Ranges of genes that are small enough to hold `per_gene` numbers for each."""
    step = max(_ELEMENTS_AT_ONCE // per_gene, 8)
    return (slice(start, min(start + step, n_genes)) for start in range(0, n_genes, step))


@dataclass(frozen=True)
class Strata:
    """Like a `Model`, but observations that differ in any term are in different strata."""

    stratum: Ints  #: per observation
    block: Ints  #: per stratum
    columns: Floats  #: strata × terms, the tested one last

    @classmethod
    def of(cls, model: Model) -> "Strata":
        keys = np.column_stack([model.stratum, model.varying]) if model.varying.size else model.stratum
        _, example, stratum = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        coarse = model.stratum[example]
        block = np.unique(model.block[coarse], return_inverse=True)[1]
        return cls(stratum, block, np.hstack([model.varying[example], model.columns[coarse]]))

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.stratum)

    @cached_property
    def n_blocks(self) -> int:
        return int(self.block.max()) + 1

    @property
    def n_terms(self) -> int:
        return self.n_blocks + self.columns.shape[1]

    @property
    def residual_df(self) -> int:
        return len(self.stratum) - self.n_terms

    def highest(self, values: Floats) -> Floats:
        """Each stratum's maximum of a value per observation."""
        highest = np.full(len(self.block), -np.inf)
        np.maximum.at(highest, self.stratum, values)
        return highest

    def without_tested(self, count: int = 1) -> "Strata":
        return replace(self, columns=self.columns[:, :-count].copy())

    def intercept_only(self) -> "Strata":
        return replace(self, block=np.zeros_like(self.block), columns=np.empty((len(self.block), 0)))

    def predict(self, coefficients: Floats) -> Floats:
        """Strata × genes: the linear predictor, without the offset."""
        return coefficients[self.block] + self.columns @ coefficients[self.n_blocks :]

    def least_squares(self, means: Floats) -> Floats:
        """Terms × genes: the linear regression of the observations, from their means in each stratum."""

        def block_means(values: Floats) -> Floats:
            totals = np.zeros((self.n_blocks, values.shape[1]))
            np.add.at(totals, self.block, self.sizes[:, None] * values)
            return totals / np.bincount(self.block, self.sizes)[:, None]

        centres = block_means(self.columns)
        root = np.sqrt(self.sizes)[:, None]
        slopes = (np.linalg.pinv(root * (self.columns - centres[self.block])) * root.T) @ means
        return np.vstack([block_means(means) - centres @ slopes, slopes])
