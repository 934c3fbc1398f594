"""exp and log as plain arithmetic, good to a few units in the last place.

A loop that calls the C library's versions cannot use vector instructions; with these it can, and the
solver runs several times faster.
"""

import math

import numpy as np

from scverdict.core.kernel import kernel

#: ln 2 in two parts, the first so short that its whole multiples are exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469057e-4
#: Adding this rounds a number to a whole one, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(1, 13))
_ATANH_SERIES = tuple(2 / power for power in range(1, 25, 2))


@kernel(fastmath={"contract"}, forceinline=True)
def _polynomial(x: float, c: tuple[float, ...]) -> float:
    """Of degree 11, by Estrin's scheme, whose products need not wait for one another."""
    square = x * x
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square
    middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square
    high = (c[8] + c[9] * x) + (c[10] + c[11] * x) * square
    return low + (middle + high * (square * square)) * (square * square)


@kernel(fastmath={"contract"}, forceinline=True)
def exp(x: float) -> float:
    """e^x, with x held to ±300 so that products of results stay finite."""
    x = x if x > -300.0 else -300.0
    x = x if x < 300.0 else 300.0
    shifted = x * (1 / math.log(2)) + _ROUNDER
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    total = 1.0 + rest * _polynomial(rest, _EXP_SERIES)
    return total * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)


@kernel(fastmath={"contract"}, forceinline=True)
def log(x: float) -> float:
    """ln x for x > 0, from x = 2^k × m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1))."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (twos << 52)).view(np.float64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    total = _polynomial(ratio * ratio, _ATANH_SERIES)
    return (np.int64(twos + _ROUNDER_BITS).view(np.float64) - _ROUNDER) * math.log(2) + total * ratio


@kernel(forceinline=True)
def rough_log(x: float) -> float:
    """ln x to within 0.7, from the exponent alone."""
    twos = (np.float64(x).view(np.int64) >> 52) & 0x7FF
    return (np.int64(twos + _ROUNDER_BITS).view(np.float64) - (_ROUNDER + 1022)) * math.log(2)
