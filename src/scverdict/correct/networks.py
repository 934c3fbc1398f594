"""What scVI and scGen share."""

from typing import TYPE_CHECKING

from scverdict.core.observations import Observations
from scverdict.errors import Skip

if TYPE_CHECKING:
    import torch

#: Both hold out a tenth of the cells, and normalise over the cells of a training step.
FEWEST_CELLS = 20
#: Nguyen 2023 gives both networks this shape. The names are scvi-tools'.
PAPER_SHAPE = {"n_layers": 3, "n_hidden": 1024, "n_latent": 128, "dropout_rate": 0.2}


def require_enough_cells(observations: Observations) -> None:
    if (n_cells := len(observations.batch)) < FEWEST_CELLS:
        raise Skip(f"a network needs {FEWEST_CELLS} or more cells to train on, and there are {n_cells}")


def training_note(method: str, epochs: int, device: "torch.device") -> str:
    """The hardware is worth a note: the same seed gives other values on other hardware."""
    return f"{method} trained for {epochs:,} epochs on {'a GPU' if device.type == 'cuda' else 'the CPU'}"
