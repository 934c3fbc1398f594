"""Does a gene set move, and does it move more than other genes?

A sample's score is the weighted sum of the set's standardised levels. The score is then tested like any
trait, so whatever makes the genes move together between donors is part of its noise. These are the questions
of fry (Wu et al. 2010) and camera (Wu and Smyth 2012).
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Hypothesis
from scverdict.core.summary import Summary
from scverdict.infer import traits
from scverdict.infer.fitted import Fitted, pooled_means
from scverdict.infer.traits import TraitEffects
from scverdict.mixed import Fit
from scverdict.mixed.gls import Solution
from scverdict.mixed.levels import linearise
from scverdict.score.gene_sets import Members
from scverdict.stats.fdr import benjamini_hochberg

SMALLEST_SET = 5
_LEADING = 20
#: What the fit's variance counts for in a gene's scale.
_PRIOR_DF = 4
_HUBER = 1.5
#: Of a precise gene's variance: how far the two zeros differ by chance.
_CHANCE_DOUBT = 0.02


def test_sets(fitted: Fitted, summary: Summary, members: Members) -> pd.DataFrame:
    """A row for each set with enough fitted genes, by its number. `leading` holds rows of the study."""
    fit, hypothesis = fitted.fit, fitted.hypothesis
    weights = members.weights[:, fit.gene_rows]
    numbers = np.flatnonzero(np.diff(weights.indptr) >= SMALLEST_SET)
    if not len(numbers):
        return pd.DataFrame()
    weights = weights[numbers]
    size, total, squares = np.diff(weights.indptr), weights.sum(axis=1), weights.power(2).sum(axis=1)
    levels, sampling = _unlabelled_levels(fit, summary)
    question, influence = _whitened(fit, hypothesis, sampling)
    effect = influence.T @ levels
    variance = np.square(influence).mean(axis=1) @ sampling
    for term, component in enumerate(fit.variances):
        variance += component * np.square(fit.model.by_effect(term, influence)).sum() / len(question)

    def residual_squares(genes: slice) -> list[Floats]:
        solution = Solution(fit.model, levels[:, genes], sampling[:, genes], fit.variances[:, genes])
        return [(solution.projected * levels[:, genes]).sum(axis=0)]

    # A gene's own effect counts as noise in its scale, which so is the same however the labels are dealt.
    left = _PRIOR_DF + fit.model.over_genes(residual_squares, len(variance))[0]
    df = _PRIOR_DF + len(levels) - fit.design.matrix.shape[1] + len(question)
    scale = np.sqrt(df / (left * variance + np.square(effect).sum(axis=0)))
    levels, sampling, noise = levels * scale, sampling * scale**2, variance * scale**2

    def tested(values: Floats, their_sampling: Floats, if_independent: Floats) -> TraitEffects:
        variances = traits.reml(fit.model, values, their_sampling)
        found = traits.estimate(fit.model, values, their_sampling, variances, question)
        return found.moderated(if_independent, np.log(size))

    squared = weights.power(2)
    scores, score_sampling = (weights @ levels.T).T, (squared @ sampling.T).T
    moves = tested(scores, score_sampling, squared @ noise)
    zero, doubt = _zero(effect, variance, fitted)
    exposure = weights @ scale
    moves = replace(moves, estimate=moves.estimate - zero * exposure)
    standard = (effect - zero) * scale

    # Against the others, each gene's weight is less the mean weight of all genes.
    mean = total / len(scale)
    spread = np.maximum(squares - total * mean, 1e-9 * squares)

    def centred_squares(values: Floats) -> Floats:
        inside = (squared @ values.T).T - 2 * mean * (weights @ values.T).T
        return np.maximum(inside + mean**2 * values.sum(axis=-1, keepdims=True), 1e-12)

    more = tested(
        scores - mean * levels.sum(axis=1, keepdims=True), centred_squares(sampling), centred_squares(noise)
    )
    more = replace(more, estimate=more.estimate - zero * (exposure - mean * scale.sum()))
    competitive = more.pvalue_with(_beyond_noise(standard, noise)[..., None] * spread)
    competitive[spread <= 1e-6 * squares] = np.nan  # a set of all genes

    pvalue = moves.pvalue_with(doubt * exposure**2)
    activity = (
        np.nan if hypothesis.is_joint else moves.estimate[0] / np.sqrt(moves.variance + doubt * exposure**2)
    )
    table = pd.DataFrame(
        {
            "genes": size,
            "log2fc": weights @ fitted.log2fc / abs(weights).sum(axis=1),
            "activity": activity,
            "pvalue": pvalue,
            "qvalue": benjamini_hochberg(pvalue),
            "competitive_pvalue": competitive,
            "competitive_qvalue": benjamini_hochberg(competitive),
            "leading": _leading(weights, standard, moves.estimate, fit.gene_rows),
        },
        numbers,
    )
    return table.iloc[np.lexsort((pvalue, competitive))]


def _unlabelled_levels(fit: Fit, summary: Summary) -> tuple[Floats, Floats]:
    """Samples × genes: levels about each gene's overall rate, and their sampling variances.

    The fit's own are taken about each group's rate, and so set a rare gene's groups apart by themselves.
    """
    sums, mean = pooled_means(fit, summary)
    levels, sampling = linearise(sums, mean, fit.noise.variance(mean), np.zeros_like(mean))
    root = (sampling + fit.variances.sum(axis=0)) ** -0.5
    levels -= (levels * root**2).sum(axis=0) / (root**2).sum(axis=0)
    for _ in range(2):
        standard = levels * root
        pull = (np.clip(standard, -_HUBER, _HUBER) * root).sum(axis=1)
        inside = (np.maximum(np.abs(standard) < _HUBER, 0.1) * root**2).sum(axis=1)
        levels -= (pull / inside)[:, None]
    return levels, sampling


def _whitened(fit: Fit, hypothesis: Hypothesis, sampling: Floats) -> tuple[Floats, Floats]:
    """The hypothesis in rows whose errors are independent in a typical gene, and each sample's weights."""
    genes = np.argsort(sampling[0], kind="stable")[: sampling.shape[1] // 2 + 1]
    typical = (values[:, genes].mean(axis=1, keepdims=True) for values in (sampling, fit.variances))
    solution = Solution(fit.model, sampling[:, :1], *typical)
    width = hypothesis.weights.shape[1]
    covariance = hypothesis.weights @ solution.covariance[:width, :width, 0] @ hypothesis.weights.T
    question = np.linalg.solve(np.linalg.cholesky(covariance / covariance[0, 0]), hypothesis.weights)
    return question, solution.influence[:, :width, 0] @ question.T


def _zero(effect: Floats, variance: Floats, fitted: Fitted) -> tuple[float, float]:
    """Where the genes' estimates put the zero on the scale of these effects, and the variance of that."""
    if len(effect) > 1:
        return 0.0, 0.0
    precise = variance <= np.quantile(variance, 0.25)
    zero = float(np.median((effect[0] - fitted.value[:, 0])[precise]))
    by_chance = min(zero**2, float(np.median(variance[precise])) * _CHANCE_DOUBT)
    # Where the genes' peak and their middle disagree, either could be what is unchanged.
    return zero, max(fitted.zero_variance, by_chance, 0 if fitted.zero_is_given else zero**2 / 4)


def _beyond_noise(standard: Floats, noise: Floats) -> Floats:
    """Rows × rows: the covariance of the genes' true effects, by which a random set would stand out."""
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(standard)))
    return vectors * np.maximum(values - noise.mean(), 0) @ vectors.T


def _leading(weights: csr_array, standard: Floats, movement: Floats, gene_rows: Ints) -> list[Ints]:
    """The members that move most with their set, of those that move by a standard error or more."""
    owner = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    direction = movement / np.maximum(np.linalg.norm(movement, axis=0), 1e-300)
    along = (standard[:, weights.indices] * direction[:, owner]).sum(axis=0) * np.sign(weights.data)
    kept = np.flatnonzero(along >= 1)
    kept = kept[np.lexsort((-(along * np.abs(weights.data))[kept], owner[kept]))]
    by_set = np.split(
        gene_rows[weights.indices[kept]], np.searchsorted(owner[kept], np.arange(1, weights.shape[0]))
    )
    return [rows[:_LEADING] for rows in by_set]
