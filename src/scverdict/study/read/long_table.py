"""Counts in long form, as UMI-tools writes them: one line per gene and cell."""

import re
from array import array
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Ints
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.read.names import CELL_HEADER, GENE_HEADER, fold, replicate_columns
from scverdict.study.read.numbers import NumberReader
from scverdict.study.read.raw import Stored
from scverdict.study.read.rows import Rows
from scverdict.study.read.spellings import spellings
from scverdict.study.read.table import text_frame
from scverdict.study.study import Note

_COUNT_HEADER = re.compile(r"(umi[ _.]?|raw[ _.]?)?counts?|umis?|value|n|expression", re.IGNORECASE)


def _places(header: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [place for place, name in enumerate(header) if pattern.fullmatch(name)]


def is_long(rows: Rows) -> bool:
    return all(_places(rows.header, pattern) for pattern in (CELL_HEADER, GENE_HEADER, _COUNT_HEADER))


def read_long(rows: Rows, options: Options) -> Stored:
    """Any other named column annotates the cells, and a cell is its barcode within its sample."""
    header = rows.header
    gene_places = _places(header, GENE_HEADER)
    cell_place, count_place = _places(header, CELL_HEADER)[0], _places(header, _COUNT_HEADER)[0]
    taken = {*gene_places, cell_place, count_place}
    cell_places = [cell_place, *(place for place, name in enumerate(header) if name and place not in taken)]

    numbers = NumberReader(rows)
    gene_of, cell_of = itemgetter(*gene_places), itemgetter(*cell_places)
    genes: dict[object, int] = {}
    cells: dict[object, int] = {}
    gene_codes, cell_codes, values = array("i"), array("i"), array("d")
    for line, fields in rows.body:
        gene_codes.append(genes.setdefault(gene_of(fields), len(genes)))
        cell_codes.append(cells.setdefault(cell_of(fields), len(cells)))
        values.append(numbers.convert_one(fields[count_place], line, count_place))
    numbers.finish()
    if not values:
        raise InputError("There are no raw counts: it has a header but no rows.")

    def distinct(
        found: dict[object, int], places: list[int], codes: array
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """Entries that differed only in stray spaces become one."""
        body = [list(key) if isinstance(key, tuple) else [str(key)] for key in found]
        frame = text_frame([header[place] for place in places], body, rows)
        if frame.iloc[:, 0].isna().any():
            raise InputError(f"Some lines have no {frame.columns[0]!r}.")
        merged = frame.groupby(list(frame.columns), dropna=False, sort=False).ngroup().to_numpy(np.int32)
        return frame.drop_duplicates(), merged[np.asarray(codes)]

    gene_frame, columns = distinct(genes, gene_places, gene_codes)
    cell_frame, cell_rows = distinct(cells, cell_places, cell_codes)
    _check_cells(cell_frame, options)
    gene_frame, columns, notes = _one_spelling(gene_frame, columns, cell_rows)
    matrix = csr_array((np.asarray(values), (cell_rows, columns)), (len(cell_frame), len(gene_frame)))
    if matrix.nnz < len(values):
        again = pd.MultiIndex.from_arrays([cell_rows, columns]).duplicated().argmax()
        raise InputError(
            f"Gene {gene_frame.iat[columns[again], 0]!r} has several counts in cell "
            f"{cell_frame.iat[cell_rows[again], 0]!r}. If the barcode recurs in several samples, "
            "add a column named 'sample'."
        )
    named = (frame.set_index(frame.columns[0]) for frame in (cell_frame, gene_frame))
    return Stored(matrix, next(named), next(named), notes, lists_every_gene=False)


def _one_spelling(genes: pd.DataFrame, gene: Ints, cell: Ints) -> tuple[pd.DataFrame, Ints, tuple[Note, ...]]:
    """The fly has genes that differ only in letter case, but those share cells."""
    if not (names := pd.Index(genes.iloc[:, 0])).is_unique:
        return genes, gene, ()
    target, notes = np.arange(len(names)), []
    for alike in spellings(dict(zip(names, np.bincount(gene).tolist(), strict=True))):
        rows = names.get_indexer(alike)
        if pd.Index(cell[np.isin(gene, rows)]).is_unique:
            target[rows] = rows[0]
            notes.append(Note("warning", f"{listing(alike)} are taken as one gene."))
    kept, codes = np.unique(target, return_inverse=True)
    return genes.iloc[kept], codes.astype(np.int32)[gene], tuple(notes)


def _check_cells(cells: pd.DataFrame, options: Options) -> None:
    samples = {"sample", fold(options.condition), *replicate_columns(options)}
    key = [cells.columns[0], *(name for name in cells.columns[1:] if fold(name) in samples)]
    if (repeated := cells.duplicated(key, keep=False)).any():
        varying = cells[repeated].groupby(key, dropna=False).nunique(dropna=False).max().idxmax()
        raise InputError(
            f"Column {varying!r} varies within cell {cells[repeated].iat[0, 0]!r}. "
            "Remove it or, if it tells samples apart, name it 'sample'."
        )
