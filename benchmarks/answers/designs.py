"""Two groups, as a design and a hypothesis."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scverdict.core.design import Design, Hypothesis, RandomTerm

EFFECT = Hypothesis("b v a", "", np.array([[0.0, 1.0]]))


def design_of(group: pd.Series, donors: pd.Series) -> Design:
    """Two groups; a donor with several samples is a random effect."""
    donor, group = pd.factorize(np.asarray(donors))[0], np.asarray(group, int)
    random = (RandomTerm("1 | donor", csr_array(np.eye(donor.max() + 1)[donor])),)
    matrix, labels = (
        np.column_stack([np.ones(len(group)), group]),
        pd.DataFrame({"donor": np.asarray(donors)}),
    )
    within = random if donor.max() + 1 < len(donor) else ()
    names = ("Intercept", "group")
    return Design("~ group", labels, matrix, names, donor, group, within, terms=names)
