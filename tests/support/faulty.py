"""A plug-in whose workflows go wrong in the pipeline's TEST task, and otherwise are Pseudobulk_limmavoom."""

import os
import signal
import sys

import numpy as np

from scverdict.catalog import Step, Workflow
from scverdict.de.limma_voom import test as voom

#: More than a task's first attempt gets, and less than its second.
NEEDED = 2 * 2**30


def allowed():
    in_test = sys.argv[0].endswith("scverdict_test.py")
    return int(sys.argv[sys.argv.index("--memory") + 1]) if in_test else np.inf


def killed(observations, recipe):
    if allowed() < NEEDED:
        os.kill(os.getpid(), signal.SIGKILL)
    return voom(observations, recipe)


def memory_error(observations, recipe):
    if allowed() < NEEDED:
        raise MemoryError
    return voom(observations, recipe)


def hungry(observations, recipe):
    """Really takes the memory, for long enough that a scheduler which polls sees it."""
    if allowed() < np.inf:
        block = np.ones(NEEDED, np.uint8)
        os.system("sleep 4")
        del block
    return voom(observations, recipe)


def raising(observations, recipe):
    raise ZeroDivisionError("a bug")


def dying(observations, recipe):
    """On every attempt, but only in a cell type with fewer than 8 samples."""
    if observations.counts.shape[0] < 8:
        os.kill(os.getpid(), signal.SIGKILL)
    return voom(observations, recipe)


def lost(observations, recipe):
    """Takes its whole task with it, as when a scheduler kills the job."""
    if "--last-attempt" in sys.argv:
        os.kill(os.getppid(), signal.SIGKILL)
    os.kill(os.getpid(), signal.SIGKILL)


WORKFLOWS = [
    *(
        Workflow(name, Step(name, f"faulty:{name}"), input="sums")
        for name in ("killed", "memory_error", "hungry", "raising", "dying", "lost")
    ),
    Workflow("huge", Step("huge", "faulty:voom", dense_bytes=10**9), input="sums"),
]
