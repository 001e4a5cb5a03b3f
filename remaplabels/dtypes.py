"""Which whole numbers each dtype holds."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

# The dtype of a label is known only when the program runs.
Array = npt.NDArray[Any]
DType = np.dtype[Any]

BOOL = np.dtype("bool")
UINT8, UINT16, UINT32, UINT64 = map(np.dtype, ("uint8", "uint16", "uint32", "uint64"))
INT16, INT32, INT64 = map(np.dtype, ("int16", "int32", "int64"))
FLOAT32, FLOAT64 = map(np.dtype, ("float32", "float64"))

LABEL_KINDS = "biuf"  # NumPy's letters for booleans, signed integers, unsigned integers and floats
INT64_LIMIT = 2**63  # the first whole number that int64 does not hold
BFLOAT16_LIMIT = 2**8  # the first whole number that bfloat16 cannot tell from the next
FLOAT64_PRECISION = 53  # bits; longer floats are read as float64, and so are trusted no further


class Bounds(NamedTuple):
    """A range of whole numbers, which includes both ends."""

    lowest: int
    highest: int


def as_dtype(spec: object) -> DType:
    """Read a string, a NumPy dtype or a torch dtype as a NumPy dtype in this machine's byte order."""
    name: Any = spec  # whatever the user gave, for NumPy to judge
    if isinstance(spec, str) or type(spec).__module__ == "torch":
        name = str(spec).removeprefix("torch.")
    if str(name) == "long":  # which has 64 bits in torch, but only 32 in NumPy on Windows
        name = "int64"
    try:
        dtype: DType = np.dtype(name)
    except TypeError:
        dtype = np.dtype(object)
    if spec is None or dtype.kind not in LABEL_KINDS:  # NumPy takes None for float64
        raise ValueError(f"{spec!r} is no dtype for labels: use one such as 'int64', 'uint8' or 'float32'")
    return dtype.newbyteorder("=")


@functools.cache
def bounds(dtype: DType) -> Bounds:
    """The range in which ``dtype`` holds every whole number, and tells each from all others.

    >>> bounds(np.dtype("float16"))  # 2048 is left out, as 2049 is rounded to it
    Bounds(lowest=-2047, highest=2047)
    """
    if dtype.kind == "b":
        return Bounds(0, 1)
    if dtype.kind == "f":
        precision = min(np.finfo(dtype).nmant + 1, FLOAT64_PRECISION)
        highest = 2**precision - 1
        return Bounds(-highest, highest)
    limits = np.iinfo(dtype)
    return Bounds(int(limits.min), int(limits.max))


def holds(dtype: DType, low: int, high: int) -> bool:
    """Whether ``dtype`` holds every whole number from ``low`` to ``high``."""
    lowest, highest = bounds(dtype)
    return lowest <= low and high <= highest


def smallest(low: int, high: int) -> DType:
    """The narrowest integer dtype for a range. It avoids uint16 and uint32, which torch barely supports."""
    for dtype in (UINT8, INT16, INT32, INT64, UINT64):
        if holds(dtype, low, high):
            return dtype
    raise ValueError(f"no integer dtype holds both {low} and {high}")


def widened(dtype: DType, low: int, high: int) -> DType:
    """``dtype`` if it holds the range, and otherwise the narrowest dtype that holds both its values and the range.

    Booleans always become integers. Where no dtype holds both, the result is a 64-bit integer that holds the range.
    """
    if dtype.kind != "b" and holds(dtype, low, high):
        return dtype
    if dtype.kind == "f":
        for wider_float in (FLOAT32, FLOAT64):
            if holds(wider_float, low, high):
                return wider_float
        return wide_integer(smallest(low, high))
    if dtype == UINT64 or high >= INT64_LIMIT:
        return wide_integer(smallest(low, high))
    lowest, highest = bounds(dtype)
    return smallest(min(low, lowest), max(high, highest))


def wide_integer(dtype: DType) -> DType:
    """The 64-bit integer dtype in which a table keeps numbers of ``dtype``."""
    if dtype.kind == "u" and dtype.itemsize == UINT64.itemsize:
        return UINT64
    return INT64


def is_whole(number: float) -> bool:
    """Whether a number could be a label's value. NaN and the infinities could not."""
    return abs(number) < INT64_LIMIT and number == int(number)
