"""Counts as a table of genes × cells or cells × genes, read row by row so that they stay sparse."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import narrow_offsets
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.read.limits import check_size
from scverdict.study.read.names import (
    CELL_HEADER,
    GENE_HEADER,
    NAME_HEADER,
    TOTAL,
    cells_are_rows,
    fold,
    is_number,
    named_columns,
)
from scverdict.study.read.numbers import NumberReader
from scverdict.study.read.raw import Stored
from scverdict.study.read.rows import Rows
from scverdict.study.read.table import index_by_names, text_frame
from scverdict.study.study import Note

#: Headers of annotations that are often numbers, and would pass for a gene or a cell.
_ANNOTATION = re.compile(
    r"(sample|donor|batch|patient|subject|replicate|cluster|plate|lane|entrez(gene)?|gene|cell)([ _.]?id)?"
    r"|condition|group|age|day|time|dose|year|(.*[ _.])?date([ _.].*)?"
    r"|seurat_clusters|leiden|louvain|n(count|feature)_\w+|n_(counts|genes)"
    r"|n_?(umi|gene)s?|(log1p_)?n_genes_by_counts|(pct_|log1p_total_)counts\w*|total_counts_\w+"
    r"|percent[._]\w+|chr|chromosome|start|end|(gene[ _.]?)?length"
)
#: Sums that a spreadsheet adds, and the unassigned reads of HTSeq and STAR.
_SUMMARY = re.compile(
    rf"{TOTAL.pattern}|(?i:total_counts)|__[a-z_]+(Qual)?"
    r"|N_(unmapped|multimapping|noFeature|ambiguous)"
)
_LEADING_ANNOTATIONS = 20


def read_wide(rows: Rows, options: Options, known_cells: Collection[str]) -> Stored:
    labelled = _annotation_places(rows, options, known_cells)
    skipped = {place for place, name in enumerate(rows.header) if _SUMMARY.fullmatch(name)} - {labelled[0]}
    places = np.setdiff1d(np.arange(len(rows.header)), [*labelled, *skipped])
    columns = [rows.header[place] for place in places]
    if not columns:
        raise InputError(
            "There are no raw counts: no column holds numbers. If this is a table of annotations, give it as "
            "--metadata; a sample sheet needs a column named 'path'."
        )
    if all(map(is_number, rows.header)) and len(set(rows.header)) < len(rows.header):
        raise InputError("The first row holds counts. It must be a header that names the cells or the genes.")
    first_names = [fields[labelled[0]].strip() for fields in rows.head]
    if (by_cell := cells_are_rows(first_names, columns, known_cells)) is not None:
        check_size(*((1, len(columns)) if by_cell else (len(columns), 1)))

    numbers = NumberReader(rows)
    labels, data, indices = [], [], []
    left_out = [rows.header[place] for place in sorted(skipped)]
    for line, fields in rows.body:
        if _SUMMARY.fullmatch(name := fields[labelled[0]].strip() or fields[0].strip()):
            left_out.append(name)
            continue
        text = np.array(fields, dtype=object)[places]
        stored = np.flatnonzero(text != "0")
        values = numbers.convert(text[stored].tolist(), line, places[stored])
        labels.append([fields[place] for place in labelled])
        data.append(values[values != 0])
        indices.append(stored[values != 0].astype(np.int32))
    numbers.finish()
    if not labels:
        raise InputError("There are no raw counts: it holds only totals.")
    indptr = narrow_offsets(np.cumsum([0, *map(len, data)]))
    matrix = csr_array((np.concatenate(data), np.concatenate(indices), indptr), (len(labels), len(columns)))

    annotations = index_by_names(text_frame([rows.header[place] for place in labelled], labels, rows))
    notes = (
        [Note("info", f"Left out as totals, not genes or cells: {listing(left_out)}.")] if left_out else []
    )
    if len(annotations.columns):
        notes.append(Note("info", f"Read as annotations, not counts: {listing(annotations.columns)}."))
    others = pd.DataFrame(index=pd.Index(columns, dtype=object))
    if _by_cell(annotations, columns, options, known_cells):
        return Stored(matrix, annotations, others, (Note("info", "The table's rows are cells."), *notes))
    return Stored(matrix.T, others, annotations, (Note("info", "The table's rows are genes."), *notes))


def _annotation_places(rows: Rows, options: Options, known_cells: Collection[str]) -> list[int]:
    """The column of names, and every other that does not hold counts."""
    if not rows.head:
        raise InputError("There are no raw counts: it has one line only. Is it truncated?")
    named = named_columns(options)
    text, other = [], []
    for place, name in enumerate(rows.header):
        values = (fields[place].strip() for fields in rows.head)
        first = next((value for value in values if value not in ("", "NA")), "")
        # A lone word among numbers is an error, which will be reported with its line.
        if first and not is_number(first) and not any(map(is_number, values)):
            text.append(place)
        elif fold(name) in named or _ANNOTATION.fullmatch(fold(name)) or not (name or first):
            other.append(place)
    leading = [place for place in text if place < min(_LEADING_ANNOTATIONS, len(rows.header) / 2)]
    places = sorted({*text, *other, *range(max(leading, default=0))})
    names = 0 if 0 in places else _names_place(rows, text, known_cells)
    return [names, *(place for place in places if place != names)]


def _names_place(rows: Rows, text: list[int], known_cells: Collection[str]) -> int:
    """Where the first column holds numbers: they are IDs, or else counts with the names further on."""
    first, values = rows.header[0], [fields[0].strip() for fields in rows.head]
    headed = [
        p for p in text if CELL_HEADER.fullmatch(rows.header[p]) or GENE_HEADER.fullmatch(rows.header[p])
    ]
    if not headed or NAME_HEADER.fullmatch(first):
        return 0
    if len(set(values)) == len(values) and cells_are_rows([first], [], known_cells) is None:
        raise InputError(
            f"It is unclear whether the first column, {first!r}, holds counts or IDs. Put "
            f"{rows.header[headed[0]]!r} first if they are counts, or head it 'id' if they are not."
        )
    return headed[0]


def _by_cell(rows: pd.DataFrame, columns: list[str], options: Options, known_cells: Collection[str]) -> bool:
    if named_columns(options) & set(map(fold, rows.columns)):
        return True
    if (by_cell := cells_are_rows(list(rows.index), columns, known_cells)) is not None:
        return by_cell
    corner = str(rows.index.name)
    if CELL_HEADER.fullmatch(corner) or GENE_HEADER.fullmatch(corner):
        return bool(CELL_HEADER.fullmatch(corner))
    raise InputError(
        f"It is unclear whether the rows ({listing(rows.index, 2)}) or the columns ({listing(columns, 2)}) "
        "are the cells. Head the first column 'gene' or 'cell', or give --metadata that lists the cells."
    )
