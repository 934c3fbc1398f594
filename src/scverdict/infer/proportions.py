"""Did a cell type's share change?

Shares sum to one, so one type's change moves them all. Each type's log count is therefore taken relative to a
weighted mean of the reference types: at first all the others, and then those that are left when the types
that clearly change have been set aside, one by one. Most types must stay.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scverdict.arrays import Flags, Floats
from scverdict.core.design import Design, Hypothesis
from scverdict.de.estimates import t_interval
from scverdict.errors import Skip
from scverdict.infer import traits
from scverdict.infer.shares import log_shares
from scverdict.infer.traits import TraitEffects
from scverdict.mixed.gls import LinearMixedModel
from scverdict.stats.fdr import benjamini_hochberg

#: A type leaves the reference at this p-value, divided by the number of types.
_SET_ASIDE = 0.05
#: Added to every type's variance, so that none can become the whole reference by chance.
_LEAST_VARIANCE = 0.01


def test_proportions(cells: Floats, design: Design, hypotheses: Sequence[Hypothesis]) -> list[pd.DataFrame]:
    """For each hypothesis, a row for each column of `cells` (samples × types) that has any, by its number."""
    present = np.flatnonzero(cells.any(axis=0))
    if len(present) < 2:
        raise Skip("it needs two cell types or more")
    cells = cells[:, present].astype(float)
    model, total = LinearMixedModel.of(design), cells.sum(axis=1, keepdims=True)
    levels, sampling, own = log_shares(cells)
    # The weights know no labels, so a type that changes also counts for less.
    own = (own + np.median(own)) / 2 + _LEAST_VARIANCE
    precision = (1 / (sampling + own)).sum(axis=0)
    usual = 1 / (1 / (sampling + np.median(own))).sum(axis=0)

    def against(reference: Flags, hypothesis: Hypothesis) -> TraitEffects:
        weights = (precision * reference)[:, None] * (1 - np.eye(len(present)))
        contrast = np.eye(len(present)) - weights / weights.sum(axis=0)
        values, noise = levels @ contrast, sampling @ contrast**2
        found = traits.estimate(model, values, noise, traits.reml(model, values, noise), hypothesis.weights)
        return found.moderated(usual @ contrast**2) if len(present) > 2 else found

    tables = []
    for hypothesis in hypotheses:
        reference = np.ones(len(present), bool)
        while True:
            found = against(reference, hypothesis)
            evidence = np.where(reference, found.log10_pvalue, 0)
            if (
                evidence.min() > np.log10(_SET_ASIDE / len(present))
                or reference.sum() - 1 <= len(present) / 2
            ):
                break
            reference[evidence.argmin()] = False
        effect = np.full(len(present), np.nan) if hypothesis.is_joint else found.estimate[0] / np.log(2)
        low, high = t_interval(effect, np.sqrt(found.variance) / np.log(2), found.df).T
        pvalue = 10**found.log10_pvalue
        columns = {"share": (cells / total).mean(axis=0), "log2fc": effect, "ci_low": low, "ci_high": high}
        columns |= {"pvalue": pvalue, "qvalue": benjamini_hochberg(pvalue), "reference": reference}
        tables.append(pd.DataFrame(columns, present))
    return tables
