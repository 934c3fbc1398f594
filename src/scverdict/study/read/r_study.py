"""Finding the counts among the objects of an .rds or .rda file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from scverdict.errors import InputError, listing
from scverdict.study.read.labels import as_text
from scverdict.study.read.names import cells_are_rows
from scverdict.study.read.r_matrix import dimnames, matrix_shape, matrix_values
from scverdict.study.read.r_object import RValue, read_r
from scverdict.study.read.raw import Slot, Stored
from scverdict.study.read.seurat import seurat_slots
from scverdict.study.read.summarized_experiment import experiment_slots


def r_slots(path: Path) -> list[Slot]:
    objects = read_r(path)
    studies = {name: list(_study_slots(value)) for name, value in objects.items()}
    found = {name: slots for name, slots in studies.items() if slots}
    if not found:
        kinds = [kind for value in objects.values() for kind in value.classes[:1] or ["list or vector"]]
        raise InputError(
            f"There are no raw counts: it holds {listing(kinds)}, and no Seurat object (version 3 or later), "
            "SingleCellExperiment or matrix with counts. Merge a list of objects into one first."
        )
    if len(found) == 1:
        return next(iter(found.values()))
    return [replace(slot, name=f"{name}/{slot.name}") for name, slots in found.items() for slot in slots]


def _study_slots(study: RValue) -> Iterator[Slot]:
    if study["colData"]:
        yield from experiment_slots(study)
    elif study["meta.data"]:
        yield from seurat_slots(study)
    elif matrix_shape(study) or _is_count_frame(study):
        yield Slot("counts", partial(_load_bare, study))


def _is_count_frame(table: RValue) -> bool:
    columns = table.elements()
    return "data.frame" in table.classes and all(
        not column["levels"] and column.vector().dtype.kind in "if" for column in columns
    )


def _load_bare(matrix: RValue) -> Stored:
    """Genes × cells, as is usual in R, unless the names say otherwise."""
    if "data.frame" in matrix.classes:
        values = np.column_stack([column.vector() for column in matrix.elements()])
        names = [matrix["row.names"].vector(), matrix["names"].vector()]
    else:
        values, names = matrix_values(matrix), dimnames(matrix)
    if tuple(map(len, names)) != values.shape:
        raise InputError("Its matrix lacks row or column names. Add them in R, and save it again.")
    rows, columns = (pd.DataFrame(index=as_text(axis)) for axis in names)
    if cells_are_rows(list(rows.index), list(columns.index), ()):
        return Stored(values, rows, columns)
    return Stored(values.T, columns, rows)
