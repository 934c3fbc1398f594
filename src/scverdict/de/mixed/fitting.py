"""The whole model, from cells to each gene's effect."""

from dataclasses import dataclass

import numpy as np

from scverdict.arrays import Flags, Floats
from scverdict.core.fixed_design import FixedDesign
from scverdict.core.model import Model
from scverdict.core.observations import Observations
from scverdict.de.mixed.between import learn_variance, no_variance
from scverdict.de.mixed.centre import find_mode
from scverdict.de.mixed.deletion import deletion_changes
from scverdict.de.mixed.learned import sharpened
from scverdict.de.mixed.levels import Levels, sample_levels
from scverdict.de.mixed.rates import SampleRates, negative_binomial_rates
from scverdict.de.mixed.regression import regress
from scverdict.de.mixed.tails import tail_and_interval
from scverdict.errors import Skip
from scverdict.stats.linear import over_genes

#: What two groups of three cells have. With fewer, the samples carry the variance and its uncertainty.
_LEAST_DF = 4


@dataclass(frozen=True)
class MixedFit:
    """The fitted model, on the natural log scale. Each array's last axis is the `expressed` genes."""

    design: FixedDesign
    #: Per gene of the input: whether it has any counts. The others are left out.
    expressed: Flags
    effect: Floats
    standard_error: Floats
    #: 2 × genes: the 95% interval.
    interval: Floats
    log10_pvalue: Floats
    #: Samples × genes: the log rate, normalised so that unchanged genes are level across the samples.
    sample_effect: Floats
    #: Samples × genes: its variance from the sampling of cells, which falls as 1 / cells.
    sampling_variance: Floats
    #: Samples × genes: its variance between samples (the posterior mean), which differs by condition.
    between_variance: Floats
    #: What the sampling variance is made of, for asking what it would be at another level or depth.
    rates: SampleRates

    def without_each_donor(self) -> Floats:
        """Donors × genes: the effect without that donor, at the fitted variances.

        Rows follow the sorted codes of `design.donor`, and are NaN where the rest can't give the effect.
        """
        design, variance = self.design, self.sampling_variance + self.between_variance
        return self.effect + deletion_changes(design.model(), self.sample_effect, variance, design.donor)


def fit(observations: Observations) -> MixedFit:
    """Fit log rate = design + noise between samples + noise from sampling cells, for every gene."""
    design, counts, sample = observations.design, observations.counts, observations.sample
    model = design.model()
    n_samples = len(design.tested)
    cell_df = len(sample) - n_samples
    # Where most samples are single cells, the spread of cells shows only as a spread of samples.
    cells_suffice = design.kind == "cells" and cell_df >= max(model.residual_df, 1)
    if not cells_suffice and model.residual_df < 1:
        raise Skip("the design leaves no degrees of freedom to estimate the variance between samples")
    expressed = np.diff(counts.indptr) > 0
    if not expressed.all():
        counts = counts[:, expressed]

    size = observations.library_size / observations.library_size.mean()
    rates = negative_binomial_rates(counts, size, sample, n_samples)
    rates = sharpened(counts, size, sample, rates) or rates
    levels = sample_levels(rates, model)
    if cells_suffice:
        posterior = no_variance(model, levels)
    else:
        posterior = learn_variance(design, model, levels, rates.dispersion)

    fits = posterior.fits
    effect = posterior.mean(fits.effect)
    disagreement = posterior.mean((fits.effect - effect) ** 2)
    mode, mode_variance = find_mode(effect, posterior.mean(fits.variance) + disagreement)
    effect -= mode
    from_cells = fits.variance[0]
    variances = from_cells + mode_variance + posterior.inflation(effect) * (fits.variance - from_cells)
    variance = posterior.mean(variances) + disagreement

    # Satterthwaite's degrees of freedom: the cells' estimate of their variance is only a part of the whole.
    df = max(cell_df, model.residual_df, _LEAST_DF) * (variance / from_cells) ** 2
    change = _change_at_null(model, rates, levels, effect)
    log_pvalue, interval = tail_and_interval(posterior.probability, fits.effect - mode, variances, change, df)
    return MixedFit(
        design=design,
        expressed=expressed,
        effect=effect,
        standard_error=np.sqrt(variance),
        interval=interval.T,
        log10_pvalue=log_pvalue / np.log(10),
        sample_effect=levels.response - mode * (design.tested - design.tested.mean())[:, None],
        sampling_variance=levels.sampling_variance,
        between_variance=posterior.between.T @ posterior.probability,
        rates=rates,
    )


def _change_at_null(model: Model, rates: SampleRates, levels: Levels, effect: Floats) -> Floats:
    """What to add to the effect's variance for a test of 0.

    Wald's test takes the sampling variance at the estimate, and so loses its power as one side nears zero.
    Taken a third of the way to the null, it gives the likelihood ratio test to third order.
    """

    def change(genes: slice) -> list[Floats]:
        own, response = rates.take(genes), levels.response[:, genes]
        expected, sampling = levels.expected[:, genes], levels.sampling_variance[:, genes]
        at_estimate = regress(model, response, sampling)
        moved = own.variance(expected - effect[genes] * at_estimate.contrast / 3) / own.variance(expected)
        return [regress(model, response, sampling * moved).variance - at_estimate.variance]

    return over_genes(change, len(effect))[0]
