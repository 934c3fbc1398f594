"""What is known of a study before any test is run."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from scverdict.arrays import Floats
from scverdict.study.design import Design


@dataclass(frozen=True)
class Note:
    """Something that the log, the report and run.json all tell the user. Empty fields mean "all"."""

    kind: Literal["info", "warning", "dropped", "skipped", "failed"]
    message: str
    cell_type: str = ""
    contrast: str = ""
    workflow: str = ""


@dataclass(frozen=True)
class Study:
    """The study without its cells, which `Comparison` holds: small enough to hand to every step."""

    #: Every gene of the input: gene (unique), symbol.
    genes: pd.DataFrame
    #: One row per cell type and sample, too small ones included: cell_type, sample, donor, condition,
    #: batch, cells, used.
    samples: pd.DataFrame
    #: Rows of `samples` × the user's covariates and interaction column, under their own names.
    covariates: pd.DataFrame
    #: Per row of `samples`, the metadata's sex or gender column, where it has one.
    recorded_sex: pd.Series | None
    #: Rows of `samples` × all genes.
    sums: Floats
    #: By (cell type, contrast), in the order of the comparisons. The index of a design's `samples` gives
    #: its rows of `samples` and `sums`.
    designs: dict[tuple[str, str], Design]
    notes: tuple[Note, ...]
