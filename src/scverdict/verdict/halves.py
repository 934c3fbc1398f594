"""Dividing a study's donors, and holding the genes that some of them give against the rest."""

from collections import Counter
from dataclasses import replace

import numpy as np

from scverdict import catalog
from scverdict.arrays import Flags, Ints
from scverdict.core.inquiry import Inquiry
from scverdict.run.outcome import Outcome, Settings
from scverdict.run.samples import run_on_samples
from scverdict.score.truth import Calls
from scverdict.study.design.labels import alike
from scverdict.verdict.excerpts import Excerpts

#: The judge of a call tests every gene with this many counts, and confirms it below this p-value.
_JUDGE, _JUDGED_COUNTS, _CONFIRMING = "Pseudobulk_limmavoom_Cov", 3, 0.05
#: Of each group, on each side of a division.
LEAST_DONORS = 3


class Donors:
    """Those of the study's samples that have a `group`; rows of group -1 take no part."""

    def __init__(self, excerpts: Excerpts, group: Ints) -> None:
        self._group = group = np.where(excerpts.study.samples["used"], group, -1)
        self.code = np.empty(len(group), int)
        self.code[excerpts.order] = alike(excerpts.study.samples["donor"].to_numpy()[excerpts.order])
        pairs = np.unique(np.column_stack([self.code, group])[group >= 0], axis=0)
        self.per_group = np.bincount(pairs[:, 1])
        self._donors, starts = np.unique(pairs[:, 0], return_index=True)
        self._groups = [one.tolist() for one in np.split(pairs[:, 1], starts[1:])]

    def divided(self, wanted: Ints, rng: np.random.Generator) -> tuple[Flags, Flags]:
        """The rows of random whole donors, who give no group more than it is `wanted`; and the others'."""
        taken: Counter[int] = Counter()
        chosen = []
        for at in rng.permutation(len(self._donors)):
            if all(taken[group] < wanted[group] for group in self._groups[at]):
                taken.update(self._groups[at])
                chosen.append(self._donors[at])
        some = np.isin(self.code, chosen)
        return some & (self._group >= 0), ~some & (self._group >= 0)


def judged(inquiry: Inquiry) -> Outcome:
    """By voom, with next to no filter."""
    summary = inquiry.summary.of_genes(inquiry.summary.sums.sum(axis=0) >= _JUDGED_COUNTS)
    (judge,) = catalog.select([_JUDGE])
    return run_on_samples([replace(inquiry, summary=summary, filtered=True)], judge, Settings())[0][0]


def confirmation(calls: Calls, judge: Calls) -> dict[str, float]:
    """Counts of the calls: all, those that the judge tested, with its sign, and also with its p < 0.05."""
    same_sign = calls.called & (calls.effect * judge.effect > 0)
    return {
        "calls": int(calls.called.sum()),
        "judged": int((calls.called & (judge.effect != 0)).sum()),
        "same_sign": int(same_sign.sum()),
        "confirmed": int((same_sign & (judge.log10_pvalue < np.log10(_CONFIRMING))).sum()),
    }
