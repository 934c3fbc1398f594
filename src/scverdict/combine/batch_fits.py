"""What a meta-analysis is given."""

from dataclasses import dataclass

from scverdict.arrays import Floats


@dataclass(frozen=True)
class BatchFits:
    """One test's results inside each batch, as batches × genes; NaN where a batch gave none."""

    effect: Floats
    effect_scale: str
    standard_error: Floats
    log10_pvalue: Floats
    detected_cells: Floats
    notes: tuple[str, ...] = ()
