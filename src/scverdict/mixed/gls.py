"""Generalised least squares for many genes, at given variances.

A gene's covariance is V = diag(sampling) + Σ τₖ Zₖ Zₖᵀ. The terms within donors make it block-diagonal, with
inverse W, and those across donors are penalised columns beside the design's. So the cost is linear in the
donors. With U = W X over all those columns and C = (Xᵀ U + penalty)⁻¹, REML's projection is P = W - U C Uᵀ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array

from scverdict.arrays import Floats, Ints
from scverdict.core.blocks import in_blocks
from scverdict.core.design import Design, RandomTerm
from scverdict.mixed.blocks import Blocks, inverse, product

SAMPLE = "sample"
#: Genes are solved in runs of about this many numbers, which stay in the cache.
_NUMBERS_AT_ONCE = 1 << 17
_NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class LinearMixedModel:
    fixed: Floats
    donor: Ints
    #: The first is each sample's own variance. The first `n_within` stay within donors.
    terms: tuple[RandomTerm, ...]
    n_within: int

    @classmethod
    def of(cls, design: Design) -> "LinearMixedModel":
        """Terms go from fine to coarse, as the strata of an analysis of variance do."""
        own = RandomTerm(SAMPLE, csr_array(eye_array(len(design.donor))))
        within, across = (
            sorted(terms, key=lambda term: (-term.matrix.shape[1], term.matrix.min() >= 0))
            for terms in (design.within_donors, design.across_donors)
        )
        return cls(design.matrix, design.donor, (own, *within, *across), 1 + len(within))

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks.of(self.donor if self.n_within > 1 else np.arange(len(self.donor)))

    @cached_property
    def kernels(self) -> Floats:
        """Rows × places × terms within donors: Z Zᵀ."""
        return np.stack([self.blocks.outer(term.matrix) for term in self.terms[: self.n_within]], axis=-1)

    @cached_property
    def columns(self) -> Floats:
        return np.hstack([self.fixed, *(term.matrix.toarray() for term in self.terms[self.n_within :])])

    @cached_property
    def term_of_column(self) -> Ints:
        """-1 for the design's own."""
        widths = [term.matrix.shape[1] for term in self.terms[self.n_within :]]
        return np.repeat([-1, *range(self.n_within, len(self.terms))], [self.fixed.shape[1], *widths])

    @cached_property
    def _transposes(self) -> list[csr_array]:
        return [csr_array(term.matrix.T) for term in self.terms]

    def by_effect(self, term: int, values: Floats) -> Floats:
        """Zᵀ values, where the first axis of `values` is the samples."""
        return (self._transposes[term] @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    def spread(self, term: int, values: Floats) -> Floats:
        """Z values."""
        return (self.terms[term].matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])

    def over_genes(self, work: Callable[[slice], Sequence[NDArray]], n_genes: int) -> list[NDArray]:
        """Join, along their last axis, the arrays that `work` returns for fixed runs of genes."""
        per_gene = len(self.donor) * max(self.columns.shape[1], self.blocks.partner.shape[1])
        parts = in_blocks(work, n_genes, max(_NUMBERS_AT_ONCE // per_gene, 32))
        return [np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)]


class Solution:
    """`levels` and `sampling` are samples × genes, and `variances` is terms × genes."""

    def __init__(self, model: LinearMixedModel, levels: Floats, sampling: Floats, variances: Floats) -> None:
        self.model, self.levels = model, levels
        covariance = np.tensordot(model.kernels, variances[: model.n_within], 1)
        covariance[model.blocks.diagonal] += sampling
        self.precision = model.blocks.invert(covariance)
        self.weighted = model.blocks.times(self.precision, model.columns)
        self._unpenalised = np.tensordot(model.columns.T, self.weighted, 1)
        information, random = self._unpenalised.copy(), np.flatnonzero(model.term_of_column >= 0)
        information[random, random] += 1 / np.maximum(variances[model.term_of_column[random]], _NO_VARIANCE)
        #: Columns × columns × genes.
        self.covariance = inverse(information)

    @cached_property
    def coefficients(self) -> Floats:
        """The design's, and then the predicted effects of the terms across donors."""
        return np.einsum("pqg,qg->pg", self.covariance, np.einsum("spg,sg->pg", self.weighted, self.levels))

    @cached_property
    def fitted(self) -> Floats:
        return self.model.columns @ self.coefficients

    @cached_property
    def projected(self) -> Floats:
        """P levels."""
        return self.model.blocks.times(self.precision, (self.levels - self.fitted)[:, None])[:, 0]

    @cached_property
    def influence(self) -> Floats:
        """Samples × columns × genes: the weight of each sample in each coefficient."""
        return product(self.weighted, self.covariance)

    @property
    def leverage(self) -> Floats:
        return np.einsum("spg,sp->sg", self.influence, self.model.columns)

    def freedom(self, term: int) -> Floats:
        """Effects × genes: the diagonal of Zᵀ P Z, for a term within donors."""
        model, effects = self.model, self.model.terms[term].matrix
        rows, columns = effects.nonzero()
        partners = effects[model.blocks.partner[rows], columns[:, None]].toarray()
        own = np.einsum("ejg,ej->eg", self.precision[rows], partners * effects[rows, columns][:, None])
        total = csr_array(
            (np.ones(len(rows)), (columns, np.arange(len(rows)))), (effects.shape[1], len(rows))
        )
        taken = model.by_effect(term, self.weighted) * model.by_effect(term, self.influence)
        return total @ own - taken.sum(axis=1)

    def reml_moments(self) -> tuple[Floats, Floats, Floats]:
        """With Kₖ = Zₖ Zₖᵀ, per gene: yᵀ P Kₖ P y, its expectation tr(P Kₖ), and tr(P Kₖ P Kₗ)."""
        model, blocks, n_terms = self.model, self.model.blocks, len(self.model.terms)
        squares, traces = np.empty((2, n_terms, self.levels.shape[1]))
        information = np.empty((n_terms, *squares.shape))
        within, spread, taken = [], [], []
        for k in range(n_terms):
            squares[k] = np.square(model.by_effect(k, self.projected)).sum(axis=0)
            by_effect = model.by_effect(k, self.weighted)
            gram = product(by_effect.swapaxes(0, 1), by_effect)
            taken.append(product(self.covariance, gram))
            spread.append(model.spread(k, model.by_effect(k, self.influence)))
            reweighted = blocks.times(self.precision, model.spread(k, by_effect))
            if k < model.n_within:
                within.append(blocks.times(self.precision, model.kernels[..., k]))
                traces[k] = within[k][blocks.diagonal].sum(axis=0)
                for j in range(k + 1):
                    information[j, k] = np.einsum("sjg,sjg->g", within[j], blocks.transposed(within[k]))
            else:
                traces[k] = np.einsum("ppg->pg", self._unpenalised)[model.term_of_column == k].sum(axis=0)
            for j in range(max(k, model.n_within), n_terms):
                information[k, j] = np.einsum("ppg->pg", gram)[model.term_of_column == j].sum(axis=0)
            traces[k] -= np.einsum("ppg->g", taken[k])
            for j in range(k + 1):
                information[j, k] += np.einsum("pqg,qpg->g", taken[j], taken[k])
                information[j, k] -= 2 * np.einsum("spg,spg->g", spread[j], reweighted)
                information[k, j] = information[j, k]
        return squares, traces, information
