"""Cell Ranger's .h5: one group per genome up to version 2, and one named matrix since."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scverdict.study.read.anndata_matrix import stored_by_cell
from scverdict.study.read.labels import as_text
from scverdict.study.read.limits import check_size
from scverdict.study.read.raw import Slot, Stored
from scverdict.study.read.sparse import as_csr
from scverdict.study.read.spool import Spool

#: Our name for each list, then its names in versions 3 and 2.
_LISTS = {
    "symbol": ("features/name", "gene_names"),
    "gene_id": ("features/id", "genes"),
    "feature_type": ("features/feature_type",),
    "genome": ("features/genome",),
}


def tenx_slots(root: Any) -> list[Slot]:
    groups = {name: group for name, group in root.items() if hasattr(group, "keys") and "barcodes" in group}
    slots = [Slot(name, partial(_load, group)) for name, group in groups.items() if "indptr" in group]
    if "matrix/features/genome" in root:
        genomes = as_text(root["matrix/features/genome"][()])
        if len(names := genomes[genomes != ""].unique()) > 1:
            slots += [
                Slot(name, partial(_load_genome, root["matrix"], genomes == name), by_default=False)
                for name in names
            ]
    return slots


def _load(group: Any) -> Stored:
    genes, cells = map(int, group["shape"][()])
    check_size(cells, genes)
    lists = {name: as_text(group[key][()]) for name, keys in _LISTS.items() for key in keys if key in group}
    features = pd.DataFrame(lists).set_index(next(iter(lists)))
    barcodes = pd.DataFrame(index=as_text(group["barcodes"][()]))
    return Stored(stored_by_cell(group, (cells, genes)), barcodes, features)


def _load_genome(group: Any, wanted: np.ndarray) -> Stored:
    stored = _load(group)
    values = stored.values if isinstance(stored.values, Spool) else as_csr(stored.values)
    return replace(stored, values=values[:, np.flatnonzero(wanted)], features=stored.features[wanted])
