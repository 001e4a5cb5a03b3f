"""Running a plan over a NumPy array of any layout, with no copy where a kernel can walk it."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.engine import numpy_pass
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import blocks
from remaplabels.engine.cpu import compiler, threads
from remaplabels.engine.cpu.kinds import MOST_LANES, Writing
from remaplabels.engine.cpu.layouts import Layout
from remaplabels.engine.cpu.program import Program
from remaplabels.engine.cpu.walks import Walk, find_walk, kernel_dtype
from remaplabels.engine.plan import Plan

TILE_BYTES = 2**18  # of the copies that are made for a kernel, so that they stay in cache
MOST_ROUTES = 256


class _Route(NamedTuple):
    """What is worked out once for all inputs of one shape and strides."""

    layout: Layout
    work_bytes: int
    walk: Walk | None  # None if no kernel can take the whole as it lies
    program: Program | None


class CpuPass:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._idle = not plan.writes and not plan.can_fail
        self._routes: dict[tuple[Shape, Shape], _Route] = {}
        self._programs: dict[tuple[int, Writing], Program] = {}

    def run(self, array: Array) -> Array | None:
        """The result, or None if any pixel is rejected."""
        route = self._routes.get((array.shape, array.strides)) or self._add_route(array)
        layout, work_bytes, walk, program = route
        writes = self.plan.writes
        out = layout.allocate() if writes else array
        thread_count = 1
        if work_bytes >= 2 * threads.BYTES_A_THREAD:
            thread_count = threads.thread_count(work_bytes)

        if program is not None and walk is not None and thread_count == 1:
            accepted = program.run(array, out, walk)
        else:
            accepted = self.fill(layout, array, out, thread_count)
        if not accepted:
            return None
        if writes or array.shape == layout.out_shape:
            return out
        return array.reshape(layout.out_shape)

    def fill(self, layout: Layout, array: Array, out: Array, thread_count: int = 1) -> bool:
        """Run the plan from an input of that layout, or a block of one, into the same block of its output."""
        if self._idle or not array.size:
            return True
        source, target = self._as_pixels(layout, array, out)
        run = functools.partial(self._run, zeroed=layout.zeroed)
        if thread_count > 1 and source.ndim > 1:
            return threads.in_threads(run, source, target, thread_count)
        return run(source, target)

    def _add_route(self, array: Array) -> _Route:
        layout = Layout(self.plan, array.shape, array.strides)
        walk = program = None
        if not self._idle and array.size:
            out = layout.allocate() if self.plan.writes else array
            walk = find_walk(self.plan, *self._as_pixels(layout, array, out), zeroed=layout.zeroed)
        if walk is not None and compiler.loaded_jit() is not None:
            program = self._program(walk)
        work_bytes = array.nbytes + (layout.out_bytes if self.plan.writes else 0)
        route = _Route(layout, work_bytes, walk, program)
        if len(self._routes) >= MOST_ROUTES:
            self._routes.clear()
        self._routes[array.shape, array.strides] = route
        return route

    def _as_pixels(self, layout: Layout, array: Array, out: Array) -> tuple[Array, Array]:
        """Where the plan writes nothing, the source stands in for the target."""
        source = layout.source_pixels(array)
        if not self.plan.writes:
            return source, source
        return source, layout.target_pixels(out)

    def _program(self, walk: Walk) -> Program:
        key = walk.interleaved, walk.writing
        if key not in self._programs:
            self._programs[key] = Program(self.plan, *key)
        return self._programs[key]

    def _run(self, source: Array, target: Array, zeroed: bool) -> bool:
        space = source.shape[:-1]
        if math.prod(space) < MOST_LANES or compiler.loaded_jit() is None:
            return numpy_pass.run(self.plan, source, target)
        walk = find_walk(self.plan, source, target, zeroed=zeroed)
        if walk is not None:
            return self._program(walk).run(source, target, walk)
        pixel_bytes = sum(side.shape[-1] * kernel_dtype(side.dtype).itemsize for side in (source, target))
        tiles = blocks(space, max(2 * MOST_LANES, TILE_BYTES // pixel_bytes))
        return all(self._run_on_copy(source[tile], target[tile]) for tile in tiles)

    def _run_on_copy(self, source: Array, target: Array) -> bool:
        """Copy a tile to where a kernel can walk it, and its result back if that cannot be written in place."""
        if math.prod(source.shape[:-1]) < MOST_LANES:
            return numpy_pass.run(self.plan, source, target)
        copy = _empty_planes(source.shape, kernel_dtype(source.dtype))
        copy[...] = source
        out = target if self.plan.writes else copy
        walk = find_walk(self.plan, copy, out)
        if walk is not None:
            return self._program(walk).run(copy, out, walk)

        out = _empty_planes(target.shape, kernel_dtype(target.dtype))
        walk = find_walk(self.plan, copy, out)
        assert walk is not None
        if not self._program(walk).run(copy, out, walk):
            return False
        for channel in range(target.shape[-1]):  # all at once, NumPy's inner loop would be over the few channels
            target[..., channel] = out[..., channel]
        return True


def _empty_planes(shape: Shape, dtype: DType) -> Array:
    """An array with its channels last, each of which lies in memory as one plane."""
    planes = np.empty((shape[-1], *shape[:-1]), dtype)
    return planes.transpose(*range(1, len(shape)), 0)
