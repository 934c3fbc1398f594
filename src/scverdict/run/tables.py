"""Writing tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

#: What a spreadsheet would run as a formula. A lone sign or a plain number is safe.
_FORMULA = re.compile(r"(?![-+]?[\d.]*\Z)\s*[-+=@]")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Tab-separated, gzipped if the name ends in .gz, and the same bytes for the same table.

    A missing value is an empty field. Text that a spreadsheet would run gets a leading apostrophe.
    """
    written = {}
    for position, (_, column) in enumerate(table.items()):
        if pd.api.types.is_float_dtype(column):
            values = column.to_numpy(float, na_value=np.nan).tolist()
            written[position] = [f"{value:.10g}" if value == value else "" for value in values]
        else:
            codes, distinct = pd.factorize(column)
            written[position] = np.array([*map(_as_text, distinct), ""], object)[codes]
    pd.DataFrame(written).to_csv(
        path,
        sep="\t",
        index=False,
        header=[_as_text(name) for name in table.columns],
        lineterminator="\n",
        compression={"method": "gzip", "compresslevel": 1, "mtime": 0} if path.suffix == ".gz" else None,
    )
