"""A Matrix Market file with its lists of genes and cells, as quantifiers and GEO give them."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from scverdict.errors import InputError
from scverdict.study.read import stash
from scverdict.study.read.files import local_path, open_bytes, reading
from scverdict.study.read.limits import check_size
from scverdict.study.read.matrix_files import matrices_in, matrix_files
from scverdict.study.read.names import CELL_HEADER, GENE_HEADER, NAME_HEADER
from scverdict.study.read.raw import Stored
from scverdict.study.read.rows import open_rows
from scverdict.study.read.table import index_by_names, text_frame
from scverdict.study.study import Note

#: The gene lists of kb, alevin-fry and Parse, whose matrices are cells × genes.
_BY_CELL = re.compile(r"cells_x_genes|spliced\.genes|_cols\.|all_genes")
_NUMERALS = b"0123456789.eE+- \t\r\n"
_BYTES_PER_ENTRY = 12
_FEATURE_COLUMNS = ["gene_id", "symbol", "feature_type"]


def read_matrix_market(path: Path) -> Stored:
    files = matrix_files(path)
    first, *others = map(local_path, files.matrices)
    with reading(first), open_bytes(first) as file:
        _, shape, entries = _header(file)
        check_size(max(shape), min(shape))
    genes, cells = _names(local_path(files.genes), GENE_HEADER), _names(local_path(files.cells), CELL_HEADER)
    if files.symbols and len(symbols := _lines(files.symbols)) == len(genes):
        genes = genes.assign(symbol=symbols)
    # A square matrix is genes × cells, as Cell Ranger's, unless its lists' names say otherwise.
    by_cell = shape == (len(cells), len(genes)) and (
        len(cells) != len(genes) or bool(_BY_CELL.search(files.genes.name))
    )
    with reading(first):
        if not by_cell:
            check_size(shape[1], shape[0])
            for names, source, expected in ((genes, files.genes, shape[0]), (cells, files.cells, shape[1])):
                if len(names) != expected:
                    raise InputError(
                        f"It has {shape[0]:,} rows and {shape[1]:,} columns, but {source.name} lists "
                        f"{len(names):,} names. Is that file truncated, or from another sample?"
                    )
    if entries > stash.MOST_CONVERTED:
        blocks = (block if by_cell else block.T for matrix in (first, *others) for block in _blocks(matrix))
        values = stash.turned(blocks, (len(cells), len(genes)), entries * len(files.matrices))
    else:
        values = sum(map(_values, others), _values(first))
        values = values if by_cell else values.T
    notes = []
    if path.is_dir() and len(matrices_in(path)) > 1:
        notes.append(
            Note("info", f"The counts are those in {' + '.join(file.name for file in files.matrices)}.")
        )
    return Stored(values, cells, genes, tuple(notes))


def _values(path: Path) -> Any:
    from scipy.io import mmread

    with reading(path), open_bytes(path) as file:
        return mmread(io.BufferedReader(_Rejoined(_header(file)[0], file), 1 << 20), spmatrix=False)


def _blocks(path: Path) -> Iterator[Any]:
    """A large matrix as blocks of its lines, each read as a matrix of its own."""
    from scipy.io import mmread

    with reading(path), open_bytes(path) as file:
        header, (rows, columns), left = _header(file)
        while lines := (file.read(_BYTES_PER_ENTRY * stash.BLOCK) + file.readline()).strip():
            left -= (count := lines.count(b"\n") + 1)
            start = header.splitlines(keepends=True)[0] + f"{rows} {columns} {count}\n".encode()
            yield mmread(io.BufferedReader(_Rejoined(start, io.BytesIO(lines)), 1 << 20), spmatrix=False)
        if left:
            raise InputError("It has another number of entries than its header says: it is truncated.")


def _lines(path: Path) -> list[str]:
    """kb leaves a line empty where a gene has no symbol."""
    with reading(path), open_bytes(path) as file:
        return [line.strip() for line in file.read().decode("utf-8-sig").splitlines()]


def _header(file: IO[bytes]) -> tuple[bytes, tuple[int, int], int]:
    """The header, rewritten to say "real": under "integer", scipy reads 2.5 as 2 and 1e+05 as 1.

    Then the shape, and the number of entries that are listed with their places.
    """
    from scipy.io import mminfo

    banner = file.readline(1000)
    size = next((line for line in file if line.strip() and not line.startswith(b"%")), b"")
    rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(banner + size))
    if field in ("pattern", "complex"):
        raise InputError(f"There are no raw counts: its values are of type {field!r}.")
    if entries > rows * columns:
        raise InputError("Its header lists more entries than the matrix has room for: it is damaged.")
    header = f"%%MatrixMarket matrix {layout} real {symmetry}\n".encode() + size
    return header, (rows, columns), entries if layout == "coordinate" else 0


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
