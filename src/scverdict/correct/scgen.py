"""scGen's batch removal (Lotfollahi et al. 2019), on torch: its own package no longer imports."""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from scverdict.arrays import Floats, Ints
from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.correct.isolation import isolated_torch
from scverdict.correct.networks import PAPER_SHAPE, epoch_reporter, require_enough_cells, training_note
from scverdict.recipes import Recipe

PAPER_EPOCHS = 3000
#: The network of scGen's package, and the training of its tutorial on batch removal.
DEFAULT_SHAPE = {"n_layers": 2, "n_hidden": 800, "n_latent": 100, "dropout_rate": 0.2}
MOST_EPOCHS = 100
PATIENCE = 25

_KL_WEIGHT = 5e-5
_TRAINING_SHARE = 0.9
_CELLS_PER_STEP = 32
_CELLS_PER_PASS = 1024


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Fit a variational autoencoder, move the batches onto each other in its latent space, and decode.

    Batches move within each group where `corrections_see_groups`, and as a whole otherwise.
    """
    require_enough_cells(observations)
    labels = observations.group if recipe.corrections_see_groups else None
    # Dense on the host, so that the size of a study is not bound by the GPU's memory.
    cells = torch.from_numpy(csr_array(observations.values, dtype=np.float32).toarray())
    corrected = np.empty(cells.shape, order="F")
    report = epoch_reporter("scGen")
    with isolated_torch(observations.seed) as device:
        shape: dict = DEFAULT_SHAPE if recipe.networks_stop_early else PAPER_SHAPE
        network = Autoencoder(cells.shape[1], **shape).to(device)
        epochs = _train(network, cells, device, recipe.networks_stop_early, report)
        network.eval().requires_grad_(False)
        means = [network.encode(part.to(device))[0].cpu() for part in cells.split(_CELLS_PER_PASS)]
        latent = align_batches(torch.cat(means).numpy(), observations.batch, labels)
        for start in range(0, len(cells), _CELLS_PER_PASS):
            rows = slice(start, start + _CELLS_PER_PASS)
            corrected[rows] = network.decoder(torch.from_numpy(latent[rows]).to(device)).cpu().numpy()
    return Correction(corrected, notes=(training_note("scGen", epochs, device),))


def align_batches(latent: Floats, batch: Ints, labels: Ints | None) -> Floats:
    """Among the cells of each label, shift every batch's centroid onto that of the largest batch."""
    labels = np.zeros_like(batch) if labels is None else labels
    aligned = latent.copy()
    for label in np.unique(labels):
        codes, sizes = np.unique(batch[labels == label], return_counts=True)
        members = [(labels == label) & (batch == code) for code in codes]
        target = latent[members[sizes.argmax()]].mean(axis=0)
        for cells in members:
            aligned[cells] += target - latent[cells].mean(axis=0)
    return aligned


class Autoencoder(nn.Module):
    """A Gaussian encoder and a decoder with a linear output, both of batch-normalised leaky ReLU layers."""

    def __init__(
        self, n_genes: int, n_layers: int, n_hidden: int, n_latent: int, dropout_rate: float
    ) -> None:
        super().__init__()

        def stack(n_inputs: int, n_outputs: int) -> nn.Sequential:
            layers = nn.Sequential()
            for width in [n_inputs] + [n_hidden] * (n_layers - 1):
                layers.append(nn.Linear(width, n_hidden))
                layers.append(nn.BatchNorm1d(n_hidden, momentum=0.01, eps=0.001))
                layers.append(nn.LeakyReLU())
                layers.append(nn.Dropout(dropout_rate))
            return layers.append(nn.Linear(n_hidden, n_outputs))

        self.encoder = stack(n_genes, 2 * n_latent)
        self.decoder = stack(n_latent, n_genes)

    def encode(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and variance of each cell's latent position."""
        mean, log_variance = self.encoder(cells).chunk(2, dim=1)
        return mean, log_variance.exp() + 1e-4

    def forward(self, cells: Tensor, kl_weight: float) -> Tensor:
        """Summed over cells: the squared error of one decoded draw, plus the weighted KL from N(0, I)."""
        mean, variance = self.encode(cells)
        decoded = self.decoder(mean + variance.sqrt() * torch.randn_like(mean))
        divergence = (mean.square() + variance - 1 - variance.log()).sum() / 2
        return nn.functional.mse_loss(decoded, cells, reduction="sum") + kl_weight * divergence


def _train(
    network: Autoencoder,
    cells: Tensor,
    device: torch.device,
    stop_early: bool,
    report: Callable[[int, int], None],
) -> int:
    """Train with the optimiser and stopping rule that scGen takes from scvi-tools; return the epochs run."""
    n_training = math.ceil(_TRAINING_SHARE * len(cells))
    # Batch normalisation fails on a last step of one cell.
    n_training -= n_training % _CELLS_PER_STEP == 1
    training, held_out = torch.randperm(len(cells)).tensor_split([n_training])
    on_gpu = device.type == "cuda"
    optimiser = torch.optim.Adam(
        network.parameters(), lr=1e-3, eps=0.01, weight_decay=1e-6, fused=True, capturable=on_gpu
    )

    def learn(some_cells: Tensor) -> None:
        optimiser.zero_grad()
        (network(some_cells, _KL_WEIGHT) / (2 * len(some_cells))).backward()
        optimiser.step()

    step = _replayed(learn, device) if on_gpu else learn
    lowest_loss, best_epoch = math.inf, 0
    most = MOST_EPOCHS if stop_early else PAPER_EPOCHS
    for epoch in range(1, most + 1):
        network.train()
        for rows in training[torch.randperm(n_training)].split(_CELLS_PER_STEP):
            step(cells[rows])
        report(epoch, most)
        if stop_early:
            network.eval()
            with torch.no_grad():
                parts = held_out.split(_CELLS_PER_PASS)
                loss = sum(network(cells[rows].to(device), 1.0).item() for rows in parts)
            if loss < lowest_loss:
                lowest_loss, best_epoch = loss, epoch
            elif epoch - best_epoch >= PATIENCE:
                break
    return epoch


def _replayed(learn: Callable[[Tensor], None], device: torch.device) -> Callable[[Tensor], None]:
    """`learn` as a CUDA graph. A step is so small that launching its kernels takes most of its time."""
    recorded: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def step(cells: Tensor) -> None:
        if len(cells) in recorded:
            graph, slot = recorded[len(cells)]
            slot.copy_(cells)
            graph.replay()
            return
        # Recording runs nothing, and must follow a real step on a stream of its own.
        graph, slot, stream = torch.cuda.CUDAGraph(), cells.to(device), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            learn(slot)
        with torch.cuda.graph(graph, stream=stream):
            learn(slot)
        recorded[len(cells)] = graph, slot

    return step
