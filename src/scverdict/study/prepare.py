"""From the input to a checked study and its comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError, Skip, listing
from scverdict.options import Options
from scverdict.recipes import RECIPES, Recipe
from scverdict.study import passes
from scverdict.study.cells import Cells, choose_cells
from scverdict.study.columns import as_labels
from scverdict.study.comparison import Comparison
from scverdict.study.contrasts import Contrast, list_contrasts
from scverdict.study.designing import Rules, lay_out
from scverdict.study.gene_filter import testable_genes
from scverdict.study.read import RawStudy, read_counts
from scverdict.study.read.table import find_column
from scverdict.study.samples import Samples, commonest, covariate_terms, group_cells
from scverdict.study.study import Note, NoteKind, Outline, Study, pool

if TYPE_CHECKING:
    from os import PathLike

    from anndata import AnnData

Data: TypeAlias = "AnnData | str | PathLike[str]"

MOST_SAMPLES = 200_000
_SEX_COLUMNS = ("sex", "gender")


@dataclass(frozen=True)
class _Grouped:
    """The chosen cells, grouped into samples and summed."""

    counts: csr_array
    cells: Cells
    rows: Ints  #: each chosen cell's row of `counts`
    samples: Samples
    sample: Ints  #: each chosen cell's row of `samples`
    tally: passes.Tally


def prepare(data: Data, options: Options) -> tuple[Study, Iterator[Comparison]]:
    """Every check is made before this returns; each comparison's cells are gathered only when asked for."""
    raw = read_counts(data, options)
    cells = choose_cells(raw, options)
    stored_condition = raw.cells[find_column(raw.cells, str(options.condition), "column")]
    contrasts = list_contrasts(cells.labels, stored_condition, options)
    samples, sample = group_cells(cells)
    if len(samples.table) > MOST_SAMPLES:
        raise InputError(
            f"Cell types, donors and conditions form {len(samples.table):,} samples, and the limit is "
            f"{MOST_SAMPLES:,}. Does one of those columns differ from cell to cell?"
        )
    rows = cells.labels.index.to_numpy()
    grouped = _Grouped(raw.counts, cells, rows, samples, sample, passes.tally(raw.counts, rows, sample))
    notes = [*raw.notes, *cells.notes, *_pooling_notes(grouped)]
    if options.cells_are_replicates:
        notes.append(Note("warning", "Cells are taken as replicates, so all results are exploratory."))
    outlines = _outlines(grouped, contrasts, options, notes)
    study = _study(raw, grouped, outlines, notes, options)
    return study, (_comparison(grouped, outline, options) for outline in outlines)


def _pooling_notes(grouped: _Grouped) -> Iterator[Note]:
    labels = grouped.cells.labels
    if "sample" in labels and labels["sample"].groupby(grouped.sample).nunique().max() > 1:
        yield Note("info", "A donor's samples in one condition are pooled, as the donor is the replicate.")
    for name, column in grouped.cells.covariates.items():
        if column.groupby(grouped.sample).nunique().max() > 1:
            yield Note("info", f"Covariate {name!r} varies within samples; sample-aware tests use its mean.")


def _outlines(
    grouped: _Grouped, contrasts: list[Contrast], options: Options, notes: list[Note]
) -> list[Outline]:
    table, recipe = grouped.samples.table, RECIPES[options.recipe]
    rules = Rules(
        cells_are_replicates=options.cells_are_replicates,
        has_donors=options.donor is not None,
        batches_by_name=recipe.batches_by_name,
        continuous=frozenset(grouped.cells.covariates.select_dtypes("number")),
    )
    size = table["cells"].to_numpy()
    large = (size >= options.min_cells) | options.cells_are_replicates
    largest_first = np.lexsort((-grouped.tally.sums.sum(axis=1), -size))
    outlines, skips = [], []
    for cell_type in table["cell_type"].unique():
        of_type = table["cell_type"].to_numpy() == cell_type
        if (small := table[of_type & ~large]).size:
            sizes = ", ".join(
                f"{name!r} ({count})" for name, count in zip(small["sample"], small["cells"], strict=True)
            )
            notes.append(
                Note("dropped", f"Samples with fewer than {options.min_cells} cells: {sizes}.", cell_type)
            )
        if absent := set(table["sample"]).difference(table["sample"][of_type]):
            notes.append(
                Note("dropped", f"Samples with no cells of this type: {listing(sorted(absent))}.", cell_type)
            )
        rows = largest_first[(of_type & large)[largest_first]]
        for contrast in contrasts:
            try:
                outlines.append(_outline(grouped, rows, cell_type, contrast, rules, recipe, notes))
            except Skip as reason:
                skips.append(Note("skipped", str(reason), cell_type, contrast.name))
    if not outlines:
        raise InputError(_nothing_to_test(skips, int((~large).sum()), options))
    notes += skips
    return outlines


def _nothing_to_test(skips: list[Note], n_small: int, options: Options) -> str:
    first = skips[0]
    where = f"None of the {len(skips)} comparisons can be made. In {first.cell_type!r}, {first.contrast}: "
    small = (
        f" ({n_small:,} samples have fewer than {options.min_cells} cells and do not count; see --min-cells.)"
    )
    return where * (len(skips) > 1) + first.message + small * bool(n_small)


def _outline(
    grouped: _Grouped,
    rows: Ints,
    cell_type: str,
    contrast: Contrast,
    rules: Rules,
    recipe: Recipe,
    notes: list[Note],
) -> Outline:
    def note(kind: NoteKind, message: str) -> None:
        notes.append(Note(kind, message, cell_type, contrast.name))

    layout = lay_out(grouped.samples.take(rows), contrast, rules)
    sample_of_row = np.full(len(grouped.samples.table), -1)
    sample_of_row[rows] = layout.member
    sums, detected = (pool(by_row, sample_of_row) for by_row in (grouped.tally.sums, grouped.tally.detected))
    genes = testable_genes(sums, detected, layout.design, recipe)
    if not genes.any():
        raise Skip("No gene has enough counts to be tested.")
    if (empty := np.flatnonzero(sums @ genes == 0)).size:
        note(
            "dropped",
            f"Samples with no counts in the tested genes: {listing(layout.design.samples['sample'][empty])}.",
        )
        return _outline(
            grouped, rows[~np.isin(layout.member, empty)], cell_type, contrast, rules, recipe, notes
        )
    for warning in layout.warnings:
        note("warning", warning)
    if not genes.all():
        note("dropped", f"{(~genes).sum():,} of {len(genes):,} genes have too few counts to be tested.")
    cell_rows = grouped.rows[sample_of_row[grouped.sample] >= 0]
    if n_empty := int((~passes.has_counts(grouped.counts, cell_rows, genes)).sum()):
        note("dropped", f"{n_empty:,} cells have no counts in the tested genes.")
    return Outline(cell_type, contrast.name, layout.design, np.flatnonzero(genes), sample_of_row)


def _study(
    raw: RawStudy, grouped: _Grouped, outlines: list[Outline], notes: list[Note], options: Options
) -> Study:
    table = grouped.samples.table
    covariates = {
        name: commonest(column, grouped.sample) for name, column in grouped.cells.covariates.items()
    }
    if options.interaction:
        covariates[options.interaction] = table["interaction"]
    sex = next((name for name in raw.cells if str(name).strip().casefold() in _SEX_COLUMNS), None)
    return Study(
        genes=raw.genes.reset_index(drop=True),
        samples=table.drop(columns="interaction", errors="ignore").assign(
            used=np.any([outline.sample_of_row >= 0 for outline in outlines], axis=0)
        ),
        covariates=pd.DataFrame(covariates, index=table.index),
        recorded_sex=None
        if sex is None
        else commonest(pd.Series(as_labels(raw.cells[sex])[grouped.rows]), grouped.sample),
        sums=grouped.tally.sums,
        detected=grouped.tally.detected,
        outlines=tuple(outlines),
        notes=tuple(notes),
    )


def _comparison(grouped: _Grouped, outline: Outline, options: Options) -> Comparison:
    tested = np.zeros(grouped.counts.shape[1], bool)
    tested[outline.gene_rows] = True
    chosen = np.flatnonzero(outline.sample_of_row[grouped.sample] >= 0)
    chosen = chosen[passes.has_counts(grouped.counts, grouped.rows[chosen], tested)]
    rows, sample = grouped.rows[chosen], outline.sample_of_row[grouped.sample[chosen]]
    order = np.lexsort((grouped.tally.fingerprint[rows], grouped.tally.total[rows], sample))
    chosen, rows, sample = chosen[order], rows[order], sample[order].astype(np.int32)

    detected = (outline.sample_of_row >= 0) @ grouped.tally.detected
    counts = passes.by_gene(grouped.counts, rows, outline.gene_rows, detected[outline.gene_rows])
    terms: list[Floats] = [
        covariate_terms(column.iloc[chosen]) for _, column in grouped.cells.covariates.items()
    ]
    identity = np.random.SeedSequence([options.seed, *counts.shape, counts.nnz])
    return Comparison(
        cell_type=outline.cell_type,
        contrast=outline.contrast,
        counts=counts,
        gene_rows=outline.gene_rows,
        cell_rows=rows,
        sample=sample,
        batch=_batch_codes(grouped.cells.labels, chosen, outline.design.donor[sample], options),
        covariates=np.hstack([np.empty((len(rows), 0)), *terms]),
        design=outline.design,
        seed=int(identity.generate_state(1)[0] >> 1),
    )


def _batch_codes(labels: pd.DataFrame, chosen: Ints, donor: Ints, options: Options) -> Ints:
    if "batch" in labels:
        codes = labels["batch"].cat.codes.to_numpy()[chosen]
        batch = pd.factorize(codes, sort=RECIPES[options.recipe].batches_by_name)[0]
        if batch.any():
            return np.asarray(batch, np.int32)
    return donor.astype(np.int32)
