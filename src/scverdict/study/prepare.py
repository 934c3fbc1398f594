"""From the input to a checked study, and to the cells of its comparisons."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.recipes import RECIPES
from scverdict.study import passes
from scverdict.study.cells import Cells, choose_cells
from scverdict.study.checks.samples import check_samples
from scverdict.study.columns import as_labels
from scverdict.study.comparisons import Comparisons
from scverdict.study.design.coding import Coding
from scverdict.study.design.labels import alike, firsts, indicators
from scverdict.study.design.plan import Plan, check_estimable
from scverdict.study.design.questions import list_questions
from scverdict.study.design.random_terms import Roles
from scverdict.study.design.words import quoted
from scverdict.study.outlining import outlined
from scverdict.study.read.raw import RawStudy
from scverdict.study.samples import Samples, commonest, constant_columns, group_cells
from scverdict.study.saved import Saved, read_study
from scverdict.study.study import Study
from scverdict.study.variables import named_levels

if TYPE_CHECKING:
    from os import PathLike

    from anndata import AnnData

Data: TypeAlias = "AnnData | str | PathLike[str]"

_SEX_COLUMNS = ("sex", "gender")


def prepare(data: Data, options: Options) -> tuple[Study, Comparisons]:
    """Every check is made before this returns, with one pass over the counts. No cell is gathered yet."""
    return prepare_read(*read_study(data, options))


def prepare_read(raw: RawStudy, options: Options, saved: Saved | None) -> tuple[Study, Comparisons]:
    cells = choose_cells(raw, options)
    samples = group_cells(cells, options, saved)
    plan = _plan(cells, samples, options)
    tally = passes.tally(raw.counts, cells.labels.index.to_numpy(), samples.of_cell)
    moments = _moments(cells, samples, tally, saved)
    if moments.detected is None and RECIPES[options.recipe].gene_filter == "pooled cells":
        raise InputError(f"--recipe {options.recipe} filters genes by single cells, and these rows are sums.")
    table = cells.table
    sex = next((name for name in table if str(name).strip().casefold() in _SEX_COLUMNS), None)
    annotations = dict(constant_columns(table, samples))
    annotations |= {name: samples.labels.variables[name] for name in sorted(samples.averaged)}
    if "batch" in cells.names:
        annotations.setdefault(cells.names["batch"], samples.labels.table["batch"])
    if saved:
        annotations.pop(cells.names["cell_counts"], None)
    origin = {
        name: getattr(options, name)
        for name in ("subset", "exclude", "min_counts", "max_mito", "estimated_counts")
    }
    study = Study(
        genes=raw.genes.reset_index(drop=True),
        samples=plan.for_people(samples.labels).drop(columns="interaction", errors="ignore"),
        labels=samples.labels,
        plan=plan,
        annotations=pd.DataFrame(annotations),
        recorded_sex=None if sex is None else commonest(pd.Series(as_labels(table[sex])), samples.of_cell),
        sums=tally.sums,
        detected=moments.detected,
        squares=moments.squares,
        total_squares=moments.total_squares,
        has_cells=cells.sizes is None,
        origin=origin | {"averaged": sorted(samples.averaged), "batch": cells.names.get("batch")},
        seed=options.seed,
        cell_types=(),
        outlines=(),
        notes=(*raw.notes, *cells.notes, *samples.notes),
    )
    check_samples(
        study, raw.counts, (cells.labels.index.to_numpy(), samples.of_cell), tally, cells.names, options
    )
    study = outlined(study, options)
    return study, Comparisons(study, raw.counts, cells, samples, tally, RECIPES[options.recipe])


def _plan(cells: Cells, samples: Samples, options: Options) -> Plan:
    names, variables = cells.names, samples.labels.variables
    if "condition" in names and len(found := variables[names["condition"]].unique()) < 2:
        raise InputError(
            f"Every chosen cell has {listing(found)} in column {names['condition']!r}, so there is nothing "
            "to compare."
        )
    if "interaction" in names and len(found := variables[names["interaction"]].unique()) < 2:
        raise InputError(f"--interaction needs two levels, and {options.interaction!r} has {listing(found)}.")
    named = named_levels(cells.formula, variables, cells.table, options)
    libraries = variables.iloc[
        firsts(alike(samples.labels.library, *(column.array for _, column in variables.items())))
    ]
    coding = Coding.of(cells.formula, libraries, named.references)
    if options.formula:
        check_estimable(coding, libraries)
    tested = (names.get("condition"), names.get("interaction"))
    nuisance = (
        [] if options.formula else [name for name in variables.select_dtypes("number") if name not in tested]
    )
    questions = tuple(list_questions(coding, named, options))
    asked = {factor.column for question in questions for factor in question.factors}
    return Plan(
        coding=coding,
        questions=questions,
        roles=Roles(
            *(quoted(names[role]) if role in names else None for role in ("donor", "sample", "batch"))
        ),
        batch_names=samples.batch_names,
        averaged=samples.averaged.union(nuisance) - asked,
        by_name=RECIPES[options.recipe].batches_by_name,
    )


@dataclass(frozen=True)
class _Moments:
    detected: csr_array | None = None
    squares: csr_array | None = None
    total_squares: Floats | None = None


def _moments(cells: Cells, samples: Samples, tally: passes.Tally, saved: Saved | None) -> _Moments:
    """What is known of each sample's cells beyond their sum."""
    rows = cells.labels.index.to_numpy()
    if cells.sizes is None:
        if len(samples.first) == len(rows):
            return _Moments(tally.detected)
        return _Moments(
            tally.detected, tally.squares, np.bincount(samples.of_cell, tally.total[rows] ** 2).astype(float)
        )
    if saved is None:
        return _Moments()
    adding = indicators(samples.of_cell).T
    detected, squares = (
        None if table is None else csr_array(adding @ table[rows])
        for table in (saved.detected, saved.squares)
    )
    return _Moments(
        detected, squares, None if saved.total_squares is None else adding @ saved.total_squares[rows]
    )
