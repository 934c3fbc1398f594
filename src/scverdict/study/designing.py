"""Working out the design of one contrast from the samples of one cell type."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.errors import Skip, listing
from scverdict.study.batches import (
    batch_terms,
    confounding_message,
    is_one_batch_each,
    separable,
    sharing_batches,
)
from scverdict.study.columns import codes_of
from scverdict.study.contrasts import Contrast
from scverdict.study.describe import describe
from scverdict.study.design import Design, Kind
from scverdict.study.model import independent_columns
from scverdict.study.samples import Samples

_LEAST_SAMPLES = 2
_LEAST_CELLS = 3


@dataclass(frozen=True)
class Rules:
    """What the user said about the design."""

    cells_are_replicates: bool
    has_donors: bool
    batches_by_name: bool
    continuous: frozenset[str]


@dataclass(frozen=True)
class Layout:
    design: Design
    #: For each sample given, its row of the design, or -1.
    member: Ints
    warnings: tuple[str, ...] = ()


def lay_out(samples: Samples, contrast: Contrast, rules: Rules) -> Layout:
    """The first of these that can estimate the contrast, or else `Skip` with the reason.

    1. All conditions in one model, since the others help to estimate the variance.
    2. Only the contrast's own conditions.
    3. Those, with batches as the replicates, where the batch effect cannot be taken out.
    """
    _check_sizes(samples, contrast, rules)
    n_samples = len(samples.table)
    involved = np.flatnonzero(contrast.involved(samples.table))
    if len(involved) < n_samples:
        try:
            return Layout(_design(samples, contrast, rules), np.arange(n_samples))
        except Skip:
            pass

    warnings = []
    rows = involved
    if (
        not rules.cells_are_replicates
        and _repeats(samples.take(rows))
        and not _paired(samples.take(rows), contrast)
    ):
        rows = involved[_one_per_donor(samples.take(involved))]
        left_out = samples.table["sample"].iloc[np.setdiff1d(involved, rows)]
        warnings.append(
            "Too few donors are in both conditions to pair on, and one donor cannot be two replicates. "
            f"Left out: {listing(left_out)}."
        )
    chosen = samples.take(rows)
    member = np.full(n_samples, -1)
    member[rows] = np.arange(len(rows))
    _check_sizes(chosen, contrast, rules)
    try:
        return Layout(_design(chosen, contrast, rules), member, tuple(warnings))
    except _BatchInTheWay as reason:
        assert chosen.batches is not None
        member[rows] = sharing_batches(chosen.batches, _groups(chosen.table))
        if member.max() + 1 < len(rows):
            chosen = chosen.merged(member[rows])
        if rules.cells_are_replicates or _shortfall(chosen, contrast, rules):
            raise Skip(confounding_message(samples.take(rows), str(reason))) from None
    design = _design(replace(chosen, batches=None), contrast, rules)
    merged = (
        "Samples of one batch and condition are summed, and the" if len(design.tested) < len(rows) else "The"
    )
    warnings.append(
        "Too few batches hold both conditions to take the batch effect out. "
        f"{merged} differences between batches count as noise between replicates."
    )
    return Layout(
        replace(design, description=f"{design.description} {warnings[-1]}"), member, tuple(warnings)
    )


class _BatchInTheWay(Skip):
    """The contrast could be estimated, but for the batch term."""


def _shortfall(samples: Samples, contrast: Contrast, rules: Rules) -> str | None:
    """What is lacking, if any group is too small."""
    table = samples.table
    noun, least = ("cells", _LEAST_CELLS) if rules.cells_are_replicates else ("samples", _LEAST_SAMPLES)
    size = table["cells"].to_numpy() if rules.cells_are_replicates else np.ones(len(table), int)
    counts = {name: int(size[members].sum()) for name, members in contrast.groups(table).items()}
    least += contrast.levels is None  # a line through two points leaves no residual
    if min(counts.values()) >= least:
        return None
    found = ", ".join(f"{count} in {name or 'all'}" for name, count in counts.items())
    return f"needs {least} or more {noun} per group, and has {found}"


def _check_sizes(samples: Samples, contrast: Contrast, rules: Rules) -> None:
    lacking = _shortfall(samples, contrast, rules)
    if lacking is None:
        return
    message = f"The comparison {lacking}."
    if not all(members.any() for members in contrast.groups(samples.table).values()):
        raise Skip(message)
    if not rules.cells_are_replicates:
        message += " For an exploratory test without replicates, pass --cells-are-replicates."
    if samples.batches is not None and not separable(samples.batches, *contrast.terms(samples.table)):
        message = f"{message} {confounding_message(samples, 'Batch and condition are also confounded')}"
    raise Skip(message)


def _repeats(samples: Samples) -> bool:
    return bool(samples.table["donor"].duplicated().any())


def _paired(samples: Samples, contrast: Contrast) -> bool:
    """Whether donors seen more than once can answer the contrast, and are not far outnumbered by the rest."""
    donor = codes_of(samples.table["donor"], by_name=False)
    structure, tested = contrast.terms(samples.table)
    if not _estimable(donor, structure, tested, len(donor)):
        return False
    involved = contrast.involved(samples.table)
    repeated = np.bincount(donor[involved], minlength=len(donor))[donor] > 1
    pairs = len(np.unique(donor[repeated]))
    singles = min((members & ~repeated).sum() for members in contrast.groups(samples.table).values())
    return bool(pairs >= _LEAST_SAMPLES and 2 * pairs >= singles / (1 if contrast.levels else 2))


def _one_per_donor(samples: Samples) -> Ints:
    """Each donor keeps its sample in the group that has the fewest so far."""
    table = samples.table.reset_index(drop=True)
    group = _groups(table)
    keep = ~table["donor"].duplicated(keep=False).to_numpy()
    for rows in table[~keep].groupby("donor", sort=False).groups.values():
        keep[min(rows, key=lambda row: (keep & (group == group[row])).sum())] = True
    return np.flatnonzero(keep)


def _groups(table: pd.DataFrame) -> Ints:
    return np.asarray(table.groupby([key for key in ("condition", "interaction") if key in table]).ngroup())


def _estimable(block: Ints, others: Floats, tested: Floats, n_observations: int) -> bool:
    adds = independent_columns(block, np.column_stack([others, tested]))
    return bool(adds[-1] and n_observations > block.max() + 1 + sum(adds))


def _design(samples: Samples, contrast: Contrast, rules: Rules) -> Design:
    table = samples.table
    structure, tested = contrast.terms(table)
    donor = codes_of(table["donor"], rules.batches_by_name)
    if rules.cells_are_replicates:
        size = int(table["cells"].sum())
        paired = rules.has_donors and _estimable(donor, structure, tested, size)
    else:
        size, paired = len(table), _repeats(samples)
        if paired and not _paired(samples, contrast):
            raise Skip("Too few donors are in both conditions to pair on.")
    block = donor if paired else np.zeros(len(table), int)
    if not _estimable(block, structure, tested, size):
        raise Skip("The samples are too few, or too alike in their conditions, to estimate the effect.")

    adjusters = np.empty((len(table), 0))
    used, redundant = [], []
    for name, terms in samples.covariates.items():
        adds = any(
            independent_columns(block, np.hstack([structure, adjusters, terms]))[::-1][: terms.shape[1]]
        )
        if adds:
            adjusters = np.hstack([adjusters, terms])
        if not _estimable(block, np.hstack([structure, adjusters]), tested, size):
            raise Skip(
                f"Covariate {name!r} cannot be separated from the condition, or leaves too few samples to "
                "estimate the noise. Leave it out."
            )
        scale = "continuous" if name in rules.continuous else "categorical"
        (used if adds else redundant).append(f"{name!r} ({scale})")

    has_batches = False
    if samples.batches is not None and (rules.has_donors or rules.cells_are_replicates):
        has_batches = bool(samples.batches.any().sum() > 1)
        if not separable(samples.batches, structure, tested):
            raise _BatchInTheWay("Batch and condition are confounded")
        terms = batch_terms(samples.batches)
        if not any(independent_columns(block, terms)):
            redundant.append("batch")
        else:
            used.append("batch")
            if is_one_batch_each(samples.batches) and not paired:
                block = codes_of(table["batch"], rules.batches_by_name)
            else:
                adjusters = np.hstack([adjusters, terms])
            if not _estimable(block, np.hstack([structure, adjusters]), tested, size):
                raise _BatchInTheWay("Batch is too closely tied to the condition")

    kind: Kind = "cells" if rules.cells_are_replicates else "paired" if paired else "nested"
    return Design(
        kind=kind,
        samples=table.drop(columns="cell_type").reset_index(drop=True),
        donor=donor,
        block=block,
        adjusters=adjusters,
        structure=structure,
        tested=tested,
        side=contrast.side(table),
        description=describe(table, contrast, kind, rules.has_donors, ["donor"] * paired + used, redundant),
        has_batches=has_batches,
    )
