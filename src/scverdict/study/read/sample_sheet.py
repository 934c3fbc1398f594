"""A table with one row per file: its `path`, and any annotations for all of its cells."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from scverdict.arrays import Ints
from scverdict.errors import InputError, listing
from scverdict.options import Options
from scverdict.study.read import stash
from scverdict.study.read.columns import add_columns
from scverdict.study.read.files import local_path, reading
from scverdict.study.read.formats import files_of, format_of, read_file
from scverdict.study.read.genes import unique_ids
from scverdict.study.read.labels import tidy_labels
from scverdict.study.read.limits import check_size
from scverdict.study.read.names import fold
from scverdict.study.read.raw import RawStudy
from scverdict.study.read.rows import open_rows
from scverdict.study.read.sparse import move_columns
from scverdict.study.read.spool import CellCounts, in_memory, pieces, row_lengths
from scverdict.study.read.table import find_column, read_table
from scverdict.study.study import Note

_MOST_COLUMNS = 500
#: So many cells of a file, and what reads their counts.
_Run = tuple[int, Callable[[], Any]]


def is_sample_sheet(path: Path) -> bool:
    with reading(path):
        if format_of(path) != "table":
            return False
    with open_rows(path) as rows:
        # The fly has a gene named path.
        return len(rows.header) < _MOST_COLUMNS and "path" in map(fold, rows.header)


def sheet_entries(sheet: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The sheet, and its column of paths."""
    table = read_table(sheet)
    with reading(sheet):
        entries = table[find_column(table, "path", "column")]
        if entries.isna().any():
            raise InputError(f"Line {entries.isna().idxmax():,} has no path.")
    return table, entries


def refuse_sheets(listed: Iterable[Path]) -> None:
    if any(map(is_sample_sheet, listed)):
        raise InputError("It lists another sample sheet. List the files of counts themselves.")


def refuse_repeats(entries: pd.Series, matrices: list[object]) -> None:
    """`matrices` tell apart what the entries stand for."""
    if (again := pd.Index(matrices).duplicated()).any():
        raise InputError(
            f"It lists {listing(entries[again])} more than once, which would count the same cells twice."
        )


def listed_paths(sheet: Path) -> tuple[pd.DataFrame, list[Path]]:
    """The sheet, and the file or folder of each row. Relative paths start at the sheet."""
    table, entries = sheet_entries(sheet)
    with reading(sheet):
        paths = [local_path(entry, beside=sheet) for entry in entries]
        refuse_sheets(paths)
        refuse_repeats(entries, [files_of(path)[0].resolve() for path in paths])
    return table, paths


def read_sample_sheet(sheet: Path, options: Options, known_cells: Collection[str]) -> RawStudy:
    table, paths = listed_paths(sheet)
    return stack_files(sheet, table, (read_file(path, options, known_cells) for path in paths), options)


def stack_files(sheet: Path, table: pd.DataFrame, files: Iterable[RawStudy], options: Options) -> RawStudy:
    """One study of the sheet's files, which are held one at a time."""
    entries = list(table[find_column(table, "path", "column")])
    with stash.Stash() as store:
        parts: list[RawStudy] = []
        runs: list[list[_Run]] = []
        nonzeros = 0
        for part in files:
            nonzeros += int(row_lengths(part.counts).sum())
            runs.append(_runs(part.counts, store if nonzeros > stash.MOST_CONVERTED else None))
            # A thousand files would otherwise hold a thousand copies of the same gene names.
            genes = parts[0].genes if parts and part.genes.equals(parts[0].genes) else part.genes
            parts.append(replace(part, counts=part.counts[:0], genes=genes))
        with reading(sheet):
            genes, targets, gene_notes = _align_genes(parts, entries)
            sizes = [len(part.cells) for part in parts]
            check_size(sum(sizes), len(genes))
            own = _stack_cells([part.cells for part in parts])
            rows = np.repeat(np.arange(len(table)), sizes)
            cells, column_notes = add_columns(own, table.iloc[rows], options)
        empty = csr_array((0, len(genes)), dtype=np.result_type(*{part.counts.dtype for part in parts}))
        aligned = [
            (size, partial(_aligned, read, target, empty))
            for own_runs, target in zip(runs, targets, strict=True)
            for size, read in own_runs
        ]
        if nonzeros > stash.MOST_CONVERTED:
            counts = stash.stacked(aligned, empty)
        else:
            counts = vstack([read() for _, read in aligned], format="csr")
    return RawStudy(counts, cells, genes, (*_file_notes(parts, entries), *gene_notes, *column_notes))


def _runs(counts: CellCounts, store: stash.Stash | None) -> list[_Run]:
    if store is None:
        return [(counts.shape[0], partial(in_memory, counts))]
    return [
        (run.stop - run.start, store.put(counts[run])) for run in pieces(row_lengths(counts), stash.BLOCK)
    ]


def _aligned(read: Callable[[], Any], targets: Ints | None, empty: csr_array) -> csr_array:
    counts = csr_array(read()).astype(empty.dtype, copy=False)
    return counts if targets is None else move_columns(counts, targets, empty.shape[1])


def _stack_cells(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Categories stay categories, though each file has its own."""
    factors = {name: "category" for frame in frames for name in frame.select_dtypes("category")}
    cells = pd.concat([frame.astype(object) for frame in frames])
    return tidy_labels(cells.astype(factors).infer_objects())


def _file_notes(parts: list[RawStudy], entries: list[str]) -> list[Note]:
    """What holds for every file is said once."""
    tally = Counter(note for part in parts for note in set(part.notes))
    notes = (
        note if tally[note] == len(parts) else replace(note, message=f"{entry}: {note.message}")
        for entry, part in zip(entries, parts, strict=True)
        for note in part.notes
    )
    return list(dict.fromkeys(notes))


def _align_genes(
    parts: list[RawStudy], entries: list[str]
) -> tuple[pd.DataFrame, list[Ints | None], list[Note]]:
    """A gene that a file does not list is unmeasured there: as zeros, it would pass for an effect."""
    if all(part.genes["gene"].equals(parts[0].genes["gene"]) for part in parts):
        return parts[0].genes, [None] * len(parts), []
    tables = [part.genes.assign(gene=unique_ids(part.genes["gene"])) for part in parts]
    genes = everything = pd.concat(tables).drop_duplicates("gene")
    smallest = min(map(len, tables))
    for part, table, entry in zip(parts, tables, entries, strict=True):
        if part.lists_every_gene:
            before, genes = genes, genes[genes["gene"].isin(table["gene"])]
            if len(genes) < smallest / 2:
                raise InputError(
                    f"{entry!r} shares only {len(genes):,} of its {len(table):,} genes with the other files: "
                    f"it has {listing(table['gene'][~table['gene'].isin(genes['gene'])], 2)}, and they have "
                    f"{listing(before['gene'][~before['gene'].isin(genes['gene'])], 2)}. "
                    "Count all samples against one reference, with one kind of gene ID."
                )
    notes = []
    if len(lost := everything["gene"][~everything["gene"].isin(genes["gene"])]):
        message = f"Left out {len(lost):,} genes that are not listed in every file: {listing(lost)}."
        notes.append(Note("warning", message))
    wanted = pd.Index(genes["gene"])
    return genes.reset_index(drop=True), [wanted.get_indexer(table["gene"]) for table in tables], notes
