"""How alike workflows are: in their rankings, in the trees that those give, and in the genes they call."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from scverdict.arrays import Floats
from scverdict.score.truth import Calls

_PAPER_CLUSTERS = 12


def signed_evidence(calls: Calls, floor: float) -> Floats:
    """sign(effect) × -log2 p, with p moved into [floor, 1] so that the smallest don't dominate."""
    return np.sign(calls.effect) * -np.log2((1 - floor) * 10**calls.log10_pvalue + floor)


def similarity(calls: Mapping[str, Calls]) -> pd.DataFrame:
    """Spearman correlations between workflows, in the order of their tree; 0 for one that ranks nothing."""
    ranks = pd.DataFrame({name: signed_evidence(one, 1e-3) for name, one in calls.items()}).rank().to_numpy()
    ranks = ranks - ranks.mean(axis=0)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-300)
    values = np.clip(ranks.T @ ranks, -1, 1)
    np.fill_diagonal(values, 1)
    table = pd.DataFrame(values, list(calls), list(calls))
    if len(table) < 2:
        return table
    from scipy.cluster.hierarchy import leaves_list

    order = leaves_list(_ward_tree(table))
    return table.iloc[order, order]


def _ward_tree(correlations: pd.DataFrame) -> Floats:
    from scipy.cluster.hierarchy import ward

    return np.asarray(ward(1 - correlations.to_numpy()[np.triu_indices(len(correlations), 1)]))


def clusters(correlations: pd.DataFrame) -> pd.Series:
    """Ward's tree on 1 - ρ, cut into one cluster per four workflows, from 2 to the paper's 12."""
    from scipy.cluster.hierarchy import fcluster

    wanted = min(max(len(correlations) // 4, 2), _PAPER_CLUSTERS)
    return pd.Series(fcluster(_ward_tree(correlations), wanted, "maxclust"), correlations.index)


def _clusters_when_joined(correlations: pd.DataFrame) -> Floats:
    """Per pair of workflows, the largest number of clusters at which the two are together."""
    n_workflows = len(correlations)
    members = [[leaf] for leaf in range(n_workflows)]
    together = np.zeros((n_workflows, n_workflows))
    for merge, (left, right) in enumerate(_ward_tree(correlations)[:, :2].astype(int)):
        together[np.ix_(members[left], members[right])] = n_workflows - merge - 1
        members.append(members[left] + members[right])
    return together + together.T


def bakers_gamma(
    first: pd.DataFrame, second: pd.DataFrame, seed: int = 0, permutations: int = 999
) -> tuple[float, float]:
    """Baker's (1974) gamma between the trees of the workflows that two similarity tables share.

    Returns gamma and the one-sided p-value from permuting the leaves; NaN with fewer than 3 workflows.
    """
    shared = sorted(first.index.intersection(second.index))
    if len(shared) < 3:
        return np.nan, np.nan
    rows, columns = np.triu_indices(len(shared), 1)
    ranks = np.zeros((2, len(shared), len(shared)))
    for tree, table in zip(ranks, (first, second), strict=True):
        pairs = pd.Series(_clusters_when_joined(table.loc[shared, shared])[rows, columns]).rank().to_numpy()
        tree[rows, columns] = tree[columns, rows] = (pairs - pairs.mean()) / pairs.std()
    fixed, rng = ranks[0][rows, columns] / len(rows), np.random.default_rng(seed)
    gamma = fixed @ ranks[1][rows, columns]
    orders = (rng.permutation(len(shared)) for _ in range(permutations))
    as_large = sum(fixed @ ranks[1][order[rows], order[columns]] >= gamma - 1e-12 for order in orders)
    return float(gamma), float((as_large + 1) / (permutations + 1))


def overlap(calls: Mapping[str, Calls]) -> pd.DataFrame:
    """Per pair of workflows, the genes that each calls, that both call, and that both call the same way."""
    called = {name: (one.called, np.sign(one.effect)) for name, one in calls.items()}
    rows = []
    for (name, (ours, our_sign)), (other, (theirs, their_sign)) in combinations(called.items(), 2):
        both, either = ours & theirs, (ours | theirs).sum()
        agree = (both & (our_sign == their_sign)).sum()
        rows.append((name, other, ours.sum(), theirs.sum(), both.sum(), agree, both.sum() / max(either, 1)))
    columns = [
        "workflow",
        "other",
        "called",
        "called_by_other",
        "called_by_both",
        "same_direction",
        "jaccard",
    ]
    return pd.DataFrame(rows, columns=columns)


def gene_lists(calls: Mapping[str, Calls]) -> pd.DataFrame:
    """Per workflow, the genes that it calls, that it alone calls, and that every workflow calls."""
    called = np.array([one.called for one in calls.values()])
    return pd.DataFrame(
        {
            "workflow": list(calls),
            "called": called.sum(axis=1),
            "called_by_it_alone": (called & (called.sum(axis=0) == 1)).sum(axis=1),
            "called_by_all": called.all(axis=0).sum(),
        }
    )
