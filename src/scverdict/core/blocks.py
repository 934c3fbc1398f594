"""Matrix products in pieces, so that they use the run's threads and little memory."""

from collections.abc import Callable

from scverdict.core.kernel import Result, map_in_parallel


def in_blocks(work: Callable[[slice], Result], size: int, length: int) -> list[Result]:
    """`work` of each slice of `length` items in `range(size)`.

    Unlike the ranges of `in_parallel` they are the same for any number of threads, and so is BLAS's rounding.
    """
    return map_in_parallel(
        work, [slice(start, min(start + length, size)) for start in range(0, size, length)]
    )
