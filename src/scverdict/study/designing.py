"""Working out the design of one contrast from the samples of one cell type."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from scverdict.arrays import Ints
from scverdict.core.fixed_design import FixedDesign, Kind
from scverdict.core.model import estimable, independent_columns
from scverdict.errors import Skip, listing
from scverdict.study.batches import (
    batch_terms,
    confounding_message,
    is_one_batch_each,
    nearly_confounded,
    separable,
    sharing_batches,
)
from scverdict.study.columns import codes_of
from scverdict.study.contrasts import Contrast
from scverdict.study.describe import describe
from scverdict.study.replicates import (
    group_codes,
    halves_of_donors,
    one_per_donor,
    pairing_is_better,
    shortfall,
)
from scverdict.study.samples import Samples


@dataclass(frozen=True)
class Rules:
    """What the user said about the design."""

    cells_are_replicates: bool
    has_donors: bool
    batches_by_name: bool
    continuous: frozenset[str]


@dataclass(frozen=True)
class Layout:
    design: FixedDesign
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
    if not rules.cells_are_replicates and (halves := halves_of_donors(samples.table, contrast)) is not None:
        layout = lay_out(samples.merged(halves), contrast, rules)
        warning = "Each donor's samples are summed into a low and a high half, as its slope is one replicate."
        return replace(layout, member=layout.member[halves], warnings=(warning, *layout.warnings))
    n_samples = len(samples.table)
    rows = np.flatnonzero(contrast.involved(samples.table))
    if len(rows) < n_samples:
        with suppress(Skip):
            return Layout(_design(samples, contrast, rules), np.arange(n_samples))

    warnings = []
    own = samples.table.iloc[rows]
    if (
        not rules.cells_are_replicates
        and own["donor"].duplicated().any()
        and not pairing_is_better(own, contrast)
    ):
        kept = one_per_donor(own)
        warnings.append(
            "Too few donors are in both conditions to pair on, and one donor cannot be two replicates. "
            f"Left out: {listing(np.delete(own['sample'], kept))}."
        )
        rows = rows[kept]
    chosen = samples.take(rows)
    _check_sizes(chosen, contrast, rules)
    try:
        layout = Layout(_design(chosen, contrast, rules), np.arange(len(rows)))
    except _BatchInTheWay as reason:
        layout = _batches_as_replicates(chosen, contrast, rules, str(reason))
    member = np.full(n_samples, -1)
    member[rows] = layout.member
    return Layout(layout.design, member, (*warnings, *layout.warnings))


class _BatchInTheWay(Skip):
    """The contrast could be estimated, but for the batch term."""


def _batches_as_replicates(samples: Samples, contrast: Contrast, rules: Rules, finding: str) -> Layout:
    assert samples.batches is not None
    member = sharing_batches(samples.batches, group_codes(samples.table))
    units, warning = samples, "The differences between batches count as noise between replicates."
    if member.max() + 1 < len(member):
        units = samples.merged(member)
        units = replace(units, table=units.table.assign(donor=units.table["sample"]))
        warning = f"Samples of one batch and condition are summed into one replicate. {warning}"
    if rules.cells_are_replicates or shortfall(units.table, contrast, cells_are_replicates=False):
        raise Skip(confounding_message(samples, finding))
    design = _design(replace(units, batches=None), contrast, rules)
    warning = f"Too few batches hold both conditions to take the batch effect out. {warning}"
    return Layout(replace(design, description=f"{design.description} {warning}"), member, (warning,))


def _check_sizes(samples: Samples, contrast: Contrast, rules: Rules) -> None:
    lacking = shortfall(samples.table, contrast, rules.cells_are_replicates)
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


def _design(samples: Samples, contrast: Contrast, rules: Rules) -> FixedDesign:
    table = samples.table
    structure, tested = contrast.terms(table)
    donor = codes_of(table["donor"], rules.batches_by_name)
    if rules.cells_are_replicates:
        size = int(table["cells"].sum())
        paired = rules.has_donors and estimable(donor, structure, tested, size)
    else:
        size, paired = len(table), bool(table["donor"].duplicated().any())
        if paired and not pairing_is_better(table, contrast):
            raise Skip("Too few donors are in both conditions to pair on.")
    block = donor if paired else np.zeros(len(table), int)
    if not estimable(block, structure, tested, size):
        raise Skip("The samples are too few, or too alike in their conditions, to estimate the effect.")

    adjusters = np.empty((len(table), 0))
    used = ["donor"] if paired else []
    redundant: list[str] = []
    for name, terms in samples.covariates.items():
        adds = any(
            independent_columns(block, np.hstack([structure, adjusters, terms]))[::-1][: terms.shape[1]]
        )
        if adds:
            adjusters = np.hstack([adjusters, terms])
        if not estimable(block, np.hstack([structure, adjusters]), tested, size):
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
            fits = estimable(block, np.hstack([structure, adjusters]), tested, size)
            if not fits or nearly_confounded(terms, structure, tested):
                raise _BatchInTheWay("Batch is too closely tied to the condition")

    kind: Kind = "cells" if rules.cells_are_replicates else "paired" if paired else "nested"
    return FixedDesign(
        kind=kind,
        samples=table.drop(columns="cell_type").reset_index(drop=True),
        donor=donor,
        block=block,
        adjusters=adjusters,
        structure=structure,
        tested=tested,
        side=contrast.side(table),
        description=describe(table, contrast, kind, rules.has_donors, used, redundant),
        has_batches=has_batches,
    )
