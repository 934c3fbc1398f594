"""The simulation of Li 2023, which follows Linnorm's RnaXSim (Yip 2017).

Gene means and the mean-variance law come from a template study; here each template is the summary that
RnaXSim fits to it. Genes counted as unchanged do change a little, as in the original.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from anndata import AnnData
from scipy.special import ndtri, stdtr

from scverdict.arrays import Floats
from scverdict.simulate.labelled import labelled_study
from scverdict.simulate.limits import count, number
from scverdict.stats.fdr import ALPHA


@dataclass(frozen=True)
class _Template:
    #: The gene mean at 5, 25, 50, 75 and 95%.
    means: tuple[float, ...]
    #: Intercept and slope of ln variance, and of ln negative binomial size, on ln mean.
    variance: tuple[float, float]
    size: tuple[float, float]


_TEMPLATES = {
    "SEQC": _Template((3.1, 9.4, 57, 216, 777), (-0.19, 1.02), (8.1, 0.48)),
    "Islam": _Template((794, 2278, 4389, 9162, 39152), (0.76, 1.86), (0.58, 0.01)),
}


@dataclass(frozen=True)
class LiSettings:
    #: SEQC is the paper's study one ("excess zeros"), and Islam its study two.
    template: Literal["SEQC", "Islam"] = "SEQC"
    distribution: Literal["negative_binomial", "poisson", "lognormal"] = "negative_binomial"
    genes: int = count(1000)
    cells_per_group: int = number(15, 2)
    de_share: float = number(0.1, 0, 0.9)


def _draw(settings: LiSettings, mean: Floats, rng: np.random.Generator) -> Floats:
    template = _TEMPLATES[settings.template]
    if settings.distribution == "lognormal":
        spread = np.log1p(np.exp(template.variance[0]) * mean ** (template.variance[1] - 2))
        return rng.lognormal(np.log(mean) - spread / 2, np.sqrt(spread))
    if settings.distribution == "negative_binomial":
        size = np.exp(template.size[0]) * mean ** template.size[1]
        mean = rng.gamma(size, mean / size)
    return rng.poisson(mean).astype(float)


def _detectable_fold_change(settings: LiSettings, rng: np.random.Generator) -> float:
    """The fold change in [1, 5] at which a t-test of ln(1 + count) has mean p = 0.05 for the median gene."""
    cells = settings.cells_per_group
    mean = np.full((100, cells), _TEMPLATES[settings.template].means[2])
    low, high = 1.0, 5.0
    for _ in range(14):
        fold = (low + high) / 2
        first, second = np.log1p(_draw(settings, np.array([mean, mean * fold]), rng))
        variance = (first.var(axis=1, ddof=1) + second.var(axis=1, ddof=1)) / cells
        t = np.abs(first.mean(axis=1) - second.mean(axis=1)) / np.sqrt(variance + 1e-300)
        low, high = (fold, high) if 2 * stdtr(2 * cells - 2, -t).mean() > ALPHA else (low, fold)
    return fold


def _log_fold_changes(settings: LiSettings, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
    """Normal log fold changes, and which are the outer ones that count as changed.

    Their spread is the one at which Benjamini-Hochberg, with the detectable change as two standard errors,
    calls just the changed share.
    """
    changed_share = max(settings.de_share, 1 / settings.genes / 2)
    standard_error = np.log(_detectable_fold_change(settings, rng)) / 2
    spread = standard_error * ndtri(ALPHA * changed_share / 2) / ndtri(changed_share / 2)
    change = rng.normal(0, spread, settings.genes)
    rank, n_changed = change.argsort().argsort(), round(settings.de_share * settings.genes)
    return change, (rank < n_changed // 2) | (rank >= settings.genes - (n_changed + 1) // 2)


def simulate(settings: LiSettings, seed: int) -> AnnData:
    """`var` also has applied_log2fc, the change that every gene got, whether it counts as changed or not."""
    rng = np.random.default_rng(seed)
    known = np.log(_TEMPLATES[settings.template].means)
    ends = known[0] - (known[1] - known[0]) / 4, known[-1] + (known[-1] - known[-2]) / 4
    quantiles = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
    log_mean = np.interp(rng.random(settings.genes), quantiles, [ends[0], *known, ends[1]])
    change, changed = _log_fold_changes(settings, rng)
    is_case = np.repeat([False, True], settings.cells_per_group)
    acts_on_case = rng.random(settings.genes) < 0.5
    values = _draw(settings, np.exp(log_mean + change * np.equal.outer(is_case, acts_on_case)), rng)
    counts = np.floor(values * 2 ** rng.uniform(-0.5, 0, (len(is_case), 1))).astype(np.int64)
    applied = np.where(acts_on_case, change, -change) / np.log(2)
    study = labelled_study(counts, is_case, np.zeros(len(is_case), int), np.where(changed, applied, 0.0))
    study.var["applied_log2fc"] = applied
    return study
