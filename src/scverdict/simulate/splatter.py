"""The splat model of splatter (Zappia 2017), with two groups across batches, as Nguyen 2023 used it."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData
from scipy.sparse import csc_array, csr_array, vstack

from scverdict.arrays import Floats
from scverdict.simulate.labelled import detected_in_every_batch, labelled_study
from scverdict.simulate.limits import count, number, share

_CELLS_PER_BLOCK = 500


@dataclass(frozen=True)
class SplatterSettings:
    """The defaults are the paper's two batches at depth 77 with a large batch effect."""

    genes: int = count(5000)
    batch_cells: tuple[int, ...] = count((300, 750))
    #: The chance that a cell is a control, which is splatter's Group1.
    control_share: float = share(0.3)
    #: The chance that a gene changes, for each of the two groups.
    de_share: float = share(0.1)
    de_down_share: float = share(0.4)
    #: Both the location and the scale of the log factors (facLoc and facScale).
    de_effect: float = number(0.2, 0, 5)
    batch_effect: float = number(0.4, 0, 5)
    library_location: float = number(11.0, 0, 18)
    library_scale: float = number(0.2, 0, 2)
    #: The log mean at which half of the counts drop out; None for no dropout.
    dropout_midpoint: float | None = number(3.7, -50, 50)
    #: Genes with this share of zeros in any batch are left out; 1 keeps them all.
    max_zero_rate: float = share(0.95)
    #: After the gene filter, counts are divided by this and rounded up.
    count_divisor: float = number(1.0, 1)


def _factors(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    chosen: float,
    down: float,
    location: float,
    scale: float,
) -> Floats:
    sign = np.where(rng.random(shape) < down, -1, 1) * (rng.random(shape) < chosen)
    return np.exp(sign * np.abs(rng.normal(location, scale, shape)))


def simulate(settings: SplatterSettings, seed: int) -> AnnData:
    """Gamma-Poisson counts about gene mean × batch factor × group factor, scaled to each cell's library."""
    rng = np.random.default_rng(seed)
    genes, n_batches = settings.genes, len(settings.batch_cells)
    gene_mean = rng.gamma(0.6, 1 / 0.3, genes)
    outlier = _factors(rng, (genes,), 0.05, 0, 4, 0.5)
    gene_mean = np.where(outlier != 1, np.median(gene_mean) * outlier, gene_mean)
    by_batch = _factors(rng, (n_batches, genes), 1, 0.5, settings.batch_effect, settings.batch_effect)
    if n_batches == 1:
        by_batch[:] = 1
    by_group = _factors(
        rng, (2, genes), settings.de_share, settings.de_down_share, settings.de_effect, settings.de_effect
    )
    noise = np.sqrt(60 / rng.chisquare(60, genes))
    batch = np.repeat(np.arange(n_batches), settings.batch_cells)
    is_case = rng.random(len(batch)) >= settings.control_share
    library_size = rng.lognormal(settings.library_location, settings.library_scale, len(batch))

    blocks = []
    for start in range(0, len(batch), _CELLS_PER_BLOCK):
        cells = slice(start, start + _CELLS_PER_BLOCK)
        mean = gene_mean * by_batch[batch[cells]] * by_group[is_case[cells].astype(int)]
        mean *= (library_size[cells] / mean.sum(axis=1))[:, None]
        squared_bcv = ((0.1 + mean**-0.5) * noise) ** 2
        rate = rng.gamma(1 / squared_bcv, mean * squared_bcv)
        if settings.dropout_midpoint is not None:
            rate[rng.random(rate.shape) * (1 + rate * np.exp(-settings.dropout_midpoint)) < 1] = 0
        blocks.append(csr_array(rng.poisson(rate)))
    study = labelled_study(vstack(blocks), is_case, batch, np.log2(by_group[1] / by_group[0]))
    return filtered(study, settings)


def filtered(study: AnnData, settings: SplatterSettings) -> AnnData:
    """What the paper does to splatter's output: the gene filter, then the division of the counts."""
    batch = study.obs["batch"].cat.codes.to_numpy()
    study = study[:, detected_in_every_batch(csc_array(study.X), batch, settings.max_zero_rate)].copy()
    study.X.data[:] = np.ceil(study.X.data / settings.count_divisor)
    return study
