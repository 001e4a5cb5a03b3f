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

TILE_BYTES = 2**18  # the size of the copies that are made for a kernel, so that they stay in the cache
FEWEST_TILE_PIXELS = 2 * MOST_LANES  # so that a tile of many channels is still long enough for a kernel
MOST_CACHED_ROUTES = 256  # for each pass; a cache that is full is emptied


class _Route(NamedTuple):
    """What is worked out once for all inputs of one shape and strides."""

    layout: Layout
    work_bytes: int  # that are read and written, which decides how many threads share them
    walk: Walk | None  # None if no kernel can take the whole input as it lies
    program: Program | None  # None if there is no walk, or no compiler


class CpuPass:
    """Runs one plan on NumPy arrays, in the first of these ways that serves:

    1. A kernel walks the array as it lies.
    2. Tiles of the array are copied to where a kernel can walk them.
    3. ``numpy_pass`` takes an array that is too small for a kernel, and all arrays if there is no compiler.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._has_work = plan.writes_output or plan.can_reject
        self._routes: dict[tuple[Shape, Shape], _Route] = {}  # by shape and strides
        self._programs: dict[tuple[int, Writing], Program] = {}  # by a walk's interleaved channels and writing

    def run(self, array: Array) -> Array | None:
        """The result, or None if any pixel is rejected. For a small label, each call made here counts."""
        route = self._routes.get((array.shape, array.strides))
        if route is None:
            route = self._add_route(array)
        layout, work_bytes, walk, program = route

        writes_output = self.plan.writes_output
        output = array
        if writes_output:
            output = layout.allocate()
        thread_count = 1
        if work_bytes >= 2 * threads.BYTES_PER_THREAD:
            thread_count = threads.thread_count(work_bytes)

        if program is not None and walk is not None and thread_count == 1:
            accepted = program.run(array, output, walk)
        else:
            accepted = self.fill(layout, array, output, thread_count)
        if not accepted:
            return None
        if writes_output or array.shape == layout.output_shape:
            return output
        return array.reshape(layout.output_shape)

    def fill(self, layout: Layout, array: Array, output: Array, thread_count: int = 1) -> bool:
        """Run the plan from an input of that layout, or a block of one, into the same block of its output.

        Like the methods below, it returns whether every pixel was accepted.
        """
        if not self._has_work or not array.size:
            return True
        source, output = self._as_pixels(layout, array, output)
        run = functools.partial(self._run_on_pixels, is_zeroed=layout.starts_zeroed)
        if thread_count > 1 and source.ndim > 1:  # a single pixel has only its axis of channels
            return threads.in_threads(run, source, output, thread_count)
        return run(source, output)

    def _add_route(self, array: Array) -> _Route:
        layout = Layout(self.plan, array.shape, array.strides)
        work_bytes = array.nbytes
        if self.plan.writes_output:
            work_bytes += layout.output_bytes

        walk = None
        if self._has_work and array.size:
            output = array
            if self.plan.writes_output:
                output = layout.allocate()  # only for its strides, which every later output will share
            source, output = self._as_pixels(layout, array, output)
            walk = find_walk(self.plan, source, output, is_zeroed=layout.starts_zeroed)
        program = None
        if walk is not None and compiler.loaded_jit() is not None:
            program = self._program_for(walk)

        route = _Route(layout, work_bytes, walk, program)
        if len(self._routes) >= MOST_CACHED_ROUTES:
            self._routes.clear()
        self._routes[array.shape, array.strides] = route
        return route

    def _as_pixels(self, layout: Layout, array: Array, output: Array) -> tuple[Array, Array]:
        """Views of both in memory order, with channels last. If nothing is written, the source stands in for both."""
        source = layout.source_pixels(array)
        if not self.plan.writes_output:
            return source, source
        return source, layout.output_pixels(output)

    def _program_for(self, walk: Walk) -> Program:
        key = walk.interleaved_channels, walk.writing
        if key not in self._programs:
            self._programs[key] = Program(self.plan, walk.interleaved_channels, walk.writing)
        return self._programs[key]

    def _run_on_pixels(self, source: Array, output: Array, is_zeroed: bool) -> bool:
        space = source.shape[:-1]
        if math.prod(space) < MOST_LANES or compiler.loaded_jit() is None:
            return numpy_pass.run(self.plan, source, output)
        walk = find_walk(self.plan, source, output, is_zeroed=is_zeroed)
        if walk is not None:
            return self._program_for(walk).run(source, output, walk)

        source_pixel_bytes = source.shape[-1] * kernel_dtype(source.dtype).itemsize
        output_pixel_bytes = output.shape[-1] * kernel_dtype(output.dtype).itemsize
        tile_pixels = max(FEWEST_TILE_PIXELS, TILE_BYTES // (source_pixel_bytes + output_pixel_bytes))
        return all(self._run_on_copy(source[tile], output[tile]) for tile in blocks(space, tile_pixels))

    def _run_on_copy(self, source: Array, output: Array) -> bool:
        """Copy a tile to where a kernel can walk it, and copy its result back if that cannot be written in place."""
        if math.prod(source.shape[:-1]) < MOST_LANES:
            return numpy_pass.run(self.plan, source, output)
        source_copy = _empty_planes(source.shape, kernel_dtype(source.dtype))
        source_copy[...] = source
        if not self.plan.writes_output:
            output = source_copy
        walk = find_walk(self.plan, source_copy, output)
        if walk is not None:
            return self._program_for(walk).run(source_copy, output, walk)

        output_copy = _empty_planes(output.shape, kernel_dtype(output.dtype))
        walk = find_walk(self.plan, source_copy, output_copy)
        assert walk is not None
        if not self._program_for(walk).run(source_copy, output_copy, walk):
            return False
        # A channel at a time, as in a copy of the whole NumPy's inner loop would run over the few channels.
        for channel in range(output.shape[-1]):
            output[..., channel] = output_copy[..., channel]
        return True


def _empty_planes(shape: Shape, dtype: DType) -> Array:
    """An array with its channels last, each of which lies in memory as one plane."""
    planes = np.empty((shape[-1], *shape[:-1]), dtype)
    return planes.transpose(*range(1, len(shape)), 0)
