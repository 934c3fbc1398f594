"""What all genes together say about which conditions vary more.

Pooling the conditions' variances is right where they have equally many samples, whatever each gene does.
Where the smaller one varies more, the pooled variance is too small for their difference, and these scales
mend that.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from scverdict.arrays import Floats, Ints
from scverdict.core.design import RandomTerm
from scverdict.mixed.gls import LinearMixedModel, Solution

_GENES = 400
_ROUNDS = 3
PRIOR, EFF = 1, False
#: Genes move together, so all of them count for no more than this many independent ones.
_INDEPENDENT_GENES = 30


@dataclass(frozen=True)
class Scales:
    #: Per effect of one term: its variance, relative to the pooled one.
    relative: Floats
    #: The share of its degrees of freedom that the pooled variance keeps (Satterthwaite).
    efficiency: float


def condition_scales(
    model: LinearMixedModel, group: Ints, levels: Floats, sampling: Floats, variances: Floats
) -> list[Scales]:
    """For each term, by Fisher scoring summed over genes, with a standard normal prior on each log scale."""
    scales = [Scales(np.ones(term.matrix.shape[1]), 1.0) for term in model.terms]
    if not group.any():
        return scales
    genes = np.argsort(sampling.mean(axis=0), kind="stable")[:_GENES]
    levels, sampling, variances = (values[:, genes] for values in (levels, sampling, variances))
    worth = _INDEPENDENT_GENES * len(genes) / (len(genes) + _INDEPENDENT_GENES) ** 2
    plain = model.terms[: model.n_within]
    groups = [_group_of_effects(term, group) for term in plain]
    logs, pooling = [np.zeros(codes.max() + 1) for codes in groups], []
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
            logs[k] *= information / (information + PRIOR)
            logs[k] -= logs[k][codes].mean()
            terms.append(replace(term, matrix=csr_array(term.matrix * np.exp(logs[k][codes] / 2))))
            if not done:
                pooling.append(np.maximum(free.sum(axis=1), 1e-12))
        model = replace(model, terms=(*terms, *model.terms[model.n_within :]))
    for k, weights in enumerate(pooling):
        relative = np.exp(logs[k][groups[k]])
        relative /= np.average(relative, weights=weights)
        scales[k] = Scales(relative, 1 / np.average(relative**2, weights=weights) if EFF else 1)
    return scales


def _group_of_effects(term: RandomTerm, group: Ints) -> Ints:
    """The condition of each effect's samples; effects that span conditions form one more."""
    rows, effects = term.matrix.nonzero()
    codes = np.zeros(term.matrix.shape[1], int)
    codes[effects] = group[rows]
    codes[effects[codes[effects] != group[rows]]] = group.max() + 1
    return np.unique(codes, return_inverse=True)[1]
