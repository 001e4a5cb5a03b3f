"""Making an output that lies in memory as its input does, and seeing both as pixels in that order."""

from __future__ import annotations

import contextlib
import math
import mmap
import sys
from collections.abc import Sequence

import numpy as np

from remaplabels.dtypes import UINT8, Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import memory_order
from remaplabels.engine.cpu.kinds import CACHE_LINE
from remaplabels.engine.plan import SPLIT_AXIS, Plan

# From this many bytes of output, stores that straddle cache lines cost more than aligning the output does.
ALIGNED_FROM = 2**22
# From this many, allocators hand out fresh pages of zeros, which cost nothing until they are written.
ZEROED_FROM = 2**25


class Layout:
    """How the output of a plan lies in memory, for inputs of one shape and one memory order."""

    def __init__(self, plan: Plan, shape: Shape, strides: Sequence[int]) -> None:
        self.dtype = plan.dtype
        self.output_shape = plan.shape_for(shape)
        self.output_bytes = math.prod(self.output_shape) * plan.dtype.itemsize
        self.starts_zeroed = plan.split is None and self.output_bytes >= ZEROED_FROM
        output_ndim = len(plan.axes)

        # The axes of space in the input's memory order, as the input and the output number them. An axis of length 1
        # is left out, as its stride means nothing.
        space_in_c_order = [axis for axis in plan.axes if axis >= 0 and shape[axis] != 1]
        by_stride = memory_order([strides[axis] for axis in space_in_c_order])
        source_space = [space_in_c_order[index] for index in by_stride]
        output_space = [plan.axes.index(axis) for axis in source_space]
        self._space_ndim = len(source_space)

        # The transpositions that put space first, and then the channels.
        source_channels = []
        if plan.merge:
            source_channels.append(plan.merge.axis)
        output_channels = []
        if plan.split:
            output_channels.append(plan.axes.index(SPLIT_AXIS))
        self._source_pixel_axes = _with_other_axes(source_space + source_channels, len(shape))
        self._output_pixel_axes = _with_other_axes(output_space + output_channels, output_ndim)

        # An output is allocated in C order. Unless the input is in C order too, it is then transposed.
        self._allocated_shape = self.output_shape
        self._transposition: list[int] | None = None
        if source_space == space_in_c_order:
            return
        if plan.axes[-1] == SPLIT_AXIS:  # the channels of a pixel lie side by side
            axes_in_memory = self._output_pixel_axes
        else:  # each channel is a plane
            axes_in_memory = _with_other_axes(output_channels + output_space, output_ndim)
        self._allocated_shape = tuple(self.output_shape[axis] for axis in axes_in_memory)
        self._transposition = [axes_in_memory.index(axis) for axis in range(output_ndim)]

    def allocate(self) -> Array:
        """A new output. It holds zeros if ``starts_zeroed``, and anything otherwise."""
        if self.output_bytes < ALIGNED_FROM:
            output = np.empty(self._allocated_shape, self.dtype)
        else:
            padded_size = self.output_bytes + CACHE_LINE
            if self.starts_zeroed:
                buffer = _untouched_zeros(padded_size)
            else:
                buffer = np.empty(padded_size, UINT8)
            to_next_cache_line = -buffer.ctypes.data % CACHE_LINE
            output = np.ndarray(self._allocated_shape, self.dtype, buffer.data, offset=to_next_cache_line)
        if self._transposition is None:
            return output
        return output.transpose(self._transposition)

    def source_pixels(self, array: Array) -> Array:
        """A view of an input, or of a block of one, with the axes of space in memory order and then one of channels."""
        return self._as_pixels(array.transpose(self._source_pixel_axes))

    def output_pixels(self, output: Array) -> Array:
        """A view of an output in which each pixel has the same index as in ``source_pixels``."""
        return self._as_pixels(output.transpose(self._output_pixel_axes))

    def _as_pixels(self, transposed: Array) -> Array:
        space = transposed.shape[: self._space_ndim]
        channel_count = math.prod(transposed.shape[self._space_ndim :])
        return transposed.reshape(*space, channel_count)  # it only adds or drops axes of length 1, and so never copies


def _untouched_zeros(size: int) -> Array:
    """Bytes of zeros that take no time until they are written.

    On Linux they are in huge pages, which older NumPy does not ask for here. Small pages take four times as long.
    """
    if sys.platform != "linux":
        return np.zeros(size, UINT8)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # Linux can be built without huge pages
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, UINT8)


def keep_freed_memory() -> None:
    """Allocate and free one large block, after which glibc reuses the memory of smaller ones: see mallopt(3).

    Until a process has done so, each mask's memory goes back to the system, and faulting it in again takes ten times
    as long as the kernel.
    """
    np.empty(ZEROED_FROM // 2, UINT8)


def _with_other_axes(first_axes: list[int], ndim: int) -> list[int]:
    """All the axes of an array, with these first."""
    return first_axes + [axis for axis in range(ndim) if axis not in first_axes]
