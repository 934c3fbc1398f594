"""Each gene's mean and spread in the two groups."""

import numpy as np

from scverdict.arrays import Floats
from scverdict.core.observations import Observations
from scverdict.de.effects import two_groups
from scverdict.errors import Skip
from scverdict.stats.linear import NEGLIGIBLE, over_genes
from scverdict.stats.moments import ONE, VALUE, nonzero_moments, stored_values


def group_means(observations: Observations) -> tuple[Floats, Floats, Floats]:
    """The groups' sizes, then as genes × groups their mean values and the squares about those."""
    matrix, scale = stored_values(observations)
    group, sizes = two_groups(observations)
    if len(group) < 3:
        raise Skip("it needs at least three cells")
    no_terms = np.empty((len(group), 0))
    [moments] = over_genes(
        lambda genes: [nonzero_moments(matrix, scale, genes, group, 2, no_terms)], matrix.shape[1]
    )
    means, raw = moments[..., VALUE, ONE] / sizes, moments[..., VALUE, VALUE]
    squares = raw - sizes * means**2
    return sizes, means, np.where(squares > NEGLIGIBLE * raw, squares, 0)
