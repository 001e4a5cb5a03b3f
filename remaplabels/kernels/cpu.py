"""Run a plan over a NumPy array of any layout, in memory order, with no copy where the kernel can walk it."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from remaplabels.dtypes import UINT8, Array, DType
from remaplabels.kernels import engines, numpy_engine
from remaplabels.kernels.blocks import blocks, memory_order
from remaplabels.plan import Plan, Shape

MIN_ROW = 32  # pixels: one vector
TILE_BYTES = 2**18
BYTES_PER_THREAD = 2**23  # of input and output, below which starting a thread does not pay
MAX_LAYOUTS = 256


def kernel_dtype(dtype: DType) -> DType:
    """The nearest dtype that the engines take."""
    if dtype.kind == "f":
        return np.dtype("float32" if dtype.itemsize <= 4 else "float64")
    return UINT8 if dtype.kind == "b" else dtype.newbyteorder("=")


class Layout:
    """How to lay out the output like an input of some shape and strides, and see both as pixels, then channels."""

    def __init__(self, plan: Plan, array: Array) -> None:
        merge, split = plan.merge, plan.split
        space = [axis for axis in range(array.ndim) if not merge or axis != merge.axis]
        order = list(range(len(space)))
        if not array.flags.c_contiguous:
            order = memory_order([array.strides[axis] for axis in space])
        back = [order.index(axis) for axis in range(len(order))]
        shape = [array.shape[space[axis]] for axis in order]
        self.source_axes = [space[axis] for axis in order] + ([merge.axis] if merge else [])
        self.memory_shape, self.target_axes, self.out_axes = shape, list(range(len(shape))), back
        if split:
            axis = plan.split_axis
            at = axis if axis == len(shape) or back == sorted(back) else 0
            self.memory_shape = [*shape[:at], split.channels, *shape[at:]]
            self.target_axes = [*range(at), *range(at + 1, len(shape) + 1), at]
            self.out_axes = [self.target_axes[i] for i in (*back[:axis], len(shape), *back[axis:])]
        self.out_shape = plan.shape_for(array.shape)
        self.shape, self.pixels = tuple(shape), math.prod(shape)
        self.channels = array.shape[merge.axis] if merge else 1, split.channels if split else 1
        self.work = array.nbytes + self.pixels * self.channels[1] * plan.dtype.itemsize * plan.writes
        self.permutes = any(axes != sorted(axes) for axes in (self.source_axes, self.target_axes, self.out_axes))
        rows = self._rows(plan, array)
        self.rows = rows and [(*rows, channels) for channels in self.channels]
        self.whole = [(*shape, channels) for channels in self.channels]

    def _rows(self, plan: Plan, array: Array) -> Shape | None:
        """The pixels as (planes, rows, length), where each row lies evenly in both input and output."""
        if array.dtype != kernel_dtype(array.dtype) or plan.dtype != kernel_dtype(plan.dtype) or not self.pixels:
            return None
        strides = array.transpose(self.source_axes).strides
        step = array.itemsize * (self.channels[0] if strides[-1:] == (array.itemsize,) else 1)
        if step > 4 * array.itemsize:
            return None
        first = self.target_axes[-1] if plan.split else 0  # a row cannot span the output's channel axis
        if plan.split and not plan.split.colors and first == len(self.shape):
            return None  # the kernel interleaves only colours
        axis, length = len(self.shape), 1
        while axis > first % max(1, len(self.shape)) and (
            strides[axis - 1] == step * length or self.shape[axis - 1] == 1
        ):
            axis, length = axis - 1, length * self.shape[axis - 1]
        outer = [n for n in self.shape[:axis] if n > 1]
        return (*[1, 1, *outer][-2:], length) if length >= MIN_ROW and len(outer) <= 2 else None


class CpuPass:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.idle = not plan.writes and not plan.can_fail
        self.reads, self.writes = kernel_dtype(plan.source), kernel_dtype(plan.dtype)
        self._layouts: dict[tuple[Shape, Shape], Layout] = {}

    def __call__(self, array: Array) -> Array | None:
        """The result, or None if any pixel is rejected."""
        if (layout := self._layouts.get(key := (array.shape, array.strides))) is None:
            if len(self._layouts) >= MAX_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = Layout(self.plan, array)
        source, out, target = array, array, None
        if layout.permutes:
            source = array.transpose(layout.source_axes)
        if self.plan.writes:
            out = target = np.empty(layout.memory_shape, self.plan.dtype)
            if layout.permutes:
                out, target = out.transpose(layout.out_axes), out.transpose(layout.target_axes)
        if not self.idle and layout.pixels:
            compiled = engines.compiled or engines.engine_for(layout.pixels)
            run, shapes = (self._compiled, layout.rows) if compiled and layout.rows else (self._in_tiles, layout.whole)
            source, target = source.reshape(shapes[0]), None if target is None else target.reshape(shapes[1])
            if not (
                run(source, target) if layout.work < 2 * BYTES_PER_THREAD else _shared(run, source, target, layout)
            ):
                return None
        return out if out.shape == layout.out_shape else out.reshape(layout.out_shape)

    @cached_property
    def _compiled(self) -> Any:
        return engines.compiled.Program(self.plan, self.reads)

    @cached_property
    def _numpy(self) -> numpy_engine.Program:
        return numpy_engine.Program(self.plan)

    def _in_tiles(self, source: Array, target: Array | None) -> bool:
        width = source.shape[-1] * self.reads.itemsize
        if target is not None and (self.plan.split or self.writes != self.plan.dtype):  # it may need a buffer
            width += target.shape[-1] * self.writes.itemsize
        limit = max(MIN_ROW, TILE_BYTES // max(2, width))
        if source.size <= limit:
            return self._tile(source, target)
        tiles = blocks(source.shape[:-1], limit)
        return all(self._tile(source[index], None if target is None else target[index]) for index in tiles)

    def _tile(self, source: Array, target: Array | None) -> bool:
        """Copy to a plain layout and dtype, and back, where they are not that already."""
        tile = source.astype(self.reads, "C", copy=False).reshape(-1, source.shape[-1])
        out = None if target is None else target.reshape(len(tile), -1)  # a copy, if the target is scattered
        if engines.compiled and len(tile) >= MIN_ROW:
            out = None if out is None else self._plain(out)
            tile = np.asfortranarray(tile) if tile.shape[1] > 4 else tile
            fine = self._compiled(tile[None, None], None if out is None else out[None, None])
        else:
            fine = engines.on_credit(self._numpy, tile, out)
        if target is not None and out is not None and not np.may_share_memory(target, out):
            target[...] = out.reshape(target.shape)
        return bool(fine)

    def _plain(self, out: Array) -> Array:
        """``out`` if the kernel can write it, and else a buffer that it can."""
        colors = bool(self.plan.split and self.plan.split.colors)
        if out.dtype == bool:
            out = out.view(UINT8)
        if out.dtype == self.writes and out.strides[colors] == out.itemsize:
            return out
        return np.empty(out.shape, self.writes, "C" if colors else "F")


def _shared(run: Any, source: Array, target: Array | None, layout: Layout) -> bool:
    """Give each thread a slab. They are gone on return, so that no forked worker inherits a pool."""
    axis = int(np.argmax(source.shape[:-1])) if source.shape[0] < 8 else 0
    room = source.shape[axis] // (MIN_ROW if axis == source.ndim - 2 else 1)
    threads = min(layout.work // BYTES_PER_THREAD, engines.thread_count(), room) if engines.compiled else 1
    if threads <= 1:
        return bool(run(source, target))
    targets = [None] * threads if target is None else np.array_split(target, threads, axis)
    with ThreadPoolExecutor(threads) as pool:
        return all(pool.map(run, np.array_split(source, threads, axis), targets))
