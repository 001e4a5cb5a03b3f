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
from remaplabels.engine.plan import SPLIT, Plan

ALIGNED_FROM = 2**22  # bytes of output, from which stores that straddle cache lines cost more than avoiding them
ZEROED_FROM = 2**25  # bytes, from which allocators hand out fresh pages of zeros, which cost nothing until written


class Layout:
    """For the inputs of one plan that have one shape and one order in memory."""

    def __init__(self, plan: Plan, shape: Shape, strides: Sequence[int]) -> None:
        self.dtype = plan.dtype
        self.out_shape = plan.shape_for(shape)
        self.out_bytes = math.prod(self.out_shape) * plan.dtype.itemsize
        self.zeroed = plan.split is None and self.out_bytes >= ZEROED_FROM

        # The input's axes of space, from the slowest to the fastest, and the output's axes for the same.
        in_order = [axis for axis in plan.axes if axis >= 0 and shape[axis] != 1]
        space = [in_order[index] for index in memory_order([strides[axis] for axis in in_order])]
        out_space = [plan.axes.index(axis) for axis in space]
        channel = [plan.merge.axis] if plan.merge else []
        out_channel = [plan.axes.index(SPLIT)] if plan.split else []
        self._source_axes = _then_the_rest(space + channel, len(shape))
        self._target_axes = _then_the_rest(out_space + out_channel, len(plan.axes))

        if space == in_order:
            out_order = list(range(len(plan.axes)))
        elif plan.axes[-1] == SPLIT:
            out_order = self._target_axes
        else:
            out_order = _then_the_rest(out_channel + out_space, len(plan.axes))
        self._memory_shape = tuple(self.out_shape[axis] for axis in out_order)
        self._out_axes = None
        if space != in_order:
            self._out_axes = [out_order.index(axis) for axis in range(len(out_order))]
        self._space_dims = len(space)

    def allocate(self) -> Array:
        """A new output. It holds zeros if ``zeroed``, and anything otherwise."""
        if self.out_bytes < ALIGNED_FROM:
            out = np.empty(self._memory_shape, self.dtype)
        else:
            size = self.out_bytes + CACHE_LINE
            buffer = _untouched_zeros(size) if self.zeroed else np.empty(size, UINT8)
            out = np.ndarray(self._memory_shape, self.dtype, buffer.data, offset=-buffer.ctypes.data % CACHE_LINE)
        if self._out_axes is None:
            return out
        return out.transpose(self._out_axes)

    def source_pixels(self, array: Array) -> Array:
        """A view of an input, or of a block of it, with its axes in memory order and then one of channels."""
        return self._as_pixels(array.transpose(self._source_axes))

    def target_pixels(self, out: Array) -> Array:
        """The same view of an output."""
        return self._as_pixels(out.transpose(self._target_axes))

    def _as_pixels(self, ordered: Array) -> Array:
        space = ordered.shape[: self._space_dims]
        channels = math.prod(ordered.shape[self._space_dims :])
        return ordered.reshape(*space, channels)  # which only adds or drops axes of length 1, and so never copies


def _untouched_zeros(size: int) -> Array:
    """On Linux in huge pages, which older NumPy does not ask for here. Small ones take four times as long."""
    if sys.platform != "linux":
        return np.zeros(size, UINT8)
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel without them
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, UINT8)


def keep_freed_memory() -> None:
    """Free one large block, after which glibc reuses the memory of smaller ones, as mallopt(3) describes.

    Until a process has done so, each mask's memory goes back to the system, and faulting it in again takes ten times
    as long as the kernel.
    """
    np.empty(ZEROED_FROM // 2, UINT8)


def _then_the_rest(first: list[int], ndim: int) -> list[int]:
    return first + [axis for axis in range(ndim) if axis not in first]
