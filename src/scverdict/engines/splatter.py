"""splatter's own `splatSimulate`, for the settings of the native simulator."""

from dataclasses import asdict

import numpy as np
from anndata import AnnData

from scverdict.engines.session import call, require_packages
from scverdict.simulate.labelled import labelled_study
from scverdict.simulate.splatter import SplatterSettings, filtered


def simulate(settings: SplatterSettings, seed: int) -> AnnData:
    """`seed` is splatter's, so the paper's seeds give the paper's studies."""
    require_packages("splatter")
    given = asdict(settings)
    del given["max_zero_rate"], given["count_divisor"]
    drawn = call("splatter", seed, splatter_seed=seed % 2**31, **given)
    batch = np.repeat(np.arange(len(settings.batch_cells)), settings.batch_cells)
    study = labelled_study(
        drawn["counts"].astype(np.int64), drawn["is_case"] == 1, batch, drawn["true_log2fc"]
    )
    return filtered(study, settings)
