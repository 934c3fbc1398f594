"""What all genes together say about which conditions vary more.

Where the smaller of two groups varies more, a pooled variance is far too small for their difference.
For two groups of one size it is right whatever each gene does, so the scales come in as the sizes part.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.design import RandomTerm
from scverdict.mixed.gls import LinearMixedModel, Solution

_GENES = 400
_ROUNDS = 3
#: Genes move together, so all of them count for no more than this many independent ones.
_INDEPENDENT_GENES = 30


def rescaled(
    model: LinearMixedModel, group: Ints, levels: Floats, sampling: Floats, variances: Floats
) -> LinearMixedModel:
    """The model with a scale for each condition in each term within donors.

    They come from Fisher scoring summed over genes, with a standard normal prior on each log scale.
    """
    sizes = np.bincount(group)
    need = min(np.log2(sizes.max() / sizes.min()), 1) if len(sizes) < 3 else 1
    if not need:
        return model
    genes = np.argsort(sampling.mean(axis=0), kind="stable")[:_GENES]
    levels, sampling, variances = (values[:, genes] for values in (levels, sampling, variances))
    worth = _INDEPENDENT_GENES * len(genes) / (len(genes) + _INDEPENDENT_GENES) ** 2
    plain = model.terms[: model.n_within]
    groups = [_group_of_effects(term, group) for term in plain]
    logs = [np.zeros(codes.max() + 1) for codes in groups]
    for done in range(_ROUNDS):
        solution, terms = Solution(model, levels, sampling, variances), []
        for k, (term, codes) in enumerate(zip(plain, groups, strict=True)):
            free = variances[k] * solution.freedom(k)
            squares = variances[k] * model.by_effect(k, solution.projected) ** 2
            # The genes' own variances take up any common factor.
            squares *= (free.sum(axis=0) + 1) / (squares.sum(axis=0) + 1)
            score = worth / 2 * np.bincount(codes, (squares - free).sum(axis=1))
            information = worth / 2 * np.bincount(codes, free @ free.max(axis=0)) + 1e-9
            logs[k] += np.log1p(np.maximum(score / information, -0.7))
            logs[k] *= information / (information + 1)
            logs[k] -= logs[k][codes].mean()
            power = need if done == _ROUNDS - 1 else 1
            terms.append(replace(term, matrix=csr_array(term.matrix * np.exp(power * logs[k][codes] / 2))))
        model = replace(model, terms=(*terms, *model.terms[model.n_within :]))
    return model


def _group_of_effects(term: RandomTerm, group: Ints) -> Ints:
    """The condition of each effect's samples; effects that span conditions form one more."""
    rows, effects = term.matrix.nonzero()
    codes = np.zeros(term.matrix.shape[1], int)
    codes[effects] = group[rows]
    codes[effects[codes[effects] != group[rows]]] = group.max() + 1
    return np.unique(codes, return_inverse=True)[1]
