"""What a study of some size could find, from the noise that Mixed measures in this one."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from scverdict import catalog
from scverdict.arrays import Floats
from scverdict.core.fixed_design import REFERENCE, TARGET
from scverdict.de import mixed
from scverdict.de.mixed import MixedFit
from scverdict.de.mixed.regression import regress
from scverdict.run.observe import observe
from scverdict.stats.fdr import ALPHA, benjamini_hochberg
from scverdict.study.comparison import Comparison
from scverdict.study.gene_filter import LEAST_COUNT

#: Power at a false discovery rate depends on how many genes change; this share is assumed.
CHANGED_SHARE = 0.1
WANTED_POWER = 0.8
#: What the other genes add to a gene's own degrees of freedom for its variance.
_PRIOR_DF = 8
#: The cells' noise is known nearly exactly, so its degrees of freedom only need to be many.
_MOST_DF = 1000
_MOST_GENES = 2000
#: How far, in log counts, chance moves a gene across the filter's threshold.
_FILTER_BLUR = 0.2


@dataclass(frozen=True)
class Noise:
    """The variance of a sample's log rate, for genes spread evenly over the range of expression.

    Arrays are sides (reference, target) × genes, and the sampling terms are those of a sample of one cell.
    """

    paired: bool
    between: Floats
    #: The part of the sampling variance that falls as the gene's rate rises, at the reference's rate.
    shot: Floats
    excess: Floats
    #: Per gene, its mean count in a cell.
    rate: Floats
    #: The pilot's median cells per sample.
    cells: float
    #: Per tested gene, the smallest |log2 fold change| that the study itself would find 4 times in 5.
    detectable: Floats


def mixed_fit(comparison: Comparison) -> MixedFit:
    return mixed.fit(observe(comparison, catalog.all_workflows()[catalog.DEFAULT]))


def noise_of(comparison: Comparison, fit: MixedFit) -> Noise:
    design, rates = comparison.design, fit.rates
    cells = np.bincount(comparison.sample)[:, None]
    everyone = np.ones(len(cells), bool)
    sides = [everyone, everyone] if design.side is None else [design.side == REFERENCE, design.side == TARGET]
    rate = np.average(rates.rate, axis=0, weights=cells[:, 0])
    genes = np.argsort(rate, kind="stable")[:: -(-len(rate) // _MOST_GENES)]

    def by_side(values: Floats) -> Floats:
        return np.array([values[side][:, genes].mean(axis=0) for side in sides])

    return Noise(
        paired=design.kind == "paired",
        between=by_side(fit.between_variance),
        shot=by_side(rates.shot * cells / rate),
        excess=by_side(rates.excess * cells),
        rate=rate[genes],
        cells=float(np.median(cells[sides[0] | sides[1]])),
        detectable=_detectable(fit),
    )


def power(noise: Noise, donors: int, cells: float, log2fc: float) -> float:
    """The share of changed genes found at q < 0.05, with `donors` on each side (in all, if paired)."""
    # Half of the genes go up and half down, and a gene that falls is counted less precisely.
    fold = 2.0 ** np.array([[log2fc], [-log2fc]])
    shot = noise.shot[0] + noise.shot[1] / fold
    # A gene must first pass the filter, which takes about so many counts on its higher side.
    tested = ndtr(np.log(cells * noise.rate * np.sqrt(np.maximum(fold, 1)) / LEAST_COUNT) / _FILTER_BLUR)
    between = noise.between.sum(axis=0)
    variance = between + (shot + noise.excess.sum(axis=0)) / cells
    df = _degrees_of_freedom(donors - 1 if noise.paired else 2 * donors - 2, between / variance)
    z = log2fc * np.log(2) / np.sqrt(variance / donors)
    # Benjamini-Hochberg's cut-off on p rises with the share of genes called, which is found by iteration.
    found = 1.0
    for _ in range(12):
        cutoff = ALPHA * CHANGED_SHARE * max(found, 1e-3) / (1 - ALPHA * (1 - CHANGED_SHARE))
        critical = _critical(cutoff, df)
        found = float((tested * ndtr((z - critical) / np.sqrt(1 + critical**2 / (2 * df)))).mean())
    return found


def _degrees_of_freedom(residual_df: int, between_share: Floats) -> Floats:
    """Satterthwaite's: only the part of the variance that lies between samples is uncertain."""
    return np.minimum((residual_df + _PRIOR_DF) / np.maximum(between_share, 1e-9) ** 2, _MOST_DF)


def _critical(cutoff: float, df: Floats) -> Floats:
    inverse = np.linspace(1 / _MOST_DF, 1 / _PRIOR_DF, 12)
    return np.interp(1 / df, inverse, -stdtrit(1 / inverse, cutoff / 2))


def _detectable(fit: MixedFit) -> Floats:
    """At the cut-off on p that the study's own calls reached, or that a first call would have needed."""
    model = fit.design.model()
    calls = (benjamini_hochberg(10.0**fit.log10_pvalue) < ALPHA).sum()
    sampling = regress(model, fit.sample_effect, fit.sampling_variance).variance
    df = _degrees_of_freedom(model.residual_df, np.maximum(1 - sampling / fit.standard_error**2, 0))
    critical = _critical(ALPHA * max(calls, 1) / len(df), df)
    return (critical + stdtrit(df, WANTED_POWER)) * fit.standard_error / np.log(2)
