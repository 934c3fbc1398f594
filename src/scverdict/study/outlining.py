"""Deciding, for each cell type and contrast, which samples and genes take part, and under what design."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats, Ints
from scverdict.core.fixed_design import NEITHER, FixedDesign
from scverdict.errors import InputError, Skip, listing
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.study import passes
from scverdict.study.cells import Cells
from scverdict.study.contrasts import Contrast
from scverdict.study.designing import Rules, lay_out
from scverdict.study.gene_filter import testable_genes
from scverdict.study.read.spool import CellCounts
from scverdict.study.replicates import shortfall
from scverdict.study.samples import Samples
from scverdict.study.study import Note, NoteKind, Outline, pool

#: Depth tracks the condition when they correlate this well, and it differs this many times between the ends.
_DEPTH_CORRELATION, _DEPTH_RATIO = 0.7, 1.5


@dataclass(frozen=True)
class Grouped:
    """The chosen cells, grouped into samples and summed."""

    counts: CellCounts
    cells: Cells
    rows: Ints  #: each chosen cell's row of `counts`
    samples: Samples
    sample: Ints  #: each chosen cell's row of `samples`
    tally: passes.Tally

    def has_counts(self, rows: Ints, genes: Flags) -> Flags:
        """Whether each of these rows of `counts` has a count in any of these genes."""
        found = genes[self.tally.top_gene[rows]]
        found[~found] = passes.has_counts(self.counts, rows[~found], genes)
        return found


def outline_all(
    grouped: Grouped, contrasts: list[Contrast], options: Options, notes: list[Note]
) -> list[Outline]:
    """Adds what is dropped or skipped to `notes`, and stops if nothing can be tested."""
    table = grouped.samples.table
    rules = Rules(
        cells_are_replicates=False,
        has_donors=options.donor is not None,
        batches_by_name=RECIPES[options.recipe].batches_by_name,
        continuous=frozenset(grouped.cells.covariates.select_dtypes("number")),
    )
    size = table["cells"].to_numpy()
    largest_first = np.lexsort((-np.bincount(grouped.sample, grouped.tally.total[grouped.rows]), -size))
    outlines, skips = [], []
    for cell_type in table["cell_type"].unique():
        rows = largest_first[table["cell_type"].to_numpy()[largest_first] == cell_type]
        large = rows[size[rows] >= options.min_cells]
        counted = table.iloc[large]
        on_cells = [_on_cells(counted, contrast, options) for contrast in contrasts]
        if not all(on_cells):
            notes += _missing_samples(table, cell_type, options.min_cells)
        for contrast, cells_are_replicates in zip(contrasts, on_cells, strict=True):
            own_rules = replace(rules, cells_are_replicates=cells_are_replicates)
            try:
                outline, said = _outline(
                    grouped, rows if cells_are_replicates else large, contrast, own_rules, options
                )
            except Skip as reason:
                skips.append(Note("skipped", str(reason), cell_type, contrast.name))
                continue
            outlines.append(outline)
            notes += [Note(kind, message, cell_type, contrast.name) for kind, message in said]
    if not outlines:
        raise InputError(_nothing_to_test(skips, int((size < options.min_cells).sum()), options))
    notes += skips
    return outlines


def _on_cells(samples: pd.DataFrame, contrast: Contrast, options: Options) -> bool:
    """Named donors stay the replicates wherever there are enough of them."""
    if not options.cells_are_replicates or options.donor is None:
        return options.cells_are_replicates
    return shortfall(samples, contrast, cells_are_replicates=False) is not None


def _missing_samples(table: pd.DataFrame, cell_type: str, least: int) -> Iterator[Note]:
    names, own = table["sample"].to_numpy(), table["cell_type"].to_numpy() == cell_type
    cells = zip(names[own], table["cells"].to_numpy()[own], strict=True)
    if sizes := [f"{name!r} ({size})" for name, size in cells if size < least]:
        yield Note("dropped", f"Samples with fewer than {least} cells: {', '.join(sizes)}.", cell_type)
    if absent := set(names).difference(names[own]):
        yield Note("dropped", f"Samples with no cells of this type: {listing(sorted(absent))}.", cell_type)


def _nothing_to_test(skips: list[Note], n_small: int, options: Options) -> str:
    first = skips[0]
    message = first.message
    if len(skips) > 1:
        where = f"In {first.cell_type!r}, {first.contrast}"
        message = f"None of the {len(skips)} comparisons can be made. {where}: {message}"
    if n_small and not options.cells_are_replicates:
        message += f" ({n_small:,} samples do not count, as they are below --min-cells {options.min_cells}.)"
    return message


def _outline(
    grouped: Grouped, rows: Ints, contrast: Contrast, rules: Rules, options: Options
) -> tuple[Outline, list[tuple[NoteKind, str]]]:
    layout = lay_out(grouped.samples.take(rows), contrast, rules)
    design = layout.design
    sample_of_row = np.full(len(grouped.samples.table), -1)
    sample_of_row[rows] = layout.member
    sums, detected = (pool(by_row, sample_of_row) for by_row in (grouped.tally.sums, grouped.tally.detected))
    genes = testable_genes(sums, detected, design, RECIPES[options.recipe])
    if not genes.any():
        raise Skip("No gene has enough counts to be tested.")
    if (empty := np.flatnonzero(sums @ genes == 0)).size:
        outline, said = _outline(grouped, rows[~np.isin(layout.member, empty)], contrast, rules, options)
        names = listing(design.samples["sample"][empty])
        return outline, [("dropped", f"Samples with no counts in the tested genes: {names}."), *said]

    said = [("warning", warning) for warning in (*layout.warnings, *_warnings(design, sums))]
    if not genes.all():
        said.append(
            ("dropped", f"{(~genes).sum():,} of {len(genes):,} genes have too few counts to be tested.")
        )
    cell_rows = grouped.rows[sample_of_row[grouped.sample] >= 0]
    if n_empty := int((~grouped.has_counts(cell_rows, genes)).sum()):
        said.append(("dropped", f"{n_empty:,} cells have no counts in the tested genes."))
    cell_type = grouped.samples.table["cell_type"].iloc[rows[0]]
    return Outline(cell_type, contrast.name, design, np.flatnonzero(genes), sample_of_row), said


def _warnings(design: FixedDesign, sums: Floats) -> Iterator[str]:
    if design.kind == "cells":
        yield "Cells are taken as replicates, so the results are exploratory."
    compared = np.ones(len(sums), bool) if design.side is None else design.side != NEITHER
    single = compared & (np.bincount(design.donor)[design.donor] == 1)
    if design.kind == "paired" and single.any():
        names = listing(design.samples["sample"][single])
        yield f"Samples with no other of their donor to compare with: {names}."
    tested = design.tested[compared]
    depth = np.log(sums.sum(axis=1) / design.samples["cells"].to_numpy())[compared]
    ratio = np.exp(abs(np.cov(tested, depth)[0, 1]) / tested.var(ddof=1) * np.ptp(tested))
    if ratio >= _DEPTH_RATIO and abs(np.corrcoef(tested, depth)[0, 1]) >= _DEPTH_CORRELATION:
        yield f"Depth tracks the condition: counts per cell differ {ratio:.1f}-fold, which may confound it."
