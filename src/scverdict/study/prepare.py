"""From the input to a checked study and its comparisons."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from scverdict.arrays import Floats, Ints
from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.study import passes
from scverdict.study.cells import choose_cells
from scverdict.study.columns import as_labels
from scverdict.study.comparison import Comparison
from scverdict.study.contrasts import list_contrasts
from scverdict.study.gathering import Ungathered
from scverdict.study.outlining import Grouped, outline_all
from scverdict.study.read import RawStudy, read_counts
from scverdict.study.samples import commonest, covariate_terms, group_cells
from scverdict.study.study import Note, Outline, Study

if TYPE_CHECKING:
    from os import PathLike

    from anndata import AnnData

Data: TypeAlias = "AnnData | str | PathLike[str]"

MOST_SAMPLES = 200_000
_SEX_COLUMNS = ("sex", "gender")


def prepare(data: Data, options: Options) -> tuple[Study, Iterator[Comparison]]:
    """Every check is made before this returns; each comparison's cells are gathered only when asked for."""
    raw = read_counts(data, options)
    cells = choose_cells(raw, options)
    contrasts = list_contrasts(cells.labels, cells.stored_condition, options)
    samples, sample = group_cells(cells)
    if len(samples.table) > MOST_SAMPLES:
        raise InputError(
            f"Cell types, donors and conditions form {len(samples.table):,} samples, and the limit is "
            f"{MOST_SAMPLES:,}. Does one of those columns differ from cell to cell?"
        )
    rows = cells.labels.index.to_numpy()
    grouped = Grouped(raw.counts, cells, rows, samples, sample, passes.tally(raw.counts, rows, sample))
    notes = [*raw.notes, *cells.notes, *_pooling_notes(grouped)]
    outlines = outline_all(grouped, contrasts, options, notes)
    study = _study(raw, grouped, outlines, notes, options)
    return study, (_comparison(grouped, outline, options) for outline in outlines)


def _pooling_notes(grouped: Grouped) -> Iterator[Note]:
    labels = grouped.cells.labels
    if "sample" in labels and labels["sample"].groupby(grouped.sample).nunique().max() > 1:
        yield Note("info", "A donor's samples in one condition are pooled, as the donor is the replicate.")
    for name, column in grouped.cells.covariates.items():
        if column.groupby(grouped.sample).nunique().max() > 1:
            yield Note("info", f"Covariate {name!r} varies within samples; sample-aware tests use its mean.")


def _study(
    raw: RawStudy, grouped: Grouped, outlines: list[Outline], notes: list[Note], options: Options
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
        else commonest(pd.Series(as_labels(raw.cells[[sex]].iloc[:, 0])[grouped.rows]), grouped.sample),
        sums=grouped.tally.sums,
        detected=grouped.tally.detected,
        outlines=tuple(outlines),
        notes=tuple(notes),
    )


def _comparison(grouped: Grouped, outline: Outline, options: Options) -> Comparison:
    tested = np.zeros(grouped.counts.shape[1], bool)
    tested[outline.gene_rows] = True
    chosen = np.flatnonzero(outline.sample_of_row[grouped.sample] >= 0)
    chosen = chosen[grouped.has_counts(grouped.rows[chosen], tested)]
    rows, sample = grouped.rows[chosen], outline.sample_of_row[grouped.sample[chosen]]
    order = np.lexsort((grouped.tally.fingerprint[rows], grouped.tally.total[rows], sample))
    chosen, rows, sample = chosen[order], rows[order], sample[order].astype(np.int32)

    sums, detected = (
        outline.gather(by_row).take(outline.gene_rows, axis=1)
        for by_row in (grouped.tally.sums, grouped.tally.detected)
    )
    terms: list[Floats] = [
        covariate_terms(column.iloc[chosen]) for _, column in grouped.cells.covariates.items()
    ]
    identity = np.random.SeedSequence([options.seed, len(rows), len(outline.gene_rows), int(detected.sum())])
    comparison = Comparison(
        cell_type=outline.cell_type,
        contrast=outline.contrast,
        cells=Ungathered(grouped.counts, rows, sample, outline.gene_rows, detected),
        sums=sums,
        gene_rows=outline.gene_rows,
        sample=sample,
        batch=_batch_codes(grouped.cells.labels, chosen, outline.design.donor[sample], options),
        covariates=np.hstack([np.empty((len(rows), 0)), *terms]),
        design=outline.design,
        seed=int(identity.generate_state(1)[0] >> 1),
    )
    # Fractions were summed in the file's order, whose rounding could decide which way a half is rounded.
    return comparison.with_counts(comparison.counts) if options.estimated_counts else comparison


def _batch_codes(labels: pd.DataFrame, chosen: Ints, donor: Ints, options: Options) -> Ints:
    if "batch" in labels:
        codes = labels["batch"].cat.codes.to_numpy()[chosen]
        batch = pd.factorize(codes, sort=RECIPES[options.recipe].batches_by_name)[0]
        if batch.any():
            return np.asarray(batch, np.int32)
    return donor.astype(np.int32)
