"""Deciding, for each cell type, which samples and genes take part, and which questions it can answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats, Ints
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.study.design.blocking import Layouts
from scverdict.study.design.labels import alike
from scverdict.study.design.plan import Planned
from scverdict.study.design.questions import Question
from scverdict.study.design.replicates import Grouping, shortfall
from scverdict.study.design.screens import in_models
from scverdict.study.gene_filter import LEAST_COUNT, testable_in
from scverdict.study.passes import salt_for
from scverdict.study.study import CellType, Note, Outline, Study

#: Depth tracks the condition when they correlate this well, and it differs this many times between the ends.
_DEPTH_CORRELATION, _DEPTH_RATIO = 0.7, 1.5
_NO_GENES = "No gene has enough counts to be tested."
_NO_SAMPLES = "The comparison needs 2 or more samples per group, and has none with enough cells."


def outlined(study: Study, options: Options) -> Study:
    """With its cell types, its outlines and notes on what is left out. Stops if nothing can be tested."""
    table, questions = study.samples, study.plan.questions
    size, totals = table["cells"].to_numpy(), study.sums @ np.ones(len(study.genes))
    largest_first = np.lexsort((study.sums @ salt_for(len(study.genes)), -totals, -size))
    large = enough_cells(study, options.min_cells)
    position = {question.name: number for number, question in enumerate(questions)}
    cell_types: list[CellType] = []
    outlines, skips = [], []
    notes: list[Note] = []
    kinds = table["cell_type"].to_numpy()
    for name in pd.unique(kinds):
        rows = largest_first[kinds[largest_first] == name]
        models = list(_models(study, rows, large, options))
        if not all(on_cells for _, _, on_cells in models):
            notes += _missing_samples(table, kinds == name, large, options.min_cells)
        found: list[Outline] = []
        for usable, asked, on_cells in models:
            if not len(usable):
                skips += [Note("skipped", _NO_SAMPLES, name, question.name) for question in asked]
                continue
            planned, used, genes = _planned(study, usable, asked, on_cells, options)
            skips += [Note("skipped", reason, name, contrast) for contrast, reason in planned.skipped.items()]
            if planned.answerable:
                notes += _empty_samples(table, usable, used)
                model = name, len(cell_types), planned.design, used, genes
                found += [
                    Outline(*model, one.hypothesis, one.kind, one.description) for one in planned.answerable
                ]
                cell_types.append(CellType(name, planned.design, planned.hypotheses, used, genes))
        notes += _untested_genes(study, found, options)
        for outline in sorted(found, key=lambda one: position[one.contrast]):
            outlines.append(outline)
            depth = totals[outline.rows] / size[outline.rows]
            notes += [Note("warning", text, name, outline.contrast) for text in _warnings(outline, depth)]
    if not outlines:
        raise InputError(_nothing_to_test(skips, int((~large).sum()), options))
    return replace(
        study,
        samples=table.assign(
            used=np.isin(np.arange(len(table)), np.concatenate([one.rows for one in cell_types]))
        ),
        cell_types=tuple(cell_types),
        outlines=tuple(outlines),
        notes=(*study.notes, *notes, *skips),
    )


def enough_cells(study: Study, least: int) -> Flags:
    """Per sample. A donor's samples of one condition count together, so a split loses none of them."""
    table, variables = study.samples, study.labels.variables
    tested = (variables[name].array for name in study.plan.columns if name not in study.origin["averaged"])
    pooled = alike(table["cell_type"].to_numpy(), table["donor"].to_numpy(), *tested)
    return np.asarray(np.bincount(pooled, table["cells"].to_numpy())[pooled] >= least)


def _models(
    study: Study, rows: Ints, large: Flags, options: Options
) -> Iterator[tuple[Ints, list[Question], bool]]:
    """One cell type's models: their rows, their questions, and whether cells are the replicates."""
    for members, questions in in_models(study.plan, study.labels.take(rows), study.plan.questions):
        own = rows[members]
        on_cells = _on_cells(study, own[large[own]], questions, options)
        for by_cell in sorted(set(on_cells)):
            asked = [question for question, one in zip(questions, on_cells, strict=True) if one == by_cell]
            yield own if by_cell else own[large[own]], asked, by_cell


def _on_cells(study: Study, rows: Ints, questions: Sequence[Question], options: Options) -> list[bool]:
    """Per question. Named donors stay the replicates wherever there are enough of them."""
    if not options.cells_are_replicates or options.donor is None:
        return [options.cells_are_replicates] * len(questions)
    labels = study.labels.take(rows)
    grouping, donor = Grouping(study.plan.coding, labels.variables), pd.factorize(labels.table["donor"])[0]
    return [shortfall(grouping.named(question), donor) is not None for question in questions]


def _planned(
    study: Study, rows: Ints, questions: Sequence[Question], on_cells: bool, options: Options
) -> tuple[Planned, Ints, Ints]:
    """The design, its rows and its genes. A sample with no count in those genes is left out."""
    planned = study.plan.design(study.labels.take(rows), questions, on_cells)
    if not planned.answerable:
        return planned, rows, rows[:0]
    summary = study.summary(rows, squares=False)
    layout = Layouts(planned.design, summary.sums.sum(axis=1)).of_all(planned.hypotheses)
    genes = testable_in(summary, layout, planned.hypotheses, RECIPES[options.recipe])
    if not genes.any():  # Mixed needs fewer counts
        genes = summary.sums.sum(axis=0) >= LEAST_COUNT
    if not genes.any():
        skipped = dict.fromkeys((one.name for one in planned.hypotheses), _NO_GENES)
        return Planned(planned.design, [], planned.skipped | skipped), rows, rows[:0]
    if not (filled := summary.sums @ genes > 0).all():
        return _planned(study, rows[filled], questions, on_cells, options)
    return planned, rows, summary.gene_rows[genes]


def _empty_samples(table: pd.DataFrame, usable: Ints, used: Ints) -> Iterator[Note]:
    if len(empty := np.setdiff1d(usable, used)):
        names, share = listing(table["sample"].to_numpy()[empty]), f"{len(empty):,} of {len(usable):,}"
        cell_type = table["cell_type"].iloc[empty[0]]
        yield Note("dropped", f"{share} samples have no counts in the tested genes: {names}.", cell_type)


def _untested_genes(study: Study, outlines: list[Outline], options: Options) -> Iterator[Note]:
    untested = np.ones(len(study.genes), bool)
    for outline in outlines:
        untested[outline.gene_rows] = False
    if outlines and untested.any():
        share = f"{untested.sum():,} of {len(untested):,}"
        message = (
            f"{share} genes have too few counts for the {options.recipe} filter, which Mixed does not use."
        )
        yield Note("dropped", message, outlines[0].cell_type)


def _missing_samples(table: pd.DataFrame, own: Flags, large: Flags, least: int) -> Iterator[Note]:
    names, cell_type = table["sample"].to_numpy(), table["cell_type"].to_numpy()[own][0]
    every, small = set(names), own & ~large
    if small.any():
        sizes = ", ".join(map("{!r} ({})".format, names[small], table["cells"].to_numpy()[small]))
        yield Note(
            "dropped",
            f"{small.sum():,} of {len(every):,} samples have fewer than {least} cells: {sizes}.",
            cell_type,
        )
    if absent := sorted(every.difference(names[own])):
        share = f"{len(absent):,} of {len(every):,}"
        yield Note("dropped", f"{share} samples have no cells of this type: {listing(absent)}.", cell_type)


def _nothing_to_test(skips: list[Note], n_small: int, options: Options) -> str:
    first = skips[0]
    message = first.message
    if len(skips) > 1:
        where = f"In {first.cell_type!r}, {first.contrast}"
        message = f"None of the {len(skips)} comparisons can be made. {where}: {message}"
    if n_small and not options.cells_are_replicates:
        message += f" ({n_small:,} samples do not count, as they are below --min-cells {options.min_cells}.)"
    return message


def _warnings(outline: Outline, depth: Floats) -> Iterator[str]:
    if outline.kind == "cells":
        yield "Cells are taken as replicates, so the results are exploratory."
    if (tested := outline.tested) is None:
        return
    tested, depth = tested[outline.compared], np.log(depth[outline.compared])
    ratio = np.exp(abs(np.cov(tested, depth)[0, 1]) / tested.var(ddof=1) * np.ptp(tested))
    if ratio >= _DEPTH_RATIO and abs(np.corrcoef(tested, depth)[0, 1]) >= _DEPTH_CORRELATION:
        yield f"Depth tracks the condition: counts per cell differ {ratio:.1f}-fold, which may confound it."
