"""How much a second thread gains at L: in the whole call, and in the parts that threads share."""

import time
from unittest.mock import patch

import pandas as pd
from anndata import AnnData
from scaling import TESTS
from sizes import OPTIONS, SIZES, study

import scverdict
from scverdict.core import kernel


def _seconds(data: AnnData, workflow: str, threads: int) -> tuple[float, float]:
    """Wall seconds of the call, and of its time outside any pool of threads."""
    pooled = 0.0

    class TimedPool(kernel.ThreadPoolExecutor):
        def __enter__(self) -> "TimedPool":
            self.start = time.perf_counter()
            return self

        def __exit__(self, *error: object) -> None:
            nonlocal pooled
            self.shutdown()
            pooled += time.perf_counter() - self.start

    with patch.object(kernel, "ThreadPoolExecutor", TimedPool):
        start = time.perf_counter()
        scverdict.test(data, **OPTIONS, workflow=workflow, threads=threads)
        seconds = time.perf_counter() - start
    return seconds, seconds - pooled


def measure(seed: int) -> list[pd.DataFrame]:
    data, rows = study(*SIZES["L"], seed), []
    for name in TESTS:
        runs = [_seconds(data, name, threads) for threads in (2, 1) * 3]
        (two, serial), (one, _) = min(runs[::2]), min(runs[1::2])
        rows.append((name, f"{two:.2f}", f"{one / two:.2f}", f"{(one - serial) / (two - serial):.2f}"))
        print(rows[-1], flush=True)
    return [pd.DataFrame(rows, columns=["Workflow", "Seconds on 2", "Gain", "Gain in the kernels"])]
