"""From what the user gives as DATA to a `RawStudy`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from scverdict.options import Options
from scverdict.study.read.anndata_object import anndata_slots
from scverdict.study.read.anndata_store import store_slots
from scverdict.study.read.choose import choose_counts
from scverdict.study.read.genes import check_gene_names
from scverdict.study.read.raw import RawStudy, Slot, Stored
from scverdict.study.read.table import read_table

if TYPE_CHECKING:
    from anndata import AnnData


def read_counts(data: "AnnData | str | os.PathLike[str]", options: Options) -> RawStudy:
    if not isinstance(data, str | os.PathLike):
        return check_gene_names(choose_counts(anndata_slots(data), options))
    path = Path(data)
    if path.is_dir():
        from scipy.io import mmread

        cells, genes = (read_table(path / f"{name}s.tsv").set_index(name) for name in ("cell", "gene"))
        stored = Stored(mmread(path / "counts.mtx.gz").T, cells, genes)
        return check_gene_names(choose_counts([Slot("counts", lambda: stored)], options))
    import h5py

    with h5py.File(path) as root:
        return check_gene_names(choose_counts(store_slots(root), options))


def input_files(data: str | os.PathLike[str], options: Options) -> list[Path]:
    path = Path(data)
    files = [path / name for name in ("counts.mtx.gz", "genes.tsv", "cells.tsv")] if path.is_dir() else [path]
    return files + ([Path(options.metadata)] if options.metadata else [])
