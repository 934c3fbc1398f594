"""Loom 2 and 3: dense genes × cells matrices, with attributes for the rows and columns."""

import html
from functools import partial
from typing import Any

import pandas as pd

from scverdict.study.read.anndata_matrix import PEEKED_CELLS, stored_dense
from scverdict.study.read.labels import as_text
from scverdict.study.read.limits import check_size
from scverdict.study.read.raw import Slot, Stored

_CELL_NAMES = ("cellid", "obs_names", "cell_id", "cell_names", "cellname", "barcode", "cell")
_GENE_NAMES = ("gene", "var_names", "gene_names", "gene_name", "genename", "accession", "gene_id")


def loom_slots(root: Any) -> list[Slot]:
    check_size(*reversed(root["matrix"].shape))
    matrices = {"matrix": root["matrix"], **root.get("layers", {})}
    return [
        Slot(name, partial(_load, root, matrix), partial(_peek, matrix)) for name, matrix in matrices.items()
    ]


def _peek(matrix: Any) -> Any:
    return matrix[:, :PEEKED_CELLS].T


def _load(root: Any, matrix: Any) -> Stored:
    genes, cells = matrix.shape
    return Stored(
        stored_dense(matrix, cell_axis=1),
        _attributes(root["col_attrs"], cells, _CELL_NAMES, "cell"),
        _attributes(root["row_attrs"], genes, _GENE_NAMES, "gene"),
    )


def _attributes(group: Any, size: int, name_keys: tuple[str, ...], noun: str) -> pd.DataFrame:
    """Embeddings are left out. Where no attribute gives names, they are cell1, cell2 and so on."""
    columns = {name: _column(values) for name, values in group.items() if values.size == size}
    frame = pd.DataFrame(columns, [f"{noun}{number}" for number in range(1, size + 1)])
    by_folded = {name.lower(): name for name in columns}
    key = next((by_folded[key] for key in name_keys if key in by_folded), None)
    return frame if key is None else frame.set_index(key)


def _column(dataset: Any) -> Any:
    values = dataset[()].ravel()
    if values.dtype.kind not in "SO":
        return values
    text = as_text(values)
    if values.dtype.kind == "S":
        # Loom 2 stores ASCII, with XML character references for the rest.
        text = text.map(lambda label: html.unescape(label) if "&#" in label else label)
    return text.where(text != "", None).to_numpy()
