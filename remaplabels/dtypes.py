"""Which whole numbers each dtype holds."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
DType = np.dtype[Any]

BOOL = np.dtype("bool")
UINT8, UINT16, UINT32, UINT64 = map(np.dtype, ("uint8", "uint16", "uint32", "uint64"))
INT16, INT32, INT64 = map(np.dtype, ("int16", "int32", "int64"))
FLOAT32, FLOAT64 = map(np.dtype, ("float32", "float64"))
BFLOAT16_LIMIT = 2**8  # the first whole number that another is rounded to


def as_dtype(spec: object) -> DType:
    """Read a string, a NumPy dtype or a torch dtype."""
    name: Any = spec
    if isinstance(spec, str) or type(spec).__module__ == "torch":
        name = str(spec).removeprefix("torch.")
    try:
        dtype = np.dtype("int64" if str(name) == "long" else name)
    except TypeError:
        dtype = np.dtype(object)
    if spec is None or dtype.kind not in "biuf":
        raise ValueError(f"{spec!r} is no dtype for labels: use one such as 'int64', 'uint8' or 'float32'")
    return dtype.newbyteorder("=")


@functools.cache
def bounds(dtype: DType) -> tuple[int, int]:
    """The range in which ``dtype`` holds every whole number, and tells each from all others."""
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind == "f":
        limit = 2 ** min(np.finfo(dtype).nmant + 1, 53)  # which the number after it is rounded to
        return 1 - limit, limit - 1
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def holds(dtype: DType, low: int, high: int) -> bool:
    return bounds(dtype)[0] <= low and high <= bounds(dtype)[1]


def smallest(low: int, high: int) -> DType:
    """The narrowest integer dtype for a range. It avoids uint16 and uint32, which torch barely supports."""
    for dtype in (UINT8, INT16, INT32, INT64, UINT64):
        if holds(dtype, low, high):
            return dtype
    raise ValueError(f"no integer dtype holds both {low} and {high}")


def widened(dtype: DType, low: int, high: int) -> DType:
    """``dtype`` if it holds the range, else the narrowest that holds both."""
    if dtype.kind != "b" and holds(dtype, low, high):
        return dtype
    if dtype.kind == "f":
        return next((d for d in map(np.dtype, "fd") if holds(d, low, high)), wide(smallest(low, high)))
    if dtype == UINT64 or high > bounds(INT64)[1]:
        return wide(smallest(low, high))
    return smallest(min(low, bounds(dtype)[0]), max(high, bounds(dtype)[1]))


def wide(dtype: DType) -> DType:
    """The 64-bit integer in which tables reckon with labels of ``dtype``."""
    return UINT64 if dtype.kind == "u" and dtype.itemsize == 8 else INT64


def is_whole(number: float) -> bool:
    """Whether it could be a label. NaN and the infinities could not."""
    return abs(number) < 2**63 and number == int(number)
