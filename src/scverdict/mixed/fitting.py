"""Fitting the model of one cell type, for every gene."""

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.design import Design
from scverdict.core.summary import Summary
from scverdict.errors import Skip
from scverdict.mixed.gls import LinearMixedModel, Solution
from scverdict.mixed.levels import linearise
from scverdict.mixed.model import Fit
from scverdict.mixed.prior import USUAL_VARIANCE, Prior
from scverdict.mixed.sampling import Sampling
from scverdict.mixed.scales import rescaled
from scverdict.mixed.strata import Strata

#: With fewer counts in all, even a gene that one side lacks could not be told from chance.
LEAST_TOTAL = 10
#: The priors and the samples' offsets are learned from at most this many genes, evenly spread in abundance.
_GENES_LEARNED_FROM = 2000
#: Keeps a group with no counts at all from sinking without end.
_LEAST_MEAN = 1e-6


def fit(summary: Summary, design: Design) -> Fit:
    """Alternate between the levels, the variances and their priors. `Skip` if the design leaves no noise."""
    genes = _testable(summary, design)
    sums, noise = summary.sums[:, genes], Sampling.of(summary, genes)
    model = LinearMixedModel.of(design)
    residual_df = len(sums) - design.matrix.shape[1]
    # Where most samples are single cells, the spread of cells shows only as a spread of samples.
    cells_suffice = design.cells_are_replicates and noise.df >= max(residual_df, 1)
    if residual_df < 1 and not cells_suffice:
        raise Skip("the design leaves no degrees of freedom to estimate the variance between samples")

    total = summary.sums.sum(axis=1)
    pooled = np.outer(total / total.sum(), sums.sum(axis=0))
    traits = _traits(sums, noise)
    learned = np.argsort(traits[1], kind="stable")[:: -(-len(genes) // _GENES_LEARNED_FROM)]
    offset = np.log(total / total.mean())
    start = sums + noise.burst / 2
    levels, sampling = np.log(start) - offset[:, None], noise.variance(start)
    variances = np.full((len(model.terms), len(genes)), USUAL_VARIANCE / len(model.terms))
    for _ in range(3):
        offset, levels, sampling = _relinearised(
            model, sums, noise, offset, levels, sampling, variances, learned
        )

    typical, strata = np.zeros_like(variances), None
    priors = [Prior.vague(len(traits))] * len(model.terms)
    if cells_suffice:
        variances = typical
    else:
        some = (one[:, learned] for one in (traits, levels, sampling, variances))
        model, priors = _first_pass(model, design.group, *some)
        variances = np.array([prior.typical(traits) for prior in priors])
        for last in (False, True):
            if last:
                offset, levels, sampling = _relinearised(
                    model, sums, noise, offset, levels, sampling, variances, learned
                )
            strata = strata_at(model, levels, sampling, variances)
            priors = _updated(priors, traits[:, learned], strata.take(learned))
            variances = _pooled(priors, traits, strata)
        typical = np.array([prior.typical(traits) for prior in priors])
    return Fit(
        design=design,
        gene_rows=summary.gene_rows[genes],
        model=model,
        noise=noise,
        offset=offset,
        total=total,
        levels=levels,
        sampling_variance=sampling,
        variances=variances,
        typical=typical,
        prior_df=np.array([prior.df for prior in priors]),
        strata=strata,
        typical_variance=1 / (1 / (noise.variance(pooled) + typical.sum(axis=0))).mean(axis=0),
    )


def strata_at(model: LinearMixedModel, levels: Floats, sampling: Floats, variances: Floats) -> Strata:
    def moments(genes: slice) -> tuple[Floats, ...]:
        return Solution(model, levels[:, genes], sampling[:, genes], variances[:, genes]).reml_moments()

    return Strata.of(variances, *model.over_genes(moments, levels.shape[1]))


def _first_pass(
    model: LinearMixedModel, group: Ints, traits: Floats, levels: Floats, sampling: Floats, variances: Floats
) -> tuple[LinearMixedModel, list[Prior]]:
    """From some of the genes: the conditions' scales, and priors to start from."""
    priors = [Prior.vague(len(traits))] * len(model.terms)
    for _ in range(min(len(priors), 2)):
        strata = strata_at(model, levels, sampling, variances)
        priors = _updated(priors, traits, strata)
        variances = _pooled(priors, traits, strata)
    return rescaled(model, group, levels, sampling, variances), priors


def _updated(priors: list[Prior], traits: Floats, strata: Strata) -> list[Prior]:
    return [
        prior.updated(traits, strata.observed[k], strata.floor[k], strata.df[k])
        for k, prior in enumerate(priors)
    ]


def _pooled(priors: list[Prior], traits: Floats, strata: Strata) -> Floats:
    """The variances that weigh the samples: each gene's own, pooled with its prior."""
    of_terms = [prior.of_genes(traits, floor) for prior, floor in zip(priors, strata.floor, strict=True)]
    return strata.step(*np.stack(of_terms, axis=1))


def _testable(summary: Summary, design: Design) -> Ints:
    """The filter looks at no label, so it leaves the p-values of unchanged genes as they are."""
    enough = summary.sums.sum(axis=0) >= LEAST_TOTAL
    if not design.cells_are_replicates:
        enough &= np.count_nonzero(summary.sums, axis=0) >= 2
    if not enough.any():
        raise Skip("no gene has enough counts to be tested")
    return np.flatnonzero(enough)


def _traits(sums: Floats, noise: Sampling) -> Floats:
    """Traits × genes: 1, abundance and its square, and how much the gene varies between cells."""

    def standard(values: Floats) -> Floats:
        return np.clip((values - values.mean()) / (values.std() + 0.1), -3, 3)

    abundance = standard(np.log(sums.sum(axis=0)))
    rate = sums.sum(axis=0) / noise.cells.sum()
    between_cells = standard(
        np.log(noise.dispersion + np.maximum(noise.burst - 1, 0) / rate + 0.1 + 0.1 / rate)
    ) * (noise.df > 0)
    return np.array([np.ones(len(abundance)), abundance, standard(abundance**2), between_cells])


def _relinearised(
    model: LinearMixedModel,
    sums: Floats,
    noise: Sampling,
    offset: Floats,
    levels: Floats,
    sampling: Floats,
    variances: Floats,
    learned: Ints,
) -> tuple[Floats, Floats, Floats]:
    """One step of Fisher scoring for the offsets and the levels."""
    some = Solution(model, levels[:, learned], sampling[:, learned], variances[:, learned])
    spread = np.sqrt(sampling[:, learned] + variances[:, learned].sum(axis=0))
    shift = _huber_step(some.levels - some.fitted, spread)
    offset = offset + shift

    def step(genes: slice) -> tuple[Floats, Floats]:
        solution = Solution(model, levels[:, genes] - shift[:, None], sampling[:, genes], variances[:, genes])
        mean = np.maximum(np.exp(np.minimum(solution.fitted + offset[:, None], 50)), _LEAST_MEAN)
        deviation, variance = linearise(sums[:, genes], mean, noise.variance(mean, genes), solution.leverage)
        return np.log(mean) - offset[:, None] + deviation, variance

    levels, sampling = model.over_genes(step, sums.shape[1])
    return offset, levels, sampling


def _huber_step(residuals: Floats, spread: Floats) -> Floats:
    """Per sample, a step towards Huber's location of its residuals."""
    standard = residuals / spread
    bound = 1.5 * np.abs(standard).mean(axis=1, keepdims=True)
    pull = (np.clip(standard, -bound, bound) / spread).sum(axis=1)
    return pull / np.maximum(((np.abs(standard) <= bound) / spread**2).sum(axis=1), 1e-300)
