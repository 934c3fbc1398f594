"""The largest study that is read."""

from scverdict.errors import InputError

MAX_CELLS = 20_000_000
MAX_GENES = 500_000
#: Beyond this, 64-bit floats no longer tell whole numbers apart.
MAX_COUNT = 2**53


def check_size(cells: int, genes: int) -> None:
    """Readers call this as soon as they know the shape, before they load any values."""
    if cells > MAX_CELLS:
        raise InputError(f"The matrix has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split the study.")
    if genes > MAX_GENES:
        raise InputError(
            f"The matrix has {genes:,} genes, and the limit is {MAX_GENES:,}. "
            "Are cells and genes swapped, or are its features not genes?"
        )
    if not cells or not genes:
        raise InputError(f"The matrix is empty: it has {cells:,} cells and {genes:,} genes.")
