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
from scverdict.errors import InputError
from scverdict.stats.kernel import kernel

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
    control_donors: int = 5
    case_donors: int = 5
    genes: int = 2000
    #: The median number of cells of one type in a sample, and its spread between samples.
    cells: int = 100
    cells_sd: float = 0.5
    #: The mean count per gene and cell, and the median negative binomial dispersion between cells.
    depth: float = 0.7
    dispersion: float = 0.4
    #: The median gene's spread between donors, and between a donor's samples (donor × condition).
    donor_sd: float = 0.2
    response_sd: float = 0.1
    #: How much those two spreads differ between genes.
    gene_sd: float = 0.5
    #: Donor effects follow Student's t with these degrees of freedom; None makes them normal.
    tail_df: float | None = 8
    #: The spread of case samples over that of controls; if paired, it acts on donor × condition alone.
    case_sd_ratio: float = 1.0
    #: The same for the first case donor alone, who is an outlier if this is well above 1.
    outlier_sd_ratio: float = 1.0
    de_share: float = 0.1
    #: The share of the changed genes that are higher in cases.
    up_share: float = 0.5
    #: The median absolute log2 fold change of a changed gene.
    log2fc: float = 1.0
    #: The share of a case cell's counts that five genes take over.
    composition_shift: float = 0.0
    #: Donors are dealt to batches in turn, on each side.
    batches: int = 1
    batch_sd: float = 0.2
    #: The same genes change in every cell type.
    cell_types: int = 1
    #: The first cell type's number of cells in cases over that in controls.
    abundance_ratio: float = 1.0

    def __post_init__(self) -> None:
        if self.design not in ("paired", "nested"):
            raise InputError(f"design must be 'paired' or 'nested', not {self.design!r}.")
        for name, value in vars(self).items():
            if name in ("de_share", "up_share"):
                valid, wanted = 0 <= value <= 1, "from 0 to 1"
            elif name == "composition_shift":
                valid, wanted = 0 <= value < 1, "at least 0 and below 1"
            elif name == "tail_df":
                valid, wanted = value is None or value > 2, "above 2"
            elif name.endswith("_sd"):
                valid, wanted = value >= 0, "0 or more"
            else:
                valid, wanted = name == "design" or value > 0, "above 0"
            if not valid:
                raise InputError(f"{name} must be {wanted}, not {value}.")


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
            "group": pd.Categorical.from_codes(is_case[sample].astype(int), ["control", "case"]),
            "batch": _named("batch", batch[sample]),
            "cell_type": _named("type", cell_types),
        },
        index=[f"cell{number + 1}" for number in range(len(sample))],
    )
    var = pd.DataFrame({"true_log2fc": log2fc}, [f"gene{number + 1}" for number in range(settings.genes)])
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
            count = 0
            while left > mass > 1e-300:
                left -= mass
                mass *= odds * (count + shape) / (count + 1)
                count += 1
            counts[cell, gene] = count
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
    return pd.Categorical.from_codes(codes, [f"{prefix}{number + 1}" for number in range(codes.max() + 1)])
