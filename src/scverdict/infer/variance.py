"""Each factor's share of a gene's variance between samples (Hoffman and Schadt 2016)."""

import numpy as np
import pandas as pd

from scverdict.arrays import Floats
from scverdict.core.design import Design
from scverdict.core.summary import Summary
from scverdict.infer import traits
from scverdict.infer.fitted import pooled_means
from scverdict.mixed import Fit
from scverdict.mixed.gls import SAMPLE, Solution


def variance_shares(fit: Fit, summary: Summary) -> pd.DataFrame:
    """Genes × factors; each row sums to 1.

    A fixed term has the variance of its fitted values, less what their errors add. A random term has its REML
    variance, without the moderation that would make the genes look alike.
    """
    model, forms, width = fit.model, _quadratic_forms(fit.design), fit.design.matrix.shape[1]
    variances = traits.reml(model, fit.levels, fit.sampling_variance, fit.variances, n_steps=2)

    def of_fixed_terms(genes: slice) -> list[Floats]:
        solution = Solution(model, fit.levels[:, genes], fit.sampling_variance[:, genes], variances[:, genes])
        coefficients, covariance = solution.coefficients[:width], solution.covariance[:width, :width]
        parts = [
            (form @ coefficients * coefficients).sum(axis=0) - np.tensordot(form, covariance)
            for form in forms.values()
        ]
        return [np.maximum(parts, 0).reshape(len(forms), -1)]

    parts = list(zip(forms, model.over_genes(of_fixed_terms, len(fit.gene_rows))[0], strict=True))
    repeated = len(fit.design.donor) > fit.design.donor.max() + 1
    for term, variance in reversed(list(zip(model.terms, variances, strict=True))):
        name = term.name.removeprefix("1 | ") if term.name != SAMPLE else "residual" if repeated else "donor"
        parts.append((name, variance * term.matrix.power(2).sum() / len(fit.levels)))
    # At the gene's overall rate, since the log of a group of zeros has no variance to speak of.
    parts.append(("sampling", fit.noise.variance(pooled_means(fit, summary)[1]).mean(axis=0)))
    shares: dict[str, Floats] = {}
    for name, part in parts:
        shares[name if name not in shares else f"{name} (random)"] = part
    table = pd.DataFrame(shares, fit.gene_rows)
    return table.div(table.sum(axis=1), axis=0)


def _quadratic_forms(design: Design) -> dict[str, Floats]:
    """For each term, A such that βᵀ A β is the variance of its part of the fitted values.

    An interaction keeps only what the lower terms cannot fit, so the reference levels play no part.
    """
    matrix, terms = design.matrix - design.matrix.mean(axis=0), np.array(design.terms)
    order = np.array([term.count(":") for term in design.terms])
    change = np.eye(len(terms))
    for degree in range(order.max(), 0, -1):
        lower, own = order < degree, order == degree
        fitted = np.linalg.lstsq(matrix[:, lower], matrix[:, own], rcond=1e-10)[0]
        matrix[:, own] -= matrix[:, lower] @ fitted
        change[lower] += fitted @ change[own]
    parts = {term: matrix[:, terms == term] @ change[terms == term] for term in dict.fromkeys(design.terms)}
    return {
        term: part.T @ part / (len(part) - 1) for term, part in parts.items() if np.abs(part).max() > 1e-12
    }
