"""How a regression's effect moves when a donor is left out, in closed form (Belsley, Kuh and Welsch 1980).

With e a donor's weighted residuals, H its part of the hat matrix and q the weighted, normalised part of the
tested term that the others leave, the effect moves by -SE × qᵀ (I - H)⁻¹ e.
"""

from dataclasses import replace

import numpy as np

from scverdict.arrays import Floats, Ints
from scverdict.core.model import Model
from scverdict.de.mixed.regression import regress
from scverdict.stats.linear import over_genes

#: I - H is singular where a donor alone fixes some term, such as its own batch.
_RIDGE = 1e-12
#: If the effect's variance grows this much, that term was the effect.
_LOST = 1e8


def deletion_changes(model: Model, response: Floats, variance: Floats, donor: Ints) -> Floats:
    """Donors × genes; NaN where the rest can't give the effect. A donor is one sample, or a whole block."""
    members = [np.flatnonzero(donor == code) for code in np.unique(donor)]
    n_terms = model.columns.shape[1]
    leading = [replace(model, columns=model.columns[:, : term + 1]) for term in range(n_terms)]

    def changes(genes: slice) -> list[Floats]:
        basis = []
        for terms in leading:
            fit = regress(terms, response[:, genes], variance[:, genes])
            basis.append((fit.contrast * np.sqrt(fit.weight * fit.variance)).T)
        by_gene, residual = np.stack(basis, axis=2), (fit.residual * np.sqrt(fit.weight)).T
        moves = np.empty((len(residual), len(members)))
        for column, rows in enumerate(members):
            own, tested = by_gene[:, rows], by_gene[:, rows, -1]
            solved: Floats
            if len(rows) == 1:
                solved = tested / (np.maximum(1 - fit.leverage[rows].T, 0) + _RIDGE)
            else:
                # The block's own part of H is at right angles to q, so it can be left out.
                free = (1 + _RIDGE) * np.eye(len(rows)) - own @ own.swapaxes(1, 2)
                solved = np.linalg.solve(free, tested[..., None])[..., 0]
            lost = np.abs((solved * tested).sum(axis=1)) > _LOST
            moves[:, column] = np.where(lost, np.nan, (solved * residual[:, rows]).sum(axis=1))
        return [-np.sqrt(fit.variance)[:, None] * moves]

    return over_genes(changes, response.shape[1])[0].T
