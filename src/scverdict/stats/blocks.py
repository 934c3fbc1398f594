"""Matrix products in pieces, so that they use the run's threads and little memory."""

from collections.abc import Callable

from scverdict.stats.kernel import in_parallel


def in_blocks(work: Callable[[slice], object], size: int, length: int) -> None:
    """Call `work` on slices of `length` items that cover `range(size)`.

    Unlike the ranges of `in_parallel` they are the same for any number of threads, and so is BLAS's rounding.
    """

    def run(start: int, stop: int) -> None:
        for block in range(start, stop):
            work(slice(block * length, min((block + 1) * length, size)))

    in_parallel(run, -(-size // length))
