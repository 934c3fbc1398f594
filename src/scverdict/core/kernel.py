"""Compiling kernels and running them on several threads."""

import hashlib
import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar, overload

import numba
import scipy.linalg  # noqa: F401  # loads SciPy's own BLAS, so that it is found and limited too
from numba.core.caching import FunctionCache
from numba.extending import is_jitted
from threadpoolctl import ThreadpoolController

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int] = ContextVar("threads", default=1)
_RANGES_PER_THREAD = 8


@cache
def _source_digest(module_name: str) -> str:
    """A digest of a module's source, and of every module that it imports a kernel from."""
    module = sys.modules[module_name]
    imported = {value.py_func.__module__ for value in vars(module).values() if is_jitted(value)}
    parts = [inspect.getsource(module), *map(_source_digest, sorted(imported - {module_name}))]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:10]


class _OptionalCache(FunctionCache):
    """A kernel that cannot be stored, as on a full disk, has been compiled all the same."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _tell_of_no_cache(error.strerror)


@cache
def _tell_of_no_cache(reason: str) -> None:
    logging.getLogger("scverdict").warning(
        "Warning: Compiled kernels cannot be stored (%s), so each run compiles them again. "
        "Set NUMBA_CACHE_DIR to a folder that you can write to.",
        reason,
    )


@overload
def kernel(function: Function) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, **options: Any) -> Any:
    """Compile with numba, cached on disk and free of the GIL; `options` go to `numba.njit`.

    numba's cache overlooks changes to a kernel in another file that this one calls. It names its files
    after the function, so a digest in the name keeps it fresh. Import such kernels by name.
    """
    if function is None:
        return partial(kernel, **options)
    function.__qualname__ += f"_{_source_digest(function.__module__)}"
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    try:
        compiled._cache = _OptionalCache(function)
    except RuntimeError:
        _tell_of_no_cache("neither the package's folder nor the home folder can be written to")
    return compiled


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def thread_count() -> int:
    """How many threads the current run may use."""
    return _threads.get()


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Let `in_parallel` use `count` threads, or all cores. BLAS keeps to one, for repeatable rounding."""
    token = _threads.set(count or numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    try:
        with _libraries().limit(limits=1):
            yield
    finally:
        _threads.reset(token)


def in_parallel(work: Callable[..., object], size: int, *arguments: Any) -> None:
    """Call `work(start, stop, *arguments)` on ranges that cover `range(size)`.

    The ranges follow the thread count, so `work` must write each item's result on its own and never sum
    across items.
    """
    step = max(-(-size // (thread_count() * _RANGES_PER_THREAD)), 1)
    if thread_count() == 1 or size <= 1:
        work(0, size, *arguments)
    else:
        map_in_parallel(lambda start: work(start, min(start + step, size), *arguments), range(0, size, step))


def map_in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], most: int | None = None
) -> list[Result]:
    """`work` of each item, on at `most` so many at a time. These share out the run's threads."""
    workers = min(thread_count(), len(items), most or len(items))
    if workers <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers, initializer=_threads.set, initargs=(thread_count() // workers,)) as pool:
        return list(pool.map(work, items))
