"""Running libraries that print, and that draw from the global random generators."""

import logging
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """Seed the global generators and mute prints, logs and warnings; leave all as it was found.

    Import the library inside: some seed or print as they load.
    """
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    muted_level = logging.root.manager.disable
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            yield
    finally:
        logging.disable(muted_level)
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def isolated_torch(seed: int) -> Iterator["torch.device"]:
    """`isolated`, with torch's generators and threads too. Gives the first GPU, or else the CPU."""
    import torch

    gpus = [0] if torch.cuda.is_available() else []
    threads = torch.get_num_threads()
    # torch sums in an order that follows its threads, and training magnifies the difference.
    torch.set_num_threads(1)
    try:
        with isolated(seed), torch.random.fork_rng(gpus), torch.enable_grad():
            # torch.manual_seed would also seed the GPUs that are not ours to restore.
            for generator in (torch.default_generator, *(torch.cuda.default_generators[i] for i in gpus)):
                generator.manual_seed(seed)
            yield torch.device("cuda:0" if gpus else "cpu")
    finally:
        torch.set_num_threads(threads)
