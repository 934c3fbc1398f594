"""What all genes together say about which samples and donors vary more."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.design import RandomTerm
from scverdict.mixed.gls import LinearMixedModel, Solution

_GENES = 400
_ROUNDS = 3
INDEPENDENT = 30
GROUP_SD, OWN_SD = 1.0, 0.5
FLOOR = True


def rescaled(
    model: LinearMixedModel, group: Ints, levels: Floats, sampling: Floats, variances: Floats
) -> LinearMixedModel:
    """The model with a scale for each effect within donors, by penalised Fisher scoring summed over genes."""
    genes = np.argsort(sampling.mean(axis=0), kind="stable")[:_GENES]
    levels, sampling, variances = (values[:, genes] for values in (levels, sampling, variances))
    worth = 1 / (1 + len(genes) / INDEPENDENT) * len(genes) / (len(genes) + INDEPENDENT)
    plain = model.terms[: model.n_within]
    groups = [_group_of_effects(term, group) for term in plain]
    logs = [np.zeros(len(codes)) for codes in groups]
    for _ in range(_ROUNDS):
        solution, terms = Solution(model, levels, sampling, variances), []
        for k, (term, codes) in enumerate(zip(plain, groups, strict=True)):
            free = variances[k] * solution.freedom(k)
            squares = variances[k] * model.by_effect(k, solution.projected) ** 2
            # The genes' own variances take up any common factor.
            free_total = free.sum(axis=0)
            squares *= (free_total + 1) / (squares.sum(axis=0) + 1)
            score, information = worth * (squares - free).sum(axis=1) / 2, worth * (free**2).sum(axis=1) / 2
            information = worth * (free * free.max(axis=0)).sum(axis=1) / 2 + 1e-9
            target = logs[k] + np.log1p(np.maximum(score / information, -0.7))
            weight = 1 / (1 / information + OWN_SD**2)
            mean = np.bincount(codes, weight * target) / (np.bincount(codes, weight) + GROUP_SD**-2)
            own = (target - mean[codes]) * weight * OWN_SD**2
            if FLOOR:
                for code in np.unique(codes):
                    own[codes == code] = np.maximum(own[codes == code], np.median(own[codes == code]))
            logs[k] = mean[codes] + own
            logs[k] -= logs[k].mean()
            terms.append(replace(term, matrix=csr_array(term.matrix * np.exp(logs[k] / 2))))
        model = replace(model, terms=(*terms, *model.terms[model.n_within :]))
    return model


def _group_of_effects(term: RandomTerm, group: Ints) -> Ints:
    """The condition of each effect's samples; effects that span conditions form one more."""
    rows, effects = term.matrix.nonzero()
    codes = np.zeros(term.matrix.shape[1], int)
    codes[effects] = group[rows]
    codes[effects[codes[effects] != group[rows]]] = group.max() + 1
    return np.unique(codes, return_inverse=True)[1]
