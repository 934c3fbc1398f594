"""Logistic regression for many genes at the mode of MAST's weak priors (after Gelman et al. 2008).

The priors are normal: SD 10 on the linear predictor at the design's mean, and on each other coefficient
2.5 divided by its term's range if it has two values, else by twice its SD. Block 0 is the baseline.

The outcome enters only through its sums with the terms. The rest of the likelihood is the same smooth
function of every cell, so quadrature nodes stand in for the cells where at most one term varies.
"""

from functools import cache

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.core.model import Model
from scverdict.stats.linear import LinearModel, eliminate_blocks
from scverdict.stats.moments import ONE, VALUE, VARYING, Index, Terms, add_observation, unrolled
from scverdict.stats.quadrature import gauss_nodes

_INTERCEPT_PRECISION, _PRECISION = 10.0**-2, 2.5**-2
_MOST_STEPS = 50
#: On the logit scale. Newton's method squares the error, so the step after this one would not matter.
_LAST_STEP = 1e-3
_LONGEST_STEP = 3.0
_FEWEST_NODES, _QUADRATURE_ERROR = 8, 1e-7

Nodes = tuple[Ints, Floats, Floats]


class LogisticModel:
    """Coefficients are the blocks' (0 for the first), the intercept, the varying terms and the columns."""

    def __init__(self, model: Model) -> None:
        self.linear = linear = LinearModel(model)
        self.sizes = np.bincount(model.stratum, minlength=len(model.block))
        terms = np.column_stack([linear.varying, linear.columns[model.stratum]]).T
        self.spread = np.array([np.ptp(x) if len(np.unique(x)) == 2 else 2 * x.std(ddof=1) for x in terms])
        self.precision = _PRECISION * np.concatenate([np.ones(model.n_blocks), [0], self.spread**2])
        block_shares = np.bincount(model.block, self.sizes) / len(model.stratum)
        self.design_mean = np.concatenate([block_shares, [1], np.zeros(len(terms))])
        self.slopes = slice(model.n_blocks + 1, model.n_blocks + 1 + linear.varying.shape[1])
        self.terms = unrolled(linear.varying)
        self.nodes = cache(self._nodes)

    def deviance(self, detected: Floats) -> Floats:
        """Per gene, without the priors, from the moments of the cells that succeed; NaN if not converged."""
        stratum_logit = np.log((detected[..., ONE, ONE] + 0.5) / (self.sizes - detected[..., ONE, ONE] + 0.5))
        coefficients = np.zeros((len(detected), len(self.precision)))
        deviance, pending, n_nodes = np.empty(len(detected)), np.arange(len(detected)), _FEWEST_NODES
        coefficients += self._step(coefficients, detected, self.nodes(n_nodes), stratum_logit)
        while pending.size:
            nodes = self.nodes(n_nodes)
            converged = self._climb(coefficients, detected, nodes, pending)
            fitted = self._deviance(coefficients[pending], detected[pending], nodes)
            deviance[pending] = np.where(converged[pending], fitted, np.nan)
            if self.linear.varying.shape[1] != 1 or len(nodes[0]) == len(self.linear.stratum):
                break
            # Gauss's error is set by the ellipse that reaches the logistic function's poles, at ±πi.
            reach = np.abs(coefficients[pending, self.slopes.start]) * np.ptp(self.linear.varying) / 2
            pending = pending[reach * np.sinh(-np.log(_QUADRATURE_ERROR) / (2 * n_nodes)) > np.pi]
            n_nodes *= 2
        return deviance

    def _nodes(self, n_nodes: int) -> Nodes:
        stratum, varying = self.linear.stratum, self.linear.varying
        if varying.shape[1] == 0:
            return (
                np.arange(len(self.sizes), dtype=np.int32),
                np.empty((len(self.sizes), 0)),
                self.sizes * 1.0,
            )
        if varying.shape[1] > 1 or 2 * n_nodes * len(self.sizes) > len(stratum):
            return stratum, varying, np.ones(len(stratum))
        stratum, positions, weights = gauss_nodes(varying[:, 0], stratum, n_nodes)
        return stratum, positions[:, None], weights

    def _levels(self, coefficients: Floats) -> Floats:
        """Genes × strata: the linear predictor without the varying terms."""
        intercept = coefficients[:, self.linear.n_blocks, None]
        columns = coefficients[:, self.slopes.stop :] @ self.linear.columns.T
        return columns + intercept + coefficients[:, self.linear.block]

    def _climb(self, coefficients: Floats, detected: Floats, nodes: Nodes, active: Ints) -> Flags:
        """Newton's method on the `active` genes, in place; returns which genes are no longer moving."""
        unit = np.concatenate([np.ones(self.linear.n_blocks + 1), self.spread])
        for _ in range(_MOST_STEPS):
            step = self._step(coefficients[active], detected[active], nodes)
            length = np.abs(step * unit).max(axis=1)
            coefficients[active] += step / np.maximum(length / _LONGEST_STEP, 1)[:, None]
            active = active[~(length < _LAST_STEP)]
            if not active.size:
                break
        return np.bincount(active, minlength=len(coefficients)) == 0

    def _step(
        self, coefficients: Floats, detected: Floats, nodes: Nodes, start: Floats | None = None
    ) -> Floats:
        """Newton's step or, from zero, the weighted regression on each stratum's own logit `start`."""
        levels = self._levels(coefficients) if start is None else start
        moments = np.zeros(detected.shape)
        _add_nodes(
            np.ascontiguousarray(levels), coefficients[:, self.slopes].copy(), *nodes, self.terms, moments
        )
        moments[..., VALUE, ONE] += detected[..., ONE, ONE]
        moments[..., VARYING:, VALUE] += detected[..., VARYING:, ONE]
        if start is not None:
            moments[..., VALUE, ONE] += start * moments[..., ONE, ONE]
            moments[..., VARYING:, VALUE] += start[..., None] * moments[..., VARYING:, ONE]
        sums, products = self.linear.normal_equations(moments)
        at_mean = _INTERCEPT_PRECISION * (coefficients @ self.design_mean)
        gradient = np.hstack([sums[..., -1], products[:, -1, :-1]])
        gradient -= self.precision * coefficients + at_mean[:, None] * self.design_mean
        sides = np.stack([gradient, np.broadcast_to(self.design_mean, gradient.shape)], axis=2)
        solved = self._solve(sums[..., :-1], products[:, :-1, :-1], sides)
        # The intercept's prior adds a matrix of rank one to the curvature (Sherman and Morrison).
        along = _INTERCEPT_PRECISION * (self.design_mean @ solved)
        return solved[..., 0] - solved[..., 1] * (along[:, :1] / (1 + along[:, 1:]))

    def _solve(self, sums: Floats, products: Floats, sides: Floats) -> Floats:
        n_blocks = self.linear.n_blocks
        weight = sums[..., 0] + self.precision[:n_blocks]
        weight[:, 0] = np.inf
        means, system = eliminate_blocks(weight, sums, products + np.diag(self.precision[n_blocks:]))
        terms = np.linalg.solve(system, sides[:, n_blocks:] - means.swapaxes(1, 2) @ sides[:, :n_blocks])
        return np.hstack([sides[:, :n_blocks] / weight[..., None] - means @ terms, terms])

    def _deviance(self, coefficients: Floats, detected: Floats, nodes: Nodes) -> Floats:
        levels, slopes = np.ascontiguousarray(self._levels(coefficients)), coefficients[:, self.slopes].copy()
        likelihood = np.einsum("gs,gs->g", levels, detected[..., ONE, ONE])
        likelihood += np.einsum("gi,gsi->g", slopes, detected[..., VARYING:, ONE])
        _subtract_normalisers(levels, slopes, *nodes, self.terms, likelihood)
        return -2 * likelihood


@kernel(inline="always")
def _logit(
    levels: Floats, slopes: Floats, gene: int, stratum: Index, varying: Floats, node: int, terms: Terms
) -> float:
    logit = levels[gene, stratum]
    for i in range(len(terms)):
        logit += slopes[gene, i] * varying[node, i]
    return logit


@kernel
def _add_nodes(
    levels: Floats,
    slopes: Floats,
    stratum: Ints,
    varying: Floats,
    cells: Floats,
    terms: Terms,
    moments: Floats,
) -> None:
    """Moments under the weights p(1 − p), with −p as the weighted value."""
    for gene in range(len(levels)):
        for node in range(len(cells)):
            place = np.uint32(stratum[node])
            logit = _logit(levels, slopes, gene, place, varying, node, terms)
            odds = np.exp(min(logit, 300.0))
            failure = 1 / (1 + odds)
            expected = cells[node] * odds * failure
            add_observation(moments, gene, place, expected * failure, -expected, varying, node, terms)


@kernel
def _subtract_normalisers(
    levels: Floats,
    slopes: Floats,
    stratum: Ints,
    varying: Floats,
    cells: Floats,
    terms: Terms,
    likelihood: Floats,
) -> None:
    for gene in range(len(levels)):
        for node in range(len(cells)):
            logit = _logit(levels, slopes, gene, stratum[node], varying, node, terms)
            likelihood[gene] -= cells[node] * (max(logit, 0.0) + np.log(1 + np.exp(-abs(logit))))
