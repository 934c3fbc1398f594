"""What a correction returns."""

from dataclasses import dataclass

from scverdict.arrays import Floats, Matrix


@dataclass(frozen=True)
class Correction:
    """Both matrices are cells × genes, in the order of the input."""

    values: Matrix | None = None
    weights: Floats | None = None
    #: Anything the user should know, such as an approximation that was used.
    notes: tuple[str, ...] = ()
