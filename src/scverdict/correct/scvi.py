"""scVI (Lopez et al. 2018), through scvi-tools."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse import csr_matrix

from scverdict.core.observations import Observations
from scverdict.correct.correction import Correction
from scverdict.correct.isolation import isolated_torch
from scverdict.correct.networks import PAPER_SHAPE, epoch_reporter, require_enough_cells, training_note
from scverdict.recipes import Recipe

PAPER_EPOCHS = 1000
_LIBRARY_SIZE = 1e4


def correct(observations: Observations, recipe: Recipe) -> Correction:
    """Fit a variational autoencoder to the counts, given the batch, and decode one draw for each cell.

    The decoder gives each gene's share of the cell's counts. With `outputs_drop_batch` the shares are
    averaged over all batches and returned as ln(1 + 10⁴ share). Without it they are those of the cell's own
    batch, unlogged, so the batch effect stays in. The condition is never an input.
    """
    require_enough_cells(observations)
    # scvi-tools would hold out cells by a generator that only its global seed reaches.
    order = np.random.default_rng(observations.seed).permutation(len(observations.batch))
    report = epoch_reporter("scVI")
    with isolated_torch(observations.seed) as device:
        from lightning.pytorch.callbacks import LambdaCallback
        from lightning.pytorch.plugins.environments import LightningEnvironment
        from scvi.model import SCVI

        cells = AnnData(csr_matrix(observations.counts, dtype=np.float32)[order])
        cells.obs["batch"] = pd.Categorical(observations.batch[order])
        SCVI.setup_anndata(cells, batch_key="batch")
        model = SCVI(cells, **({} if recipe.networks_stop_early else PAPER_SHAPE))
        try:
            model.train(
                max_epochs=None if recipe.networks_stop_early else PAPER_EPOCHS,
                early_stopping=recipe.networks_stop_early,
                shuffle_set_split=False,
                accelerator="gpu" if device.type == "cuda" else "cpu",
                devices=1,
                enable_progress_bar=False,
                callbacks=[
                    LambdaCallback(
                        on_train_epoch_end=lambda run, _: report(run.current_epoch + 1, run.max_epochs)
                    )
                ],
                benchmark=None,  # any other value changes a global setting of torch
                plugins=[LightningEnvironment()],  # or Lightning takes charge of a surrounding SLURM job
            )
            values = _decode(model, observations, recipe)[np.argsort(order)]
        finally:
            model.deregister_manager(cells)  # scvi-tools holds on to every dataset that it has seen
        note = training_note("scVI", len(model.history["elbo_train"]), device)
    return Correction(np.asfortranarray(values, dtype=float), notes=(note,))


def _decode(model: Any, observations: Observations, recipe: Recipe) -> np.ndarray:
    if not recipe.outputs_drop_batch:
        return np.asarray(model.get_normalized_expression(return_numpy=True))
    scaled = model.get_normalized_expression(
        transform_batch=np.unique(observations.batch).tolist(), library_size=_LIBRARY_SIZE, return_numpy=True
    )
    return np.log1p(scaled, out=scaled)
