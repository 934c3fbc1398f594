"""samples.h5ad: a study's samples as a file, which is valid input in its turn."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats
from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.cells import Cells
from scverdict.study.columns import as_labels, in_stored_order
from scverdict.study.read import RawStudy, read_counts
from scverdict.study.read.files import local_path, reading
from scverdict.study.study import Study

if TYPE_CHECKING:
    from anndata import AnnData

FILE = "samples.h5ad"
#: In `uns`, as JSON: what `obs` cannot say.
_ABOUT = "scverdict_samples"
_TOTAL_SQUARES, _BY_BATCH = "total_squares", "cells_by_batch"
_CELL_COUNTS = "(cells in the sample)"


@dataclass(frozen=True)
class Saved:
    """What the file holds beside its sums. Rows are those of its counts."""

    detected: csr_array | None
    squares: csr_array | None
    total_squares: Floats | None
    #: The columns that hold a mean over the cells.
    averaged: tuple[str, ...]
    #: Where samples are spread over batches: that column, their names, and the cells in each.
    batch_column: str | None
    batch_names: pd.Index
    by_batch: csr_array | None

    def batches(self, cells: Cells) -> tuple[csr_array, pd.Index] | None:
        if self.by_batch is None or cells.names.get("batch") != self.batch_column:
            return None
        return self.by_batch[cells.labels.index.to_numpy()], self.batch_names


def samples_anndata(study: Study) -> "AnnData":
    """Sums in X, with the study's own labels and every annotation that is constant in each sample."""
    from anndata import AnnData

    obs, renamed = study.samples.copy(), {}
    for name, column in study.annotations.items():
        stored = str(name).replace("/", "_").strip() or "unnamed"  # HDF5 reads a slash as a folder
        if stored not in obs or _texts(obs[stored]) != _texts(column):
            while stored in obs or stored in ("_index", "."):
                stored += " (input)"
        if stored != name:
            renamed[stored] = name
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        obs[stored] = column if plain else in_stored_order(as_labels(column), column)
    obs.index = [f"row{row + 1}" for row in range(len(obs))]
    tables = {"detected": study.detected, "squares": study.squares}
    obsm = {} if study.total_squares is None else {_TOTAL_SQUARES: study.total_squares[:, None]}
    about = {"renamed": renamed, **study.origin}
    if (spread := study.labels.batches) is not None and spread.nnz > len(obs):
        obsm[_BY_BATCH], about["batches"] = spread, study.plan.batch_names.tolist()
    return AnnData(
        study.sums,
        obs,
        study.genes.set_index("gene").rename_axis(None),
        uns={_ABOUT: json.dumps(about)},
        obsm=obsm,
        layers={name: table for name, table in tables.items() if table is not None},
    )


def _texts(column: pd.Series) -> list[str]:
    return list(as_labels(column).astype(str))


def read_study(data: Any, options: Options) -> tuple[RawStudy, Options, Saved | None]:
    """Any input. For a samples.h5ad, the options are completed from it."""
    if (adata := samples_in(data)) is None:
        return read_counts(data, options), options, None
    from anndata import AnnData

    try:
        about = json.loads(adata.uns[_ABOUT])
        renamed, obs = about["renamed"], adata.obs.assign(**{_CELL_COUNTS: adata.obs["cells"]})
        obs = obs.drop(columns=list(renamed.values()), errors="ignore").rename(columns=renamed)
        # Cells that these rules left out are gone, and so may be the columns or levels that they name.
        rules: dict[str, Any] = {
            name: tuple(rule for rule in getattr(options, name) if rule not in about[name])
            for name in ("subset", "exclude")
        }
        options = replace(
            options,
            **rules,
            min_counts=None if options.min_counts == about["min_counts"] else options.min_counts,
            max_mito=None if options.max_mito == about["max_mito"] else options.max_mito,
            estimated_counts=options.estimated_counts or about["estimated_counts"],
            min_cells=options.min_cells if obs[_CELL_COUNTS].max() > 1 else 1,
            cell_counts=_CELL_COUNTS,
            layer=None,
        )
        detected, squares = (adata.layers.get(name) for name in ("detected", "squares"))
        saved = Saved(
            detected=None if detected is None else csr_array(detected),
            squares=None if squares is None else csr_array(squares),
            total_squares=None if squares is None else np.ravel(adata.obsm[_TOTAL_SQUARES]),
            averaged=tuple(about["averaged"]),
            batch_column=about["batch"],
            batch_names=pd.Index(about.get("batches", []), dtype=object),
            by_batch=csr_array(adata.obsm[_BY_BATCH]) if _BY_BATCH in adata.obsm else None,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The data is marked as a {FILE}, but a part of it is missing or changed ({error}). Use the file "
            f"as it was written, or delete uns[{_ABOUT!r}] and the layers, and pass --cell-counts."
        ) from None
    # Its features have been chosen already, so any second genome and any spike-ins stay.
    raw = read_counts(AnnData(adata.X, obs, adata.var), replace(options, genome="all", reference_genes=FILE))
    if len(raw.genes) != adata.n_vars:
        raise InputError(f"The genes of this {FILE} have been changed. Use the file as it was written.")
    return raw, options, saved


def samples_in(data: Any) -> "AnnData | None":
    """The data, if it is a samples.h5ad."""
    if not isinstance(data, str | os.PathLike):
        if _ABOUT not in getattr(data, "uns", ()):
            return None
        return data.to_memory() if data.isbacked else data
    import h5py

    marked, path = False, local_path(data)
    # The readers say what is wrong with a file that cannot be opened.
    with suppress(OSError, KeyError, RuntimeError):
        if path.is_file() and h5py.is_hdf5(path):
            with h5py.File(path) as file:
                marked = f"uns/{_ABOUT}" in file
    if not marked:
        return None
    from anndata import read_h5ad

    with reading(path):
        return read_h5ad(path)
