"""AnnData on disk, as .h5ad of any age or as Zarr. Embeddings, graphs and unused matrices stay unread."""

import warnings
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from scverdict.study.read.anndata_matrix import first_cells, shape_of, sparse_format, stored_matrix
from scverdict.study.read.anndata_object import counts_first, layer_name
from scverdict.study.read.labels import as_text
from scverdict.study.read.limits import check_size
from scverdict.study.read.raw import Slot, Stored


def store_slots(root: Any) -> list[Slot]:
    """`root` is an h5py or a Zarr group."""
    frame = cache(partial(_frame, root))
    places = [("X", "X", "var"), ("raw", "raw/X", "raw/var"), ("raw", "raw.X", "raw.var")]
    if "layers" in root:
        places += [(layer_name(name), f"layers/{name}", "var") for name in sorted(root["layers"])]

    def load(matrix: Any, var: str) -> Stored:
        return Stored(stored_matrix(matrix), frame("obs"), frame(var))

    slots = []
    for name, key, var in places:
        if key in root and len(shape := shape_of(root[key])) == 2:
            check_size(*shape)
            by_gene = sparse_format(root[key]) == "csc"
            peek = None if by_gene else partial(first_cells, root[key])
            slots.append(Slot(name, partial(load, root[key], var), peek))
    return counts_first(slots)


def _frame(root: Any, key: str) -> pd.DataFrame:
    from anndata import OldFormatWarning
    from anndata.io import read_elem

    with warnings.catch_warnings(action="ignore", category=OldFormatWarning):
        table = read_elem(root[key])
    if isinstance(table, pd.DataFrame):
        return table
    # Before anndata 0.7: a record array with the names first, and each column's categories in uns.
    names, *columns = table.dtype.names
    frame = pd.DataFrame(
        {name: table[name] for name in columns if table[name].ndim == 1}, as_text(table[names])
    )
    for name in frame.columns:
        if (categories := f"uns/{name}_categories") in root and frame[name].dtype.kind == "i":
            frame[name] = pd.Categorical.from_codes(frame[name], as_text(np.ravel(root[categories][...])))
    return frame
