"""Could a gene's change in one cell type be RNA that leaked from another?"""

import numpy as np

from scverdict.arrays import Flags, Floats, Ints

#: The most of a cell's RNA that is taken to come from one other type.
_MOST_LEAKED = 0.1


def ambient_sources(share: Floats, effect: Floats, standard_error: Floats, called: Flags) -> Ints:
    """For each call, the row of the cell type that could explain it, or -1. All are cell types × genes.

    The source must be far richer in the gene, change the same way by enough molecules, and change by as large
    a factor: the gene's own RNA can only dilute a leak. `share` is of the type's counts, and `effect` is
    log2.
    """
    effect, error = np.nan_to_num(effect), np.nan_to_num(standard_error)
    # The difference between the two sides' shares, if `share` is their mean.
    change = 2 * share * np.tanh(effect * np.log(2) / 2) * called
    source, genes = (
        np.where(change > 0, change.argmax(axis=0), change.argmin(axis=0)),
        np.arange(share.shape[1]),
    )
    enough = (_MOST_LEAKED * share[source, genes] > share) & (
        _MOST_LEAKED * abs(change[source, genes]) > abs(change)
    )
    as_large = abs(effect[source, genes]) + 2 * np.hypot(error[source, genes], error) >= abs(effect)
    return np.where(called & (change != 0) & enough & as_large, source, -1)
