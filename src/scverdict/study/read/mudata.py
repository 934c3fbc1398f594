"""MuData, in memory or on disk: one AnnData per modality, and annotations that they share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from scverdict.study.read.assays import raw_assays
from scverdict.study.read.raw import Slot, Stored


def modality_slots(modalities: Mapping[str, list[Slot]], shared: Callable[[], pd.DataFrame]) -> list[Slot]:
    raw = raw_assays(modalities)
    return [
        Slot(f"{name}/{slot.name}", partial(_load, slot, shared), slot.peek, by_default=name in raw)
        for name, slots in modalities.items()
        for slot in slots
    ]


def _load(slot: Slot, shared: Callable[[], pd.DataFrame]) -> Stored:
    """The shared table may list further cells. It calls a modality's column 'hto:donor', or just 'donor'."""
    stored, table = slot.load(), shared()
    if not table.index.equals(stored.cells.index):
        table = table[~table.index.duplicated(keep=False)].reindex(stored.cells.index)
    added = {name: column.array for name, column in table.items() if name not in stored.cells}
    return replace(stored, cells=stored.cells.assign(**added))
