"""Whether a kernel can walk a source and an output as they lie in memory, and how.

Both are seen as pixels in the source's memory order, with a last axis of channels even if there is only one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import FLOAT32, FLOAT64, INT64, UINT8, Array, DType
from remaplabels.engine.cpu.kinds import MOST_LANES, WalkFields, Writing
from remaplabels.engine.plan import Plan

WALKED_AXES = 3  # a kernel loops over planes, rows and pixels
MOST_INTERLEAVED_CHANNELS = 4  # as in RGBA
PREFETCH_DISTANCE = 4096  # bytes, which is a page: the processor's own prefetcher stops at the end of each
LONG_ROW_BYTES = 4 * PREFETCH_DISTANCE  # in such a row, most of what is fetched ahead is in the same row


class Walk(NamedTuple):
    """How a kernel goes over one source and its output."""

    interleaved_channels: int  # this and the next choose the kernel: see ``KernelKind``
    writing: Writing
    fields: Array  # the ``WalkFields``, which must live as long as their address is used
    fields_address: int


class _Axis(NamedTuple):
    """An axis of space, with its strides in bytes."""

    length: int
    source_stride: int
    output_stride: int


_UNIT_AXIS = _Axis(length=1, source_stride=0, output_stride=0)


def kernel_dtype(dtype: DType) -> DType:
    """The nearest dtype that kernels take."""
    if dtype.kind == "f":
        if dtype.itemsize <= FLOAT32.itemsize:
            return FLOAT32
        return FLOAT64
    if dtype.kind == "b":
        return UINT8
    return dtype.newbyteorder("=")


def find_walk(plan: Plan, source: Array, output: Array, *, is_zeroed: bool = False) -> Walk | None:
    """The pixels as planes of rows without gaps, or None if they must be copied first.

    ``is_zeroed`` says that the output holds zeros, which then need not be written.
    """
    # A kernel can write booleans as bytes. It cannot read them so, as any byte but 0 may stand for True.
    if source.dtype != kernel_dtype(source.dtype):
        return None
    if output.dtype != kernel_dtype(output.dtype) and output.dtype.kind != "b":
        return None
    axes = _fewest_axes(source, output)
    if not 1 <= len(axes) <= WALKED_AXES or axes[-1].length < MOST_LANES:
        return None
    planes, rows, pixels = [_UNIT_AXIS] * (WALKED_AXES - len(axes)) + axes

    interleaved_channels = _interleaved_channels(source, pixels.source_stride)
    writing = _writing(plan, output, pixels.output_stride, is_zeroed)
    if interleaved_channels is None or writing is None:
        return None
    fields = WalkFields(
        plane_count=planes.length,
        row_count=rows.length,
        row_length=pixels.length,
        source_plane_stride=planes.source_stride,
        source_row_stride=rows.source_stride,
        source_channel_stride=source.strides[-1],
        output_plane_stride=planes.output_stride,
        output_row_stride=rows.output_stride,
        output_channel_stride=output.strides[-1],
        prefetch_distance=_prefetch_distance(rows, pixels),
    )
    field_array = np.fromiter(fields, INT64, len(fields))
    return Walk(interleaved_channels, writing, field_array, field_array.ctypes.data)


def _fewest_axes(source: Array, output: Array) -> list[_Axis]:
    """The axes of space, with two joined into one wherever both arrays have no gap between them."""
    axes: list[_Axis] = []
    for axis in map(_Axis, source.shape[:-1], source.strides, output.strides):
        if axis.length == 1:
            continue
        if axes:
            outer = axes[-1]
            source_has_no_gap = outer.source_stride == axis.length * axis.source_stride
            output_has_no_gap = outer.output_stride == axis.length * axis.output_stride
            if source_has_no_gap and output_has_no_gap:
                axes[-1] = _Axis(outer.length * axis.length, axis.source_stride, axis.output_stride)
                continue
        axes.append(axis)
    return axes


def _interleaved_channels(array: Array, pixel_stride: int) -> int | None:
    """How many channels lie side by side in a pixel, or None if there are gaps or too many."""
    if pixel_stride == array.itemsize:
        return 1
    channel_count: int = array.shape[-1]
    side_by_side = array.strides[-1] == array.itemsize and pixel_stride == channel_count * array.itemsize
    if side_by_side and channel_count <= MOST_INTERLEAVED_CHANNELS:
        return channel_count
    return None


def _writing(plan: Plan, output: Array, pixel_stride: int, is_zeroed: bool) -> Writing | None:
    """How a kernel can write this output as it lies, or None if it cannot."""
    if not plan.writes_output:
        return "nothing"
    interleaved_channels = _interleaved_channels(output, pixel_stride)
    if interleaved_channels is None:
        return None
    if plan.split is None:
        if is_zeroed:
            return "nonzero values"
        return "values"
    if plan.split.is_color:
        if interleaved_channels == 1:
            return "color planes"
        return "color pixels"
    if interleaved_channels > 1:
        return None
    if plan.split.members is None:
        return "channels"
    return "members"


def _prefetch_distance(rows: _Axis, pixels: _Axis) -> int:
    """In a crop with short rows it is a whole number of rows, or the kernel would fetch the gaps between them."""
    row_bytes = pixels.length * pixels.source_stride
    if rows.length == 1 or row_bytes >= LONG_ROW_BYTES:
        return PREFETCH_DISTANCE
    rows_ahead = math.ceil(PREFETCH_DISTANCE / row_bytes)
    return rows_ahead * rows.source_stride
