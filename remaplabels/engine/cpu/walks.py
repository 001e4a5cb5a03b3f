"""Whether a kernel can walk two arrays as they lie, and how.

Both are seen as pixels in the source's memory order, with channels last, even if there is only one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import FLOAT32, FLOAT64, INT64, UINT8, Array, DType
from remaplabels.engine.cpu.kinds import MOST_LANES, WALK_FIELDS, Writing
from remaplabels.engine.plan import Plan

MOST_INTERLEAVED = 4  # channels
PREFETCH_DISTANCE = 4096  # bytes; the processor's own prefetcher stops at the end of each page


class Walk(NamedTuple):
    interleaved: int  # as in KernelKind
    writing: Writing
    fields: Array  # in the order of WALK_FIELDS
    address: int  # of those


class _Axis(NamedTuple):
    length: int
    source_stride: int
    target_stride: int


def kernel_dtype(dtype: DType) -> DType:
    """The nearest dtype that kernels take."""
    if dtype.kind == "f":
        return FLOAT32 if dtype.itemsize <= 4 else FLOAT64
    if dtype.kind == "b":
        return UINT8
    return dtype.newbyteorder("=")


def find_walk(plan: Plan, source: Array, target: Array, *, zeroed: bool = False) -> Walk | None:
    """The pixels as planes of rows without gaps, or None if they must be copied first.

    ``zeroed`` says that the target holds zeros, which then need not be written.
    """
    if source.dtype != kernel_dtype(source.dtype):  # a boolean too, as any byte may stand for True
        return None
    if target.dtype != kernel_dtype(target.dtype) and target.dtype.kind != "b":
        return None
    axes = _fewest_axes(source, target)
    if not 1 <= len(axes) <= 3 or axes[-1].length < MOST_LANES:
        return None
    planes, rows, pixels = [_Axis(1, 0, 0)] * (3 - len(axes)) + axes

    interleaved = _interleaved(source, pixels.source_stride)
    writing = _writing(plan, target, pixels.target_stride, zeroed)
    if interleaved is None or writing is None:
        return None
    values = {
        "planes": planes.length,
        "rows": rows.length,
        "length": pixels.length,
        "source_plane_stride": planes.source_stride,
        "source_row_stride": rows.source_stride,
        "source_channel_stride": source.strides[-1],
        "target_plane_stride": planes.target_stride,
        "target_row_stride": rows.target_stride,
        "target_channel_stride": target.strides[-1],
        "prefetch_distance": _prefetch_distance(rows, pixels),
    }
    fields = np.array([values[name] for name in WALK_FIELDS], INT64)
    return Walk(interleaved, writing, fields, fields.ctypes.data)


def _fewest_axes(source: Array, target: Array) -> list[_Axis]:
    """Join each axis to the one before it where, in both arrays, that one steps over exactly its length."""
    axes: list[_Axis] = []
    for axis in map(_Axis, source.shape[:-1], source.strides, target.strides):
        if axis.length == 1:
            continue
        extents = axis.length * axis.source_stride, axis.length * axis.target_stride
        if axes and (axes[-1].source_stride, axes[-1].target_stride) == extents:
            axis = axis._replace(length=axes.pop().length * axis.length)
        axes.append(axis)
    return axes


def _interleaved(array: Array, pixel_stride: int) -> int | None:
    """How many channels lie side by side in a pixel, or None if there are gaps."""
    if pixel_stride == array.itemsize:
        return 1
    channels: int = array.shape[-1]
    side_by_side = array.strides[-1] == array.itemsize and pixel_stride == channels * array.itemsize
    if side_by_side and channels <= MOST_INTERLEAVED:
        return channels
    return None


def _writing(plan: Plan, target: Array, pixel_stride: int, zeroed: bool) -> Writing | None:
    if not plan.writes:
        return "nothing"
    interleaved = _interleaved(target, pixel_stride)
    if interleaved is None:
        return None
    if plan.split is None:
        return "nonzero values" if zeroed else "values"
    if plan.split.colors:
        return "color planes" if interleaved == 1 else "color pixels"
    if interleaved > 1:
        return None
    return "channels" if plan.split.members is None else "members"


def _prefetch_distance(rows: _Axis, pixels: _Axis) -> int:
    """In a crop, a whole number of rows, or it would fetch the gaps between them."""
    row_bytes = pixels.length * pixels.source_stride
    if rows.length == 1 or row_bytes >= 4 * PREFETCH_DISTANCE:
        return PREFETCH_DISTANCE
    return rows.source_stride * math.ceil(PREFETCH_DISTANCE / row_bytes)
