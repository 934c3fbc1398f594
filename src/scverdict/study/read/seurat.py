"""Seurat objects, with the assays of versions 3 and 4 or of version 5."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import vstack

from scverdict.errors import InputError, listing
from scverdict.study.read.assays import raw_assays
from scverdict.study.read.features import GENE_TYPE, OTHER_TYPE, left_out
from scverdict.study.read.labels import as_text
from scverdict.study.read.limits import check_size
from scverdict.study.read.r_matrix import dimnames, matrix_shape, matrix_values
from scverdict.study.read.r_object import RValue
from scverdict.study.read.raw import Slot, Stored
from scverdict.study.read.sparse import as_csr, move_columns
from scverdict.study.study import Note

_NOT_RAW = {"SCTAssay", "ChromatinAssay"}


def seurat_slots(study: RValue) -> Iterator[Slot]:
    assays = study["assays"].items()
    raw = raw_assays([name for name, assay in assays.items() if _NOT_RAW.isdisjoint(assay.classes)])
    for name, assay in assays.items():
        layers = _assay5_slots(study, assay) if assay["layers"] else _assay_slots(study, assay)
        yield from (
            replace(slot, name=f"{name}/{slot.name}", by_default=name in raw and slot.by_default)
            for slot in layers
        )


def _cells(study: RValue, names: Any) -> pd.DataFrame:
    table, identities = study["meta.data"], study["active.ident"]
    cells = table.frame(table["row.names"].vector())
    # Cell types are often recorded nowhere but in Idents().
    if "ident" not in cells and np.array_equal(identities["names"].vector(), cells.index):
        labels = pd.Series(identities.column(), cells.index)
        if not any(column.astype(object).equals(labels.astype(object)) for _, column in cells.items()):
            cells["ident"] = labels.array
    if cells.index.equals(wanted := as_text(names)):
        return cells
    if len(absent := wanted.difference(cells.index)):
        raise InputError(f"Its meta.data lacks {len(absent):,} cells of the matrix: {listing(absent, 3)}.")
    return cells.loc[wanted]


def _cells_without_counts(study: RValue, counted: int) -> list[Note]:
    listed = len(study["meta.data"]["row.names"].vector())
    message = (
        f"{listed - counted:,} of {listed:,} cells have annotations, but are not in the matrix of counts."
    )
    return [Note("dropped", message)] if listed > counted else []


def _assay_slots(study: RValue, assay: RValue) -> list[Slot]:
    """Seurat 3 and 4."""

    def load(matrix: RValue) -> Stored:
        genes, cells = dimnames(matrix)
        features, notes = assay["meta.features"].frame(genes), _cells_without_counts(study, len(cells))
        return Stored(matrix_values(matrix).T, _cells(study, cells), features, tuple(notes))

    return [
        Slot(name, partial(load, assay[name])) for name in ("counts", "data") if matrix_shape(assay[name])
    ]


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
        others = _other_types(cells[parts])
        parts = [name for name in parts if name not in others]
        whole = {kind: parts} if cells[parts].sum(axis=1).max() <= 1 else {name: [name] for name in parts}
        for name, joined in whole.items():
            if joined:
                yield Slot(name, partial(_join_layers, study, assay, joined, others))
        for feature_type in dict.fromkeys(others.values()):
            joined = [name for name in others if others[name] == feature_type]
            yield Slot(
                f"{kind}.{feature_type}", partial(_join_layers, study, assay, joined, {}), by_default=False
            )


def _other_types(cells: pd.DataFrame) -> dict[str, str]:
    """The feature type of each layer that holds no genes, as in 'counts.Antibody Capture.1'."""
    types = {name: name.split(".")[1] for name in cells.columns if "." in name}
    has_genes = cells[[name for name in types if types[name] == GENE_TYPE]].any(axis=1)
    repeated = cells.sum(axis=1) > 1
    # A sample, too, may be called AB, but its cells are in no other layer.
    return {
        name: kind
        for name, kind in types.items()
        if kind != GENE_TYPE and (cells[name] & (repeated if OTHER_TYPE.fullmatch(kind) else has_genes)).any()
    }


def _members(logical_map: RValue) -> pd.DataFrame:
    """Which of an assay's cells or features each layer holds. A layer holds them in this order."""
    names, layers = dimnames(logical_map)
    return pd.DataFrame(matrix_values(logical_map).astype(bool), as_text(names), layers)


def _join_layers(study: RValue, assay: RValue, names: list[str], others: dict[str, str]) -> Stored:
    layers = {name: assay["layers"].items()[name] for name in names}
    cells, genes = (_members(assay[axis])[list(layers)] for axis in ("cells", "features"))
    features = assay["meta.data"].frame(genes.index)[genes.any(axis=1).to_numpy()]
    cells, genes = cells[cells.any(axis=1)], genes[genes.any(axis=1)]
    check_size(len(cells), len(genes))
    blocks = []
    for name, layer in layers.items():
        block = as_csr(matrix_values(layer).T)
        if block.shape != (cells[name].sum(), genes[name].sum()):
            raise InputError(f"Layer {name!r} does not match the assay's lists of cells and features.")
        blocks.append(move_columns(block, np.flatnonzero(genes[name]), len(genes)))
    order = np.concatenate([np.flatnonzero(cells[name]) for name in layers]).argsort()
    values = blocks[0] if len(blocks) == 1 else vstack(blocks, format="csr")[order]
    notes = _cells_without_counts(study, len(cells))
    if others:
        listed = _members(assay["features"])[list(others)].drop(genes.index)
        listed = listed[listed.any(axis=1)]
        kinds = listed.idxmax(axis=1).map(others)
        notes.append(Note("dropped", left_out(kinds, len(genes) + len(listed), listed.index)))
    if partial_genes := int((~genes.all(axis=1)).sum()):
        message = f"{partial_genes:,} genes are absent from some layers, and count as zero there."
        notes.append(Note("warning", message))
    return Stored(values, _cells(study, cells.index), features, tuple(notes))
