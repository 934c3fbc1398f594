"""What a study of some size could find, from the noise that Mixed measures in this one."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.design import NEITHER, REFERENCE, TARGET, Hypothesis
from scverdict.de.estimates import Estimates
from scverdict.mixed import Effect, Fit
from scverdict.mixed.gls import Solution
from scverdict.run.outcome import Settings
from scverdict.run.results import qvalues

#: Power at a false discovery rate depends on how many genes change; this share is assumed.
CHANGED_SHARE = 0.1
WANTED_POWER = 0.8
MOST_DONORS = 1000
#: A gene is well expressed with this many counts in a typical sample of the pilot. The highest few
#: always count as that.
WELL_EXPRESSED, _LEAST_GENES = 10, 20
#: The cells' noise is known nearly exactly, so its degrees of freedom only need to be many.
_MOST_DF = 1000
#: About what the other genes add to a gene's own degrees of freedom for its variance.
_PRIOR_DF = 2
_MOST_GENES = 400


@dataclass(frozen=True)
class Pilot:
    """Two groups of a fitted cell type. A larger study repeats its design and its sizes of samples."""

    fit: Fit
    hypothesis: Hypothesis
    #: Per sample: REFERENCE, TARGET or NEITHER.
    side: Ints
    effect: Effect

    @cached_property
    def _donors(self) -> list[Ints]:
        return [np.unique(self.fit.design.donor[self.side == side]) for side in (REFERENCE, TARGET)]

    @cached_property
    def paired(self) -> bool:
        reference, target = map(set, self._donors)
        return 2 * len(reference & target) >= len(reference | target)

    @cached_property
    def donors(self) -> float:
        """A side, in the study with equal sides that is as precise."""
        return 2 / sum(1 / len(donors) for donors in self._donors)

    @cached_property
    def _counts(self) -> Floats:
        """Samples × genes: the sums to expect if no gene changed."""
        size = np.exp(self.fit.offset)
        rate = np.exp(np.minimum(self.fit.design.matrix @ self.fit.coefficients, 50))
        return np.outer(size, np.average(rate[self.side != NEITHER], 0, size[self.side != NEITHER]))

    @cached_property
    def _genes(self) -> Ints:
        """Spread evenly over the range of expression, among the well expressed and among the rest."""
        order = np.argsort(self._counts[0], kind="stable")
        parts = order[~self._well_expressed[order]], order[self._well_expressed[order]]
        return np.concatenate([part[:: max(-(-2 * len(part) // _MOST_GENES), 1)] for part in parts])

    @cached_property
    def _well_expressed(self) -> Flags:
        typical = np.median(self._counts[self.side != NEITHER], axis=0)
        return np.asarray(typical >= min(WELL_EXPRESSED, np.sort(typical)[-_LEAST_GENES:][0]))

    @cached_property
    def weights(self) -> Floats:
        """2 × the genes that stand for the rest: their shares of all genes, and of the well expressed."""
        high = self._well_expressed[self._genes].astype(int)
        stands_for = np.bincount(self._well_expressed, minlength=2)[high] / np.bincount(high)[high]
        return np.array([stands_for / stands_for.sum(), high / high.sum()])

    def _variances(self, sampling: Floats, stretch: Floats | float = 1.0) -> Floats:
        """2 × genes: the effect's variance in the pilot's design, and the share that is not from sampling."""
        fit, genes = self.fit, self._genes
        solution = Solution(fit.model, sampling, sampling, fit.variances[:, genes] * stretch)
        weights = np.pad(self.hypothesis.weights[0], (0, len(solution.covariance) - len(fit.design.matrix.T)))
        of_effect = np.tensordot(weights, solution.covariance, 1)
        influence = np.einsum("spg,pg->sg", solution.weighted, of_effect)
        variance = weights @ of_effect
        return np.array([variance, np.clip(1 - (influence**2 * sampling).sum(axis=0) / variance, 1e-6, 1)])

    @cached_property
    def _stretch(self) -> Floats:
        """Per gene, the factor on its variances between samples that makes them as large as its t implies."""
        genes, df = self._genes, np.maximum(self.effect.df[self._genes], 4)
        variance, share = self._variances(self.fit.sampling_variance[:, genes])
        wanted = self.effect.covariance[0, 0, genes] * df / (df - 2)
        return np.asarray(np.maximum(wanted / variance - (1 - share), 0) / share)

    def _residual_df(self, donors: float) -> float:
        if self.paired:
            return donors - 1
        levels = len(np.unique(self.fit.design.group))
        return max(levels * donors - self.fit.design.matrix.shape[1], 1)

    @cached_property
    def _df_per_residual(self) -> Floats:
        """The test's own df for each of the design's, were all of the variance between samples."""
        share = self._variances(self.fit.sampling_variance[:, self._genes], self._stretch)[1]
        return np.asarray(self.effect.df[self._genes] * share / (self._residual_df(self.donors) + _PRIOR_DF))

    @cached_property
    def _chance_inflation(self) -> float:
        """What the covariates add to the effect's variance, as far as chance explains their ties to it."""
        matrix, weights = self.fit.design.matrix, self.hypothesis.weights[0]
        adjusted = (np.linalg.lstsq(matrix.T, weights)[0] ** 2).sum()
        plain = sum(1 / (self.side == side).sum() for side in (REFERENCE, TARGET))
        covariates = matrix.shape[1] - len(np.unique(self.fit.design.group))
        chance = 1 + covariates / max(self._residual_df(self.donors) - 1, 1)
        return float(np.clip(adjusted / plain, 1, max(chance, 1)))

    def plan(self, log2fc: float, cells_ratio: float) -> "Plan":
        """With samples of `cells_ratio` times the pilot's cells. A gene that falls is counted less well."""
        target, noise = self.side == TARGET, self.fit.noise
        # As Mixed's test does, take the sampling variance a third of the way from the estimate to the null.
        exponent = (target * 2 + 0.5 * (self.side != NEITHER))[:, None] / 3
        up_and_down = [
            self._variances(
                noise.variance(self._counts[:, self._genes] * fold**exponent, self._genes) / cells_ratio,
                self._stretch,
            )
            for fold in (2.0**log2fc, 2.0**-log2fc)
        ]
        variance, share = np.stack(up_and_down, axis=1)
        return Plan(self, log2fc, variance * self.donors / self._chance_inflation, share)

    def scaled(self, donors: int, variance: Floats, share: Floats) -> tuple[Floats, Floats]:
        """The standard errors and the test's df with so many donors a side."""
        residual_df = self._residual_df(donors)
        inflation = 1 + (self._chance_inflation - 1) * self._residual_df(self.donors) / max(residual_df, 1)
        df = np.clip((residual_df + _PRIOR_DF) * self._df_per_residual / share, residual_df, _MOST_DF)
        return np.sqrt(variance * inflation / donors), df


@dataclass(frozen=True)
class Plan:
    """One size of change and of samples. Arrays are (up, down) × genes, for one donor a side."""

    pilot: Pilot
    log2fc: float
    variance: Floats
    between_share: Floats

    def power(self, donors: int, fdr: float, min_log2fc: float = 0.0) -> Floats:
        """The shares of changed genes that are called: among all genes, and among the well expressed."""
        error, df = self.pilot.scaled(donors, self.variance, self.between_share)
        z = (self.log2fc - min_log2fc) * np.log(2) / error
        # Benjamini-Hochberg's cut-off on p rises with the share of genes called, which is found by iteration.
        found = np.ones(2)
        for _ in range(12):
            cutoff = fdr * CHANGED_SHARE * max(found[0], 1e-3) / (1 - fdr * (1 - CHANGED_SHARE))
            critical = _critical(cutoff, df)
            chance = ndtr((z - critical) / np.sqrt(1 + critical**2 / (2 * df))).mean(axis=0)
            found, before = self.pilot.weights @ chance, found
            if abs(found[0] - before[0]) < 1e-3 * before[0]:
                break
        return found

    def donors_needed(self, fdr: float, min_log2fc: float = 0.0, expressed: bool = True) -> float:
        """For `WANTED_POWER` over the well expressed genes, or over all; NaN if no number would do."""
        sizes = range(2, MOST_DONORS + 1)
        at = bisect_left(sizes, WANTED_POWER, key=lambda n: self.power(n, fdr, min_log2fc)[int(expressed)])
        return sizes[at] if at < len(sizes) else np.nan


def _critical(cutoff: float, df: Floats) -> Floats:
    """Student's two-sided quantile, in a closed form that is within a few percent from 3 df on."""
    df = np.maximum(df, 3)
    return np.sqrt(df * np.expm1(ndtri(cutoff / 2) ** 2 * (df - 1.5) / (df - 1) ** 2))


def detectable_change(estimates: Estimates, settings: Settings) -> Floats:
    """Per gene, the smallest |log2 fold change| that the study itself would find 4 times in 5.

    It is at the cut-off on p that the study's own calls reached, or that a first call would have needed.
    """
    assert estimates.standard_error is not None and estimates.df is not None
    fdr, min_log2fc = settings.fdr, settings.min_log2fc
    calls = max((qvalues(estimates) < fdr).sum(), 1)
    df = np.minimum(estimates.df, _MOST_DF)
    critical = _critical(fdr * calls / len(df), df)
    margin = critical + ndtri(WANTED_POWER) * np.sqrt(1 + critical**2 / (2 * df))
    return np.asarray(min_log2fc + margin * estimates.standard_error)
