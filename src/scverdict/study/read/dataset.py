"""From what the user gives as DATA to a `RawStudy`."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.read.anndata_object import anndata_slots
from scverdict.study.read.choose import choose_counts
from scverdict.study.read.files import local_path, reading
from scverdict.study.read.formats import files_of, read_file
from scverdict.study.read.genes import check_gene_names
from scverdict.study.read.metadata import join_metadata
from scverdict.study.read.mudata import modality_slots
from scverdict.study.read.raw import RawStudy
from scverdict.study.read.sample_sheet import is_sample_sheet, listed_paths, read_sample_sheet
from scverdict.study.read.table import read_table

if TYPE_CHECKING:
    from anndata import AnnData


def read_counts(data: "AnnData | RawStudy | str | os.PathLike[str]", options: Options) -> RawStudy:
    """Read and check the counts, and join `--metadata` to their cells."""
    if options.metadata is None:
        return _read(data, options, ())
    table = read_table(options.metadata)
    study = _read(data, options, metadata_labels(table))
    with reading(Path(options.metadata)):
        cells, notes = join_metadata(study.cells, table, options)
    return replace(study, cells=cells, notes=(*study.notes, *notes))


def metadata_labels(table: pd.DataFrame) -> set[str]:
    """Any of them may name a cell."""
    return {label for _, column in table.items() for label in column.unique()}


def _read(
    data: "AnnData | RawStudy | str | os.PathLike[str]", options: Options, known_cells: Collection[str]
) -> RawStudy:
    if isinstance(data, RawStudy):
        return check_gene_names(data)
    if isinstance(data, str | os.PathLike):
        path = local_path(data)
        read = read_sample_sheet if is_sample_sheet(path) else read_file
        return check_gene_names(read(path, options, known_cells))
    from anndata import AnnData

    if isinstance(modalities := getattr(data, "mod", None), Mapping):
        slots = modality_slots(
            {name: anndata_slots(part) for name, part in modalities.items()}, lambda: data.obs
        )
        return check_gene_names(choose_counts(slots, options))
    if not isinstance(data, AnnData):
        raise InputError(f"The data must be an AnnData or the path of a file, not a {type(data).__name__}.")
    return check_gene_names(choose_counts(anndata_slots(data), options))


def input_files(data: str | os.PathLike[str], options: Options) -> list[Path]:
    """Every file that `read_counts` would read, in a fixed order."""
    path = local_path(data)
    if is_sample_sheet(path):
        files = [path, *(file for listed in listed_paths(path)[1] for file in files_of(listed))]
    else:
        files = files_of(path)
    if options.metadata is not None:
        files.append(local_path(options.metadata))
    return list(dict.fromkeys(files))
