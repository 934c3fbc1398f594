"""A Matrix Market file with its lists of genes and cells, as Cell Ranger and GEO give them."""

import io
import re
from pathlib import Path
from typing import IO, Any

import pandas as pd

from scverdict.errors import InputError, listing
from scverdict.study.read.files import extension, local_path, open_bytes, reading
from scverdict.study.read.limits import check_size
from scverdict.study.read.names import CELL_HEADER, GENE_HEADER, NAME_HEADER
from scverdict.study.read.raw import Stored
from scverdict.study.read.rows import open_rows
from scverdict.study.read.table import index_by_names, text_frame

_MATRIX = re.compile(r"(.*?)(matrix|counts)?\.mtx(\.\w+)?", re.IGNORECASE)
_NUMERALS = b"0123456789.eE+- \t\r\n"
_FEATURE_COLUMNS = ["gene_id", "symbol", "feature_type"]


def matrices_in(folder: Path) -> list[Path]:
    """Without the hidden copies that macOS leaves in archives."""
    return sorted(path for path in folder.iterdir() if extension(path) == ".mtx" and path.name[0] != ".")


def matrix_files(path: Path) -> tuple[Path, Path, Path]:
    """The matrix, gene and cell files, from their folder or from the matrix. They may share a prefix."""
    if path.is_dir():
        matrices = matrices_in(path)
        # A file beside its own compressed copy is one matrix.
        if len({matrix.name.lower().partition(".mtx")[0] for matrix in matrices}) > 1:
            raise InputError(
                f"It holds several matrices: {listing(matrix.name for matrix in matrices)}. "
                "Give one of them, or list them in the 'path' column of a sample sheet."
            )
        path = matrices[0]
    prefix = _MATRIX.sub(r"\1", path.name)
    siblings = sorted(path.parent.iterdir())

    def companion(*words: str) -> Path:
        for word in words:
            pattern = re.compile(rf"{re.escape(prefix)}[._-]?{word}\.(tsv|csv|txt)(\.gz|\.bz2|\.xz)?", re.I)
            if found := [sibling for sibling in siblings if pattern.fullmatch(sibling.name)]:
                return found[0]
        raise InputError(
            f"{path.name} needs {' or '.join(f'{prefix}{word}.tsv' for word in words)} beside it."
        )

    return path, companion("features", "genes"), companion("cells", "barcodes")


def read_matrix_market(path: Path) -> Stored:
    from scipy.io import mmread

    matrix_file, gene_file, cell_file = map(local_path, matrix_files(path))
    with reading(matrix_file), open_bytes(matrix_file) as file:
        header, (rows, columns) = _header(file)
        check_size(max(rows, columns), min(rows, columns))
        genes, cells = _names(gene_file, GENE_HEADER), _names(cell_file, CELL_HEADER)
        by_cell = rows != columns and (rows, columns) == (len(cells), len(genes))
        if not by_cell:
            check_size(columns, rows)
            for names, source, expected in ((genes, gene_file, rows), (cells, cell_file, columns)):
                if len(names) != expected:
                    raise InputError(
                        f"It has {rows:,} rows and {columns:,} columns, but {source.name} lists "
                        f"{len(names):,} names. Is that file truncated, or from another sample?"
                    )
        values = mmread(io.BufferedReader(_Rejoined(header, file), 1 << 20), spmatrix=False)
    return Stored(values if by_cell else values.T, cells, genes)


def _header(file: IO[bytes]) -> tuple[bytes, tuple[int, int]]:
    """The header, rewritten to say "real": under "integer", scipy reads 2.5 as 2 and 1e+05 as 1."""
    from scipy.io import mminfo

    banner = file.readline(1000)
    size = next((line for line in file if line.strip() and not line.startswith(b"%")), b"")
    rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(banner + size))
    if field in ("pattern", "complex"):
        raise InputError(f"There are no raw counts: its values are of type {field!r}.")
    if entries > rows * columns:
        raise InputError("Its header lists more entries than the matrix has room for: it is damaged.")
    return f"%%MatrixMarket matrix {layout} real {symmetry}\n".encode() + size, (rows, columns)


class _Rejoined(io.RawIOBase):
    """A new header, then the rest of the file, then the final newline that some files lack."""

    def __init__(self, header: bytes, entries: IO[bytes]) -> None:
        self._entries = entries
        self._parts = [io.BytesIO(header), entries, io.BytesIO(b"\n")]

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._parts:
            if data := self._parts[0].read(len(buffer)):
                # scipy would read 1,5 as 1.
                if self._parts[0] is self._entries and (stray := data.translate(None, _NUMERALS)):
                    raise InputError(
                        f"Its entries must be plain numbers, but they contain {chr(stray[0])!r}."
                    )
                buffer[: len(data)] = data
                return len(data)
            del self._parts[0]
        return 0


def _names(path: Path, name_header: re.Pattern[str]) -> pd.DataFrame:
    """Cell Ranger's lists have no header; others have one, and may add annotations."""
    with open_rows(path, unusual=False) as rows:
        first, body = rows.header, [fields for _, fields in rows.body]
        if NAME_HEADER.fullmatch(first[0]) or any(map(NAME_HEADER.fullmatch, filter(None, first))):
            table = text_frame(first, body, rows)
            named = next(filter(name_header.fullmatch, table.columns), None)
            return index_by_names(table) if named is None else table.set_index(named)
        known = _FEATURE_COLUMNS[: len(first)] if name_header is GENE_HEADER else []
        table = text_frame(known + [""] * (len(first) - len(known)), [first, *body], rows)
        return table.set_index("symbol") if "symbol" in known else index_by_names(table)
