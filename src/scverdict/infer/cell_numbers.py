"""From a study's samples, which are per cell type, to its libraries and their cells of each type."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.arrays import Floats
from scverdict.errors import Skip
from scverdict.infer.proportions import test_proportions
from scverdict.study.design.coding import is_labels
from scverdict.study.design.labels import Labels, alike, firsts, indicators
from scverdict.study.design.questions import Question
from scverdict.study.design.screens import in_models
from scverdict.study.study import Study

#: A label divides the cell types, and not the libraries, if it gives away this much of the cells' types.
_NESTED = 0.9


def proportions_in(
    study: Study, labels: Labels, questions: Sequence[Question]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each answerable question's name and table, by cell type. `labels` are the study's, or a relabelling."""
    libraries, cell_types, cells = _libraries(study, labels)
    for rows, asked in in_models(study.plan, libraries, questions):
        planned = study.plan.design(libraries.take(np.flatnonzero(rows)), asked)
        if planned.answerable:
            tables = test_proportions(cells[rows], planned.design, planned.hypotheses)
            for hypothesis, table in zip(planned.hypotheses, tables, strict=True):
                yield hypothesis.name, table.set_axis(cell_types[table.index])


def _libraries(study: Study, labels: Labels) -> tuple[Labels, pd.Index, Floats]:
    """Their labels, the cell types, and libraries × types of cells. Every sample counts, however small.

    A covariate that describes single cells, such as a subtype or a score, follows from the mix of types. It
    is made constant here, which takes it out of the design.
    """
    table, variables = labels.table, labels.variables.copy()
    kind, names = pd.factorize(table["cell_type"])
    sizes = table["cells"].to_numpy(float)
    if len(names) < 2 or sizes.max() < 2:
        raise Skip("it needs the numbers of cells of two types or more")
    donor = pd.factorize(table["donor"])[0]
    of_cells = [name for name in variables if name in study.origin["averaged"]]
    of_cells += [name for name, column in variables.items() if _tells_types(column, kind, donor, sizes)]
    for name in of_cells:
        if name in study.plan.columns:
            raise Skip(f"{name!r} describes single cells")
        variables[name] = variables[name].iloc[np.full(len(table), sizes.argmax())].array
    # Without --sample, libraries were told apart by these same columns and by their batches.
    batch = pd.factorize(table["batch"])[0] if _one_batch_each(labels) else donor
    whole = labels.library if study.plan.roles.sample else batch
    library = alike(donor, whole, *(column.array for _, column in variables.items()))
    first, adding = firsts(library), indicators(library).T
    cells = (adding @ indicators(kind, sizes)).toarray()
    merged = Labels(
        table.iloc[first].assign(cell_type="", cells=cells.sum(axis=1).astype(int)).reset_index(drop=True),
        variables.iloc[first].reset_index(drop=True),
        labels.library[first] if study.plan.roles.sample else np.arange(len(first)),
        None if labels.batches is None else csr_array(adding @ labels.batches),
    )
    return merged, names, cells


def _one_batch_each(labels: Labels) -> bool:
    return labels.batches is not None and bool((labels.batches > 0).sum(axis=1).max() == 1)


def _tells_types(column: pd.Series, kind: np.ndarray, donor: np.ndarray, sizes: Floats) -> bool:
    if not is_labels(column) or alike(donor, column.array).max() == donor.max():
        return False
    cells = (indicators(column.cat.codes.to_numpy()).T @ indicators(kind, sizes)).toarray()
    missed, without_it = sizes.sum() - cells.max(axis=1).sum(), sizes.sum() - cells.sum(axis=0).max()
    return bool(missed <= (1 - _NESTED) * without_it)
