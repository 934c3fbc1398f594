"""Mixed, the default test: as powerful as a test on cells where samples agree, and valid where they differ.

Cells give each sample a rate of known precision (`rates`, `learned`), which becomes a log level (`levels`).
The levels are regressed on the design (`regression`) under each possible variance between samples
(`between`, with `scales`, `traits` and `tau_prior`), centred on the unchanged genes (`centre`), and averaged
over that variance (`tails`).
"""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de.estimates import Estimates
from scverdict.de.mixed.fitting import MixedFit, fit
from scverdict.recipes import STANDARD, Recipe

__all__ = ["MixedFit", "fit", "test"]


def test(observations: Observations, recipe: Recipe = STANDARD) -> Estimates:
    """Log2 fold changes, intervals and p-values from all the cells of all the samples, under any recipe."""
    fitted = fit(observations)

    def for_every_gene(values: Floats) -> Floats:
        full = np.full((len(fitted.expressed), *values.shape[1:]), np.nan)
        full[fitted.expressed] = values
        return full

    return Estimates(
        effect=for_every_gene(fitted.effect / np.log(2)),
        effect_scale="log2fc",
        log10_pvalue=for_every_gene(fitted.log10_pvalue),
        standard_error=for_every_gene(fitted.standard_error / np.log(2)),
        status="no counts",
        interval=for_every_gene(fitted.interval.T / np.log(2)),
    )
