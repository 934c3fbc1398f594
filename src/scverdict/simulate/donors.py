"""Studies in which donors differ, and differ in how they respond.

A cell's count of a gene is negative binomial, and its log mean is the sum of the cell's log size, the gene's
level in that cell type, and the effects of batch, donor, donor × condition and condition.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_array, vstack

from scverdict.arrays import Floats, Ints
from scverdict.core.kernel import kernel
from scverdict.simulate.labelled import CASE, CONTROL
from scverdict.simulate.limits import count, number, share

_CELL_SIZE_SD = 0.45
_GENE_LEVEL_SD = 1.5
_CELL_TYPE_SD = 0.8
_SMALLEST_SAMPLE = 10
_DOMINANT_GENES = 5
_CELLS_AT_ONCE = 256


@dataclass(frozen=True)
class DonorSettings:
    """Standard deviations (`_sd`) are on the natural log scale."""

    #: If paired, donors beyond the smaller of the two numbers are seen in one condition only.
    design: Literal["paired", "nested"] = "nested"
    control_donors: int = count(5)
    case_donors: int = count(5)
    genes: int = count(2000)
    #: The median number of cells of one type in a sample, and its spread between samples.
    cells: int = count(100)
    cells_sd: float = number(0.5, 0)
    #: The mean count per gene and cell, and the median negative binomial dispersion between cells.
    depth: float = number(0.7, 0.001)
    dispersion: float = number(0.4, 0)
    #: The median gene's spread between donors, and between a donor's samples (donor × condition).
    donor_sd: float = number(0.2, 0)
    response_sd: float = number(0.1, 0)
    #: How much those two spreads differ between genes.
    gene_sd: float = number(0.5, 0)
    #: Donor effects follow Student's t with these degrees of freedom; None makes them normal.
    tail_df: float | None = number(8, 2.01)
    #: The spread of case samples over that of controls; if paired, it acts on donor × condition alone.
    case_sd_ratio: float = number(1.0, 0)
    #: The same for the first case donor alone, who is an outlier if this is well above 1.
    outlier_sd_ratio: float = number(1.0, 0)
    de_share: float = share(0.1)
    #: The share of the changed genes that are higher in cases.
    up_share: float = share(0.5)
    #: The median absolute log2 fold change of a changed gene.
    log2fc: float = number(1.0, 0.001)
    #: The share of a case cell's counts that five genes take over.
    composition_shift: float = number(0.0, 0, 0.99)
    #: Donors are dealt to batches in turn, on each side.
    batches: int = count(1)
    batch_sd: float = number(0.2, 0)
    #: The same genes change in every cell type.
    cell_types: int = count(1)
    #: The first cell type's number of cells in cases over that in controls.
    abundance_ratio: float = number(1.0, 0)


def simulate(settings: DonorSettings, seed: int) -> AnnData:
    """Sparse counts; `obs` has donor, group, batch and cell_type, and `var` has true_log2fc."""
    rng = np.random.default_rng(seed)
    donor, is_case, batch = _samples(settings)
    level = rng.normal(0, _GENE_LEVEL_SD, settings.genes)
    level += np.log(settings.depth / np.exp(level).mean())
    dispersion = np.maximum(settings.dispersion * rng.lognormal(0, 0.6, settings.genes), 0.02)
    log2fc = _fold_changes(settings, level, rng)
    shared = level + rng.normal(0, settings.batch_sd, (settings.batches, settings.genes))[batch]
    shared += np.outer(is_case, log2fc * np.log(2))
    # Sequencing depth doesn't follow a cell's RNA content, so genes that rise push the others down.
    total = settings.depth * settings.genes

    blocks, labels = [], []
    for cell_type in range(settings.cell_types):
        rates = shared + _donor_effects(settings, donor, is_case, rng)
        if settings.cell_types > 1:
            rates += rng.normal(0, _CELL_TYPE_SD, settings.genes)
        rates = np.exp(rates)
        rates *= total * rng.lognormal(0, 0.15, (len(donor), 1)) / rates.sum(axis=1, keepdims=True)
        wanted = settings.cells * rng.lognormal(0, settings.cells_sd, len(donor))
        if cell_type == 0:
            wanted[is_case] *= settings.abundance_ratio
        n_cells = np.maximum(wanted.round(), min(_SMALLEST_SAMPLE, settings.cells)).astype(int)
        blocks.append(draw_cells(rates, n_cells, dispersion, rng))
        labels.append(np.repeat([(row, cell_type) for row in range(len(donor))], n_cells, axis=0))

    sample, cell_types = np.concatenate(labels).T
    obs = pd.DataFrame(
        {
            "donor": _named("donor", donor[sample]),
            "group": pd.Categorical.from_codes(is_case[sample].astype(int), [CONTROL, CASE]),
            "batch": _named("batch", batch[sample]),
            "cell_type": _named("type", cell_types),
        },
        index=[f"cell{k + 1}" for k in range(len(sample))],
    )
    var = pd.DataFrame({"true_log2fc": log2fc}, [f"gene{k + 1}" for k in range(settings.genes)])
    return AnnData(vstack(blocks, format="csr"), obs, var)


def draw_cells(rates: Floats, n_cells: Ints, dispersion: Floats, rng: np.random.Generator) -> csr_array:
    """Cells × genes, sample after sample, from each sample's mean counts (`rates`: samples × genes)."""
    sample = np.repeat(np.arange(len(rates)), n_cells)
    size = rng.lognormal(-(_CELL_SIZE_SD**2) / 2, _CELL_SIZE_SD, len(sample))
    blocks = []
    for start in range(0, len(sample), _CELLS_AT_ONCE):
        cells = slice(start, start + _CELLS_AT_ONCE)
        means = size[cells, None] * rates[sample[cells]]
        blocks.append(csr_array(_negative_binomial_quantiles(rng.random(means.shape), means, dispersion)))
    return vstack(blocks, format="csr")


@kernel
def _negative_binomial_quantiles(uniform: Floats, means: Floats, dispersion: Floats) -> Ints:
    counts = np.zeros(means.shape, np.int32)
    for cell in range(means.shape[0]):
        for gene in range(means.shape[1]):
            mean, left = means[cell, gene], uniform[cell, gene]
            if left < 1 - mean:  # P(0) is at least 1 - mean, so most entries need no logarithm
                continue
            shape = 1 / dispersion[gene]
            odds = mean / (mean + shape)
            mass = np.exp(shape * np.log(1 - odds))
            drawn = 0
            while left > mass > 1e-300:
                left -= mass
                mass *= odds * (drawn + shape) / (drawn + 1)
                drawn += 1
            counts[cell, gene] = drawn
    return counts


def _samples(settings: DonorSettings) -> tuple[Ints, np.ndarray, Ints]:
    """Each sample's donor, whether it is a case, and its batch."""
    place = np.concatenate([np.arange(settings.control_donors), np.arange(settings.case_donors)])
    is_case = np.arange(len(place)) >= settings.control_donors
    donor = place if settings.design == "paired" else np.arange(len(place))
    return donor, is_case, place % settings.batches


def _fold_changes(settings: DonorSettings, level: Floats, rng: np.random.Generator) -> Floats:
    changed = rng.permutation(settings.genes)[: round(settings.de_share * settings.genes)]
    sign = np.where(np.arange(len(changed)) < round(settings.up_share * len(changed)), 1, -1)
    log2fc = np.zeros(settings.genes)
    log2fc[changed] = sign * settings.log2fc * rng.lognormal(0, 0.4, len(changed))
    if settings.composition_shift:
        dominant = np.argsort(level)[-_DOMINANT_GENES:]
        case_rate = np.exp(level) * 2**log2fc
        case_rate[dominant] = 0
        gained = case_rate.sum() * settings.composition_shift / (1 - settings.composition_shift)
        log2fc[dominant] = np.log2(1 + gained / np.exp(level[dominant]).sum())
    return log2fc


def _donor_effects(
    settings: DonorSettings, donor: Ints, is_case: np.ndarray, rng: np.random.Generator
) -> Floats:
    """Samples × genes: what the donor and the donor's response add to the log mean."""

    def noise(rows: int, sd: float) -> Floats:
        shape, df = (rows, settings.genes), settings.tail_df
        unit = rng.normal(size=shape) if df is None else rng.standard_t(df, shape) * np.sqrt(1 - 2 / df)
        return sd * unit

    ratio = np.where(is_case, settings.case_sd_ratio, 1.0)
    ratio[settings.control_donors] *= settings.outlier_sd_ratio
    own = noise(donor.max() + 1, settings.donor_sd)[donor]
    if settings.design == "nested":
        own *= ratio[:, None]
    effects = own + ratio[:, None] * noise(len(donor), settings.response_sd)
    # The bound keeps a heavy tail in a variable gene from taking all of a sample's counts.
    return np.clip(effects * rng.lognormal(0, settings.gene_sd, settings.genes), -4, 4)


def _named(prefix: str, codes: Ints) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, [f"{prefix}{k + 1}" for k in range(codes.max() + 1)])
