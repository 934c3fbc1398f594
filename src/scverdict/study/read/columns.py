"""Adding a table's columns to the cells' own."""

import numpy as np
import pandas as pd

from scverdict.errors import InputError
from scverdict.options import Options
from scverdict.study.read.labels import as_text
from scverdict.study.read.names import fold, named_columns, replicate_columns
from scverdict.study.study import Note


def add_columns(
    cells: pd.DataFrame, added: pd.DataFrame, options: Options
) -> tuple[pd.DataFrame, list[Note]]:
    """Add rows that are already in the cells' order. A column in use must not contradict the cells' own."""
    shared, notes = shared_columns(cells, added, options), []
    columns = {name: column.array for name, column in cells.items()}
    for name in added.columns:
        new, own_name = added[name].to_numpy(), shared.get(name)
        if own_name is None:
            columns[name] = new
            continue
        own, given = as_text(cells[own_name]), as_text(new)
        if (clash := _contradiction(own, given)) is None:
            if (own == "").any():
                columns[own_name] = np.where(own == "", new, own)
            continue
        example = (
            f"cell {cells.index[clash]!r} has {given[clash]!r} here and {own[clash]!r} beside the counts"
        )
        if fold(name) in named_columns(options):
            raise InputError(
                f"Column {name!r} contradicts the data's own: {example}. "
                "Correct it, or give it another name and use that."
            )
        notes.append(Note("warning", f"The table's column {name!r} replaces the data's own: {example}."))
        columns[own_name] = new
    return pd.DataFrame(columns, cells.index), notes


def _contradiction(own: pd.Index, given: pd.Index) -> int | None:
    """The first row that differs in more than spelling, as 0.50 and 0.5 or TRUE and True do."""
    rows = np.flatnonzero((own != given) & (own != "") & (given != ""))
    first, second = own[rows], given[rows]
    one, other = (pd.to_numeric(side, errors="coerce").to_numpy(float) for side in (first, second))
    same = np.isclose(one, other, rtol=1e-6 * (one % 1 != 0), atol=0)
    same |= first.map(fold) == second.map(fold)
    return None if same.all() else int(rows[same.argmin()])


def shared_columns(cells: pd.DataFrame, table: pd.DataFrame, options: Options) -> dict[str, str]:
    """The cells' name for each column that the table has too; --sample, --donor and --batch come first."""
    own = {fold(name): name for name in cells.columns}
    first = [name for wanted in replicate_columns(options) for name in table.columns if fold(name) == wanted]
    return {
        name: name if name in cells.columns else own[fold(name)]
        for name in (*first, *table.columns)
        if fold(name) in own
    }
