"""Mixed on one cell type's cells, and on sums that a test makes up."""

import numpy as np
import pandas as pd

from scverdict import mixed
from scverdict.core.design import Design, Hypothesis
from scverdict.core.summary import Summary
from scverdict.options import Options
from scverdict.study.prepare import prepare

DONORS = {"condition": "group", "reference": "control", "donor": "donor"}
CELLS = {"condition": "group", "reference": "control", "cells_are_replicates": True}
GROUP = Hypothesis("group", "", np.array([[0.0, 1.0]]))


def fitted(data, options=DONORS, **more):
    study = prepare(data, Options.parse(options | more))[0]
    inquiry = study.inquiry(study.cell_types[0])
    return mixed.fit(inquiry.summary, inquiry.design), inquiry.hypotheses


def estimated(data, options=DONORS, **more):
    fit, hypotheses = fitted(data, options, **more)
    return mixed.conclude(fit.estimate(hypotheses[:1]))[0]


def effect_of(sums, cells=None):
    """Of donors × genes, whose second half are the cases."""
    donor = np.arange(len(sums))
    group = (donor >= len(sums) // 2).astype(int)
    design = Design(
        "", pd.DataFrame({"donor": donor}), np.eye(2)[group] + np.outer(group, [1, 0]), (), donor, group
    )
    counted = None if cells is None else np.full(len(sums), float(cells))
    return mixed.fit(Summary(np.arange(sums.shape[1]), sums.astype(float), counted), design).estimate(
        [GROUP]
    )[0]


def drawn(log2fc, rng, donors=6, mean=200.0, deviations=None):
    """Sums of `donors` a side, who differ by a tenth unless `deviations` says how."""
    if deviations is None:
        deviations = rng.normal(0, 0.1, (2 * donors, len(log2fc)))
    return rng.poisson(mean * np.exp(deviations) * 2.0 ** np.outer(np.arange(2 * donors) >= donors, log2fc))
