"""genes.xlsx: the tested genes of each cell type, with names that a spreadsheet leaves alone."""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import count
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
from xlsxturbo import dfs_to_xlsx
from xlsxturbo.types import SheetOptions

from scverdict.report.analysis.meanings import column_meaning, remark_meanings, verdict_meanings
from scverdict.report.analysis.outputs import Outputs

#: Excel's limits.
_MOST_ROWS, _LONGEST_NAME = 2**20 - 1, 31
_KEY = "Columns"
#: In the format "Text", MARCH1 stays a name even when its cell is edited.
_OF_GENES: SheetOptions = {
    "autofilter": True,
    "column_formats": {name: {"num_format": "@"} for name in ("gene", "symbol")},
}


def write_workbook(outputs: Outputs, path: Path) -> None:
    genes = outputs.tables["genes"]
    tested = {
        name: genes[(genes["cell_type"] == name) & genes["pvalue"].notna()]
        for name in dict.fromkeys(one.cell_type for one in outputs.comparisons)
    }
    parts = [
        (name, rows[start : start + _MOST_ROWS])
        for name, rows in tested.items()
        for start in range(0, max(len(rows), 1), _MOST_ROWS)
    ]
    names = _sheet_names(name for name, _ in parts)
    meanings = {name: column_meaning(name, outputs.fdr) for name in genes.columns}
    meanings |= {f"flag: {flag}": text for flag, text in remark_meanings(genes["flags"].unique()).items()}
    meanings |= {f"verdict: {verdict}": text for verdict, text in verdict_meanings(()).items()}
    key = pd.DataFrame(meanings.items(), columns=["column", "meaning"])
    dfs_to_xlsx(
        [
            *((rows, name, _OF_GENES) for (_, rows), name in zip(parts, names, strict=True)),
            (key, _KEY, {"column_widths": {0: 28, 1: 100}}),
        ],
        book := BytesIO(),
        freeze_panes=True,
        column_widths={"_all": 16},
        header_format={"bold": True},
        constant_memory=True,
    )
    _save_undated(book, path)


def _sheet_names(names: Iterable[str]) -> Iterator[str]:
    """Excel wants them short, distinct in any letter case, and without some signs. It keeps "History"."""
    taken = {"history", _KEY.casefold()}
    for name in names:
        safe = re.sub(r"[\[\]:*?/\\\x00-\x1f\ufffe-\U0010ffff]", "_", name).strip("'") or "_"
        endings = (f" ({number})" if number > 1 else "" for number in count(1))
        tried = (safe[: _LONGEST_NAME - len(ending)].rstrip("'") + ending for ending in endings)
        taken.add((free := next(one for one in tried if one.casefold() not in taken)).casefold())
        yield free


def _save_undated(book: BytesIO, path: Path) -> None:
    """So that a repeated run gives the same file."""
    with ZipFile(book) as dated, ZipFile(path, "w") as undated:
        for part in dated.infolist():
            data = dated.read(part)
            if part.filename == "docProps/core.xml":
                data = re.sub(rb"<dcterms:.*</dcterms:\w+>", b"", data)
            undated.writestr(part, data, compresslevel=1)
