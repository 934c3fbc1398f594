"""What a fitted sample-level model is asked, and how a question becomes a test of its last terms."""

from typing import Protocol

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.model import Model
from scverdict.de.estimates import Estimates


class Fitted(Protocol):
    """A model whose dispersions, weights and priors are known."""

    def test(self, weights: Floats, min_log2fc: float = 0.0) -> Estimates:
        """Whether `weights` @ the coefficients of `Model.columns` is zero, or within ±`min_log2fc`.

        Several rows, which must be independent, are a joint test. It has no effect, and so no least size.
        """


def last_column(model: Model) -> Floats:
    """The question of a model with one tested term."""
    return np.eye(model.columns.shape[1])[-1:]


def change_of_terms(weights: Floats, n_columns: int) -> Floats:
    """T, such that the last coefficients of `columns @ T` are `weights` @ the last ones of `columns`.

    The terms that the question does not mention stay as they are.
    """
    weights = np.pad(weights, ((0, 0), (n_columns - weights.shape[1], 0)))
    asked = weights.any(axis=0)
    mentioned, keep = np.eye(n_columns)[:, asked], np.eye(n_columns)[:, ~asked]
    weights = weights[:, asked]
    free = np.linalg.svd(weights).Vh[len(weights) :].T
    return np.hstack([keep, mentioned @ free, mentioned @ np.linalg.pinv(weights)])


def joint_estimates(log10_pvalue: Floats, effect_scale: str, min_log2fc: float) -> Estimates:
    notes = ("A joint test has no one effect, so --min-log2fc does not apply to it.",) if min_log2fc else ()
    return Estimates(np.full(len(log10_pvalue), np.nan), effect_scale, log10_pvalue, notes=notes)
