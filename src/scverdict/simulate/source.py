"""The real cells that a model-free simulation starts from."""

from dataclasses import dataclass, replace

import pandas as pd
from scipy.sparse import csc_array

from scverdict.arrays import Ints
from scverdict.errors import InputError, unknown
from scverdict.options import Options
from scverdict.study.cells import choose_cells
from scverdict.study.columns import find_level
from scverdict.study.read import RawStudy

_ONE_CONDITION = "(one condition)"


@dataclass(frozen=True)
class Source:
    """Codes count from 0, with none unused."""

    counts: csc_array
    genes: pd.Index
    #: Per cell: `--donor`, or else the batch.
    donor: Ints
    #: Per cell; None without `--batch`.
    batch: Ints | None
    #: Per cell: 0 for the reference level, which is every cell of a study without a condition.
    condition: Ints


def source_of(raw: RawStudy, options: Options) -> Source:
    """The cells that the options select, with their labels."""
    if options.condition is None:
        raw = replace(raw, cells=raw.cells.assign(**{_ONE_CONDITION: "all"}))
        options = replace(options, condition=_ONE_CONDITION, reference="all")
    elif options.reference is None:
        raise InputError("A simulation from real cells needs --reference with --condition, or neither.")
    labels = choose_cells(raw, options).labels
    levels = labels["condition"].cat.categories
    reference = find_level(str(options.reference), labels["condition"], levels)
    if reference not in levels:
        raise unknown("level", reference, levels)
    codes = {role: labels[role].cat.codes.to_numpy(int) for role in labels}
    in_order = [reference, *levels.drop(reference)]
    counts = csc_array(raw.counts[labels.index.to_numpy()], dtype=float)
    counts.eliminate_zeros()
    return Source(
        counts=counts,
        genes=pd.Index(raw.genes["gene"].to_numpy()),
        donor=codes.get("donor", codes.get("batch", codes["cell_type"])),
        batch=codes.get("batch"),
        condition=labels["condition"].cat.reorder_categories(in_order).cat.codes.to_numpy(int),
    )
