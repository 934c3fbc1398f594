"""What scVI and scGen share."""

import logging
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from scverdict.core.observations import Observations
from scverdict.errors import Skip

if TYPE_CHECKING:
    import torch

#: Both hold out a tenth of the cells, and normalise over the cells of a training step.
FEWEST_CELLS = 20
#: Nguyen 2023 gives both networks this shape. The names are scvi-tools'.
PAPER_SHAPE = {"n_layers": 3, "n_hidden": 1024, "n_latent": 128, "dropout_rate": 0.2}
_SECONDS_BETWEEN_REPORTS = 30


def epoch_reporter(method: str) -> Callable[[int, int], None]:
    """Make it before logs are muted. Call it with each finished epoch, and the most that there can be."""
    unmuted, started = logging.root.manager.disable, monotonic()
    told = started

    def report(epoch: int, most: int) -> None:
        nonlocal told
        if (now := monotonic()) - told < _SECONDS_BETWEEN_REPORTS:
            return
        told, muted = now, logging.root.manager.disable
        logging.disable(unmuted)
        minutes = (now - started) / epoch * (most - epoch) / 60
        logging.getLogger("scverdict").info(
            "%s",
            f"{method} has trained {epoch:,} of at most {most:,} epochs; the rest take {minutes:,.1f} min.",
        )
        logging.disable(muted)

    return report


def require_enough_cells(observations: Observations) -> None:
    if (n_cells := len(observations.batch)) < FEWEST_CELLS:
        raise Skip(f"a network needs {FEWEST_CELLS} or more cells to train on, and there are {n_cells}")


def training_note(method: str, epochs: int, device: "torch.device") -> str:
    """The hardware is worth a note: the same seed gives other values on other hardware."""
    return f"{method} trained for {epochs:,} epochs on {'a GPU' if device.type == 'cuda' else 'the CPU'}"
