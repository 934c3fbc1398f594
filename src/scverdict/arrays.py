"""The array types in signatures, and the width of a sparse matrix's offsets."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

Floats: TypeAlias = NDArray[np.floating]
Ints: TypeAlias = NDArray[np.integer]
Flags: TypeAlias = NDArray[np.bool_]
#: Observations × genes, stored gene by gene: CSC with sorted indices, or dense in Fortran order.
Matrix: TypeAlias = csc_array | Floats


def narrow_offsets(indptr: Ints) -> Ints:
    """In 32 bits where they fit, or scipy would widen the indices to match."""
    return indptr.astype(np.int32) if indptr[-1] <= np.iinfo(np.int32).max else indptr
