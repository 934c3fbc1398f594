"""Measuring calls and commands."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import click

from scverdict.options import flag


def best_seconds(run: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The best of up to five runs, stopping once two have been made and 3 seconds have passed."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times) < 3):
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


@dataclass(frozen=True)
class Finished:
    seconds: float
    cpu_seconds: float
    #: Peak resident memory.
    gigabytes: float
    output: str


def command(*words: object, folder: str | None = None, **environment: str) -> Finished:
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, words)), cwd=folder, env=os.environ | environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        if status:
            raise click.ClickException(f"{' '.join(map(str, words))} failed:\n{log.read()[-2000:]}")
        return Finished(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, log.read())


def scverdict_command(job: str, data: object, options: Mapping[str, object], **environment: str) -> Finished:
    flags = [f"{flag(name)}={value}" for name, value in options.items()]
    with tempfile.TemporaryDirectory() as folder:
        return command(sys.executable, "-m", "scverdict", job, data, *flags, folder=folder, **environment)


def rounded(value: float) -> str:
    """To two significant digits; empty for NaN."""
    if math.isnan(value):
        return ""
    return f"{float(f'{value:.2g}'):,.12g}"
