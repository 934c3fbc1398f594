"""AnnData or MuData on disk, as HDF5 of any age or as Zarr. Unused matrices and graphs stay unread."""

from functools import cache, partial
from typing import Any

from scverdict.study.read.anndata_frame import read_frame
from scverdict.study.read.anndata_matrix import first_cells, shape_of, sparse_format, stored_matrix
from scverdict.study.read.anndata_object import counts_first, layer_name
from scverdict.study.read.limits import check_size
from scverdict.study.read.mudata import modality_slots
from scverdict.study.read.raw import Slot, Stored


def store_slots(root: Any) -> list[Slot]:
    """`root` is an h5py or a Zarr group."""
    frame = cache(partial(read_frame, root))
    if "mod" in root:
        modalities = {name: store_slots(root["mod"][name]) for name in sorted(root["mod"])}
        return modality_slots(modalities, partial(frame, "obs", 0))
    places = [("X", "X", "var"), ("raw", "raw/X", "raw/var"), ("raw", "raw.X", "raw.var")]
    if "layers" in root:
        places += [(layer_name(name), f"layers/{name}", "var") for name in sorted(root["layers"])]

    def load(matrix: Any, var: str) -> Stored:
        cells, genes = shape_of(matrix)
        return Stored(stored_matrix(matrix), frame("obs", cells), frame(var, genes))

    slots = []
    for name, key, var in places:
        if key in root and len(shape := shape_of(root[key])) == 2:
            check_size(*shape)
            by_gene = sparse_format(root[key]) == "csc"
            peek = None if by_gene else partial(first_cells, root[key])
            slots.append(Slot(name, partial(load, root[key], var), peek))
    return counts_first(slots)
