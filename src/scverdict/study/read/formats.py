"""Recognising the format of a file or folder. Each reader is imported only when it is needed."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.read.anndata_store import store_slots
from scverdict.study.read.choose import choose_counts
from scverdict.study.read.count_table import read_wide
from scverdict.study.read.files import extension, is_compressed, reading
from scverdict.study.read.long_table import is_long, read_long
from scverdict.study.read.loom import loom_slots
from scverdict.study.read.matrix_files import matrices_in, matrix_files
from scverdict.study.read.matrix_market import read_matrix_market
from scverdict.study.read.raw import RawStudy, Slot
from scverdict.study.read.rows import open_rows
from scverdict.study.read.tenx import tenx_slots
from scverdict.study.read.workbook import WORKBOOKS

Format = Literal["hdf5", "zarr", "mtx", "r", "table"]

BY_EXTENSION: dict[str, Format] = {
    **dict.fromkeys((".h5ad", ".h5mu", ".h5", ".hdf5", ".loom"), "hdf5"),
    **dict.fromkeys((".rds", ".rda", ".rdata", ".robj"), "r"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".tab", ".xls", ".ods", *WORKBOOKS), "table"),
    ".zip": "zarr",
    ".mtx": "mtx",
}
ZARR_MARKS = (".zgroup", "zarr.json")
#: The options that `read_file` looks at in any file but a table.
READ_WITH = ("layer", "genome", "estimated_counts", "reference_genes")
_SUPPORTED = ".h5ad, .h5mu, Zarr, 10x folder or .h5, .loom, .rds, .rda, or a table of counts or of samples"
_REFUSED = {
    ".gmt": "There are no raw counts: it holds gene sets. Give it as --gene-sets.",
    ".tar": "Unpack this archive, and give the file or folder inside.",
    ".tgz": "Unpack this archive, and give the file or folder inside.",
    ".h5seurat": "h5Seurat is not read. In R, save the object with saveRDS().",
}


def format_of(path: Path) -> Format:
    if not path.is_dir():
        if extension(path) not in BY_EXTENSION:
            raise InputError(
                _REFUSED.get(extension(path), f"Its format is unknown. Give one of: {_SUPPORTED}.")
            )
        return BY_EXTENSION[extension(path)]
    if any((path / name).exists() for name in ZARR_MARKS):
        return "zarr"
    if matrices_in(path):
        return "mtx"
    if extension(path) == ".zarr":
        raise InputError("The Zarr store lacks .zgroup or zarr.json. Copy it again, with its hidden files.")
    inside = [
        entry.name
        for entry in sorted(path.iterdir())
        if extension(entry) in (*BY_EXTENSION, ".zarr") or next(entry.glob("*.mtx*"), None)
    ]
    hint = f" Give one of {listing(inside)}, or list the samples' files in a sample sheet." if inside else ""
    raise InputError(f"This folder holds no matrix.mtx or counts.mtx, compressed or not.{hint}")


def files_of(path: Path) -> list[Path]:
    """The files that hold one matrix and its names."""
    with reading(path):
        if format_of(path) == "mtx":
            return matrix_files(path).all()
        return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def read_file(path: Path, options: Options, known_cells: Collection[str]) -> RawStudy:
    """`known_cells` tell which way round a table is."""
    with reading(path), _open_slots(path, options, known_cells) as slots:
        return choose_counts(slots, options)


@contextmanager
def _open_slots(path: Path, options: Options, known_cells: Collection[str]) -> Iterator[list[Slot]]:
    kind = format_of(path)
    if kind in ("hdf5", "zarr") and is_compressed(path):
        raise InputError("Decompress it first: this format cannot be read from inside a compressed file.")
    match kind:
        case "mtx":
            yield [Slot("counts", partial(read_matrix_market, path))]
        case "table":
            with open_rows(path) as rows:
                if is_long(rows):
                    yield [Slot("counts", partial(read_long, rows, options))]
                else:
                    yield [Slot("counts", partial(read_wide, rows, options, known_cells))]
        case "r":
            from scverdict.study.read.r_study import r_slots

            yield r_slots(path)
        case "zarr":
            from scverdict.study.read.zarr_store import open_zarr

            with open_zarr(path) as root:
                yield store_slots(root)
        case "hdf5":
            import h5py

            with h5py.File(path) as root:
                if not {"obs", "X", "mod"}.isdisjoint(root):
                    yield store_slots(root)
                else:
                    yield loom_slots(root) if "col_attrs" in root else tenx_slots(root)
