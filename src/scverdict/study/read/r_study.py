"""Seurat and SingleCellExperiment objects, and bare matrices, from .rds and .rda files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csc_array, csr_array, vstack

from scverdict.errors import InputError, listing
from scverdict.study.read.anndata_object import counts_first
from scverdict.study.read.labels import as_text
from scverdict.study.read.limits import check_size
from scverdict.study.read.names import cells_are_rows
from scverdict.study.read.r_object import RValue, read_r
from scverdict.study.read.raw import Slot, Stored
from scverdict.study.read.sparse import as_csr, move_columns
from scverdict.study.study import Note

#: Seurat assays of corrected values, or of features that are not genes.
_NOT_RAW_RNA = re.compile(r"sct|integrated|adt|hto|cite|protein|atac|peaks|chromvar", re.IGNORECASE)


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
        yield from _experiment_slots(study)
    elif study["meta.data"]:
        assays = study["assays"].items()
        for name, assay in assays.items():
            is_raw = name == "RNA" if "RNA" in assays else not _NOT_RAW_RNA.match(name)
            layers = _assay5_slots(study, assay) if assay["layers"] else _assay_slots(study, assay)
            yield from (replace(slot, name=f"{name}/{slot.name}", by_default=is_raw) for slot in layers)
    elif _shape(study) or _is_count_frame(study):
        yield Slot("counts", partial(_load_bare, study))


def _shape(matrix: RValue) -> tuple[int, ...]:
    shape = tuple(map(int, (matrix["Dim"] or matrix["dim"]).vector()))
    return shape if len(shape) == 2 and all(shape) else ()


def _dimnames(matrix: RValue) -> list[np.ndarray]:
    names = [axis.vector() for axis in (matrix["Dimnames"] or matrix["dimnames"]).elements()]
    return names or [np.empty(0, object)] * 2


def _values(matrix: RValue) -> Any:
    """Features × cells, as R holds them."""
    shape = _shape(matrix)
    if matrix.is_atomic:
        return matrix.vector().reshape(shape, order="F")
    data, rows, columns, offsets = (matrix[slot].vector() for slot in "xijp")
    match matrix.classes[:1]:
        case ["dgCMatrix"]:
            return csc_array((data, rows, offsets), shape)
        case ["dgRMatrix"]:
            return csr_array((data, columns, offsets), shape)
        case ["dgTMatrix"]:
            return coo_array((data, (rows, columns)), shape)
        case ["dgeMatrix"]:
            return data.reshape(shape, order="F")
    raise InputError(
        f"Its matrix is of class {listing(matrix.classes[:1])}, which has no values inside the file. "
        'In R, convert it with as(counts, "dgCMatrix") and save it again.'
    )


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
        values, names = _values(matrix), _dimnames(matrix)
    if tuple(map(len, names)) != values.shape:
        raise InputError("Its matrix lacks row or column names. Add them in R, and save it again.")
    rows, columns = (pd.DataFrame(index=as_text(axis)) for axis in names)
    if cells_are_rows(list(rows.index), list(columns.index), ()):
        return Stored(values, rows, columns)
    return Stored(values.T, columns, rows)


def _experiment_slots(study: RValue) -> list[Slot]:
    # Before Bioconductor 3.10, the assays were kept in an environment.
    assays = study["assays"]["data"] or study["assays"][".xData"].items().get("data", RValue(None))
    return counts_first(
        Slot(name, partial(_load_experiment, study, matrix))
        for name, matrix in assays["listData"].items().items()
        # A matrix kept on disk stops the run only if it is the counts.
        if _shape(matrix) or name == "counts"
    )


def _load_experiment(study: RValue, matrix: RValue) -> Stored:
    values = _values(matrix)
    ranges, annotations = study["rowRanges"], study["colData"]
    gene_names = ranges["partitioning"]["NAMES"] or ranges["ranges"]["NAMES"] or study["NAMES"]

    def names(given: RValue, axis: int, noun: str) -> Any:
        found = given.vector() if given else _dimnames(matrix)[axis]
        return found if len(found) else [f"{noun}{number + 1}" for number in range(values.shape[axis])]

    features = (ranges or study)["elementMetadata"].frame(names(gene_names, 0, "gene"))
    return Stored(values.T, annotations.frame(names(annotations["rownames"], 1, "cell")), features)


def _seurat_cells(study: RValue, names: Any) -> pd.DataFrame:
    table, identities = study["meta.data"], study["active.ident"]
    cells = table.frame(table["row.names"].vector())
    # Cell types are often recorded nowhere but in Idents().
    if "ident" not in cells and np.array_equal(identities["names"].vector(), cells.index):
        labels = identities.column()
        if not any(as_text(column[:100]).equals(as_text(labels[:100])) for _, column in cells.items()):
            cells["ident"] = labels
    if cells.index.equals(wanted := as_text(names)):
        return cells
    if len(absent := wanted.difference(cells.index)):
        raise InputError(f"Its meta.data lacks {len(absent):,} cells of the matrix: {listing(absent, 3)}.")
    return cells.loc[wanted]


def _assay_slots(study: RValue, assay: RValue) -> list[Slot]:
    """Seurat 3 and 4."""

    def load(matrix: RValue) -> Stored:
        genes, cells = _dimnames(matrix)
        return Stored(_values(matrix).T, _seurat_cells(study, cells), assay["meta.features"].frame(genes))

    return [Slot(name, partial(load, assay[name])) for name in ("counts", "data") if _shape(assay[name])]


def _assay5_slots(study: RValue, assay: RValue) -> Iterator[Slot]:
    """Seurat 5, where counts.a and counts.b are parts of one matrix unless they hold the same cells."""
    layers = assay["layers"].items()
    cells = _members(assay["cells"])
    for kind in dict.fromkeys(
        name.partition(".")[0] for name in sorted(layers, key=lambda name: name != "counts")
    ):
        if kind == "scale":
            continue
        parts = [name for name in layers if name.partition(".")[0] == kind]
        whole = {kind: parts} if cells[parts].sum(axis=1).max() <= 1 else {name: [name] for name in parts}
        for name, joined in whole.items():
            yield Slot(name, partial(_join_layers, study, assay, {part: layers[part] for part in joined}))


def _members(logical_map: RValue) -> pd.DataFrame:
    """Which of an assay's cells or features each layer holds. A layer holds them in this order."""
    names, layers = _dimnames(logical_map)
    return pd.DataFrame(_values(logical_map).astype(bool), as_text(names), layers)


def _join_layers(study: RValue, assay: RValue, layers: dict[str, RValue]) -> Stored:
    cells, genes = (_members(assay[axis])[list(layers)] for axis in ("cells", "features"))
    features = assay["meta.data"].frame(genes.index)[genes.any(axis=1).to_numpy()]
    cells, genes = cells[cells.any(axis=1)], genes[genes.any(axis=1)]
    check_size(len(cells), len(genes))
    blocks = []
    for name, layer in layers.items():
        block = as_csr(_values(layer).T)
        if block.shape != (cells[name].sum(), genes[name].sum()):
            raise InputError(f"Layer {name!r} does not match the assay's lists of cells and features.")
        blocks.append(move_columns(block, np.flatnonzero(genes[name]), len(genes)))
    order = np.concatenate([np.flatnonzero(cells[name]) for name in layers]).argsort()
    values = blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr")[order]
    notes = []
    if partial_genes := int((~genes.all(axis=1)).sum()):
        message = f"{partial_genes:,} genes are absent from some layers, and count as zero there."
        notes.append(Note("warning", message))
    return Stored(values, _seurat_cells(study, cells.index), features, tuple(notes))
