"""Names for the array types in signatures."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Flags: TypeAlias = NDArray[np.bool_]
#: Observations × genes, stored gene by gene: CSC with sorted indices, or dense in Fortran order.
Matrix: TypeAlias = csc_array | Floats
