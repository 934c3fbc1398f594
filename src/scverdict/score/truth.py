"""Scores of one workflow's results where the truth is known (Nguyen 2023; Li 2023).

`truth` is each gene's true effect: only its sign counts, and 0 marks a gene that does not change. A score
that needs changed genes is NaN where there are none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scverdict.arrays import Flags, Floats, Ints
from scverdict.stats.fdr import ALPHA, benjamini_hochberg

PARTIAL_RECALL = 0.5


@dataclass(frozen=True)
class Calls:
    """Results as they are scored: a missing p-value counts as 1, and a missing effect as 0."""

    effect: Floats
    log10_pvalue: Floats
    qvalue: Floats
    #: Where a workflow's list is not in the order of its p-values: the higher, the earlier.
    priority: Floats | None = None

    @classmethod
    def of(cls, effect: Floats, log10_pvalue: Floats, qvalue: Floats | None = None) -> "Calls":
        """Without `qvalue`, Benjamini-Hochberg runs over all genes."""
        log10_pvalue = np.where(np.isnan(log10_pvalue), 0.0, log10_pvalue)
        if qvalue is None:
            qvalue = benjamini_hochberg(10.0**log10_pvalue)
        return cls(np.nan_to_num(effect), log10_pvalue, np.nan_to_num(qvalue, nan=1.0))

    @property
    def called(self) -> Flags:
        return self.qvalue < ALPHA

    def take(self, genes: Flags | Ints) -> "Calls":
        priority = None if self.priority is None else self.priority[genes]
        return Calls(self.effect[genes], self.log10_pvalue[genes], self.qvalue[genes], priority)


def _mean(values: Sequence[Any] | Flags) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def _directions(truth: Floats) -> list[int]:
    return [sign for sign in (1, -1) if (np.sign(truth) == sign).any()]


def f05(calls: Calls, truth: Floats) -> float:
    """F0.5, which weighs precision above recall, averaged over the directions in which genes change."""
    scores = []
    for sign in _directions(truth):
        positive, found = np.sign(truth) == sign, calls.called & (np.sign(calls.effect) == sign)
        scores.append(1.25 * (found & positive).sum() / (0.25 * positive.sum() + found.sum()))
    return _mean(scores)


def precision_recall(calls: Calls, truth: Floats, sign: int) -> tuple[Floats, Floats]:
    """Precision and recall for one direction, at the end of each block of tied p-values."""
    log10_pvalue = np.where(np.sign(calls.effect) == sign, calls.log10_pvalue, 0.0)
    order = np.argsort(log10_pvalue)
    ranked = log10_pvalue[order]
    found = np.cumsum(np.sign(truth[order]) == sign)
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    return found[ends] / (ends + 1), found[ends] / found[-1]


def precision_at(calls: Calls, truth: Floats, recalls: Floats) -> Floats:
    """The precision at which each recall is first reached, averaged over the directions."""
    curves = [precision_recall(calls, truth, sign) for sign in _directions(truth)]
    return np.mean([precision[np.searchsorted(recall, recalls)] for precision, recall in curves], axis=0)


def paupr(calls: Calls, truth: Floats) -> float:
    """The area under the precision-recall steps up to recall 0.5, scaled to 1 and averaged as `f05` is."""
    areas = []
    for sign in _directions(truth):
        precision, recall = precision_recall(calls, truth, sign)
        areas.append(precision @ np.diff(np.minimum(recall, PARTIAL_RECALL), prepend=0) / PARTIAL_RECALL)
    return _mean(areas)


def fdp(calls: Calls, truth: Floats) -> float:
    """The false discovery proportion; 0 where nothing is called."""
    return float((calls.called & (truth == 0)).sum() / max(calls.called.sum(), 1))


def power(calls: Calls, truth: Floats) -> float:
    return _mean(calls.called[truth != 0])


def sign_error_pct(calls: Calls, truth: Floats, among: Flags | bool = True) -> float:
    """The percentage of changed genes, of those in `among`, whose effect points the wrong way."""
    wrong = np.sign(calls.effect) * np.sign(truth) < 0
    return 100 * _mean(wrong[(truth != 0) & among])


def truth_scores(calls: Calls, truth: Floats) -> dict[str, float]:
    """The scores of Nguyen 2023. The last sign error also asks for an effect beyond ±0.5."""
    return {
        "f05": f05(calls, truth),
        "paupr": paupr(calls, truth),
        "fdp": fdp(calls, truth),
        "power": power(calls, truth),
        "sign_error_pct": sign_error_pct(calls, truth),
        "sign_error_called_pct": sign_error_pct(calls, truth, calls.called),
        "sign_error_large_pct": sign_error_pct(calls, truth, calls.called & (np.abs(calls.effect) > 0.5)),
    }


def null_counts(calls: Calls, truth: Floats) -> dict[str, float]:
    """Unchanged genes with p < 0.05 (false positives) and with q < 0.05 (false discoveries)."""
    null = truth == 0
    positive = calls.log10_pvalue[null] < np.log10(ALPHA)
    return {
        "false_positives": int(positive.sum()),
        "false_positive_pct": 100 * _mean(positive),
        "false_discoveries": int(calls.called[null].sum()),
    }


def li_scores(calls: Calls, truth: Floats) -> dict[str, float]:
    """Li 2023 calls at q ≤ 0.05 and takes AUROC from the calls alone, which makes it balanced accuracy."""
    called, changed = calls.qvalue <= ALPHA, truth != 0
    sensitivity, specificity = _mean(called[changed]), _mean(~called[~changed])
    return {
        "fdr": float((called & ~changed).sum() / max(called.sum(), 1)),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "accuracy": _mean(called == changed),
        "auroc": (sensitivity + specificity) / 2,
    }
