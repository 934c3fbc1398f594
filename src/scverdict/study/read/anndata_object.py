"""An AnnData in memory."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from scverdict.study.read.anndata_matrix import PEEKED_CELLS, stored_matrix
from scverdict.study.read.limits import check_size
from scverdict.study.read.raw import Slot, Stored

if TYPE_CHECKING:
    from anndata import AnnData


def layer_name(layer: str) -> str:
    """What `--layer` calls a layer, which must not hide X or raw."""
    return f"layers/{layer}" if layer in ("X", "raw") else layer


def counts_first(slots: Iterable[Slot]) -> list[Slot]:
    """Among equal copies, the first is the one that the user is told of."""
    return sorted(slots, key=lambda slot: (slot.name != "counts", slot.name != "X"))


def anndata_slots(adata: "AnnData") -> list[Slot]:
    check_size(*adata.shape)
    found = {layer_name(name): (values, adata.var) for name, values in adata.layers.items() if name}
    if (not adata.isbacked or "X" in adata.file) and (main := adata.X) is not None:
        found["X"] = main, adata.var
    if adata.raw is not None:
        found["raw"] = adata.raw.X, adata.raw.var
    return counts_first(
        Slot(name, partial(_load, values, adata.obs, var), partial(_peek, values) if len(found) > 1 else None)
        for name, (values, var) in found.items()
    )


def _in_memory(values: Any) -> Any:
    if hasattr(values, "to_memory"):
        return stored_matrix(values.group)
    if hasattr(values, "compute"):
        return values.compute()
    # A backed dense matrix is an array of h5py or Zarr.
    return stored_matrix(values) if hasattr(values, "attrs") else values


def _load(values: Any, obs: pd.DataFrame, var: pd.DataFrame) -> Stored:
    return Stored(_in_memory(values), obs, var)


def _peek(values: Any) -> Any:
    head = _in_memory(values[:PEEKED_CELLS])
    return head if issparse(head) else np.asarray(head)
