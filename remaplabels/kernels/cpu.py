"""Run a plan over a NumPy array of any layout, in memory order, a cache-sized tile at a time."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from remaplabels.dtypes import INT32, INT64, UINT8, Array, DType, bounds
from remaplabels.kernels import engines, numpy_engine
from remaplabels.kernels.blocks import blocks, memory_order
from remaplabels.kernels.forms import Forms
from remaplabels.plan import Plan

TILE_BYTES = 2**18
BYTES_PER_THREAD = 2**24  # of input and output, below which starting a thread does not pay
COMPILED_FLOATS = np.dtype("float32"), np.dtype("float64")


def _compiled(dtype: DType) -> bool:
    return dtype.isnative and (dtype.kind in "iu" or dtype in COMPILED_FLOATS)


class CpuPass:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.idle = not plan.writes and not plan.can_fail
        self.direct = _compiled(plan.dtype) and not plan.split  # the lookup writes the output itself
        # A plain plan is one lookup, so a contiguous array needs no tiles.
        self.plain = (
            plan.source.kind in "iu" and plan.source.isnative and self.direct and not plan.merge and not plan.bits
        )
        self.reshapes = plan.axes != tuple(range(len(plan.source_shape)))
        self.pixel_bytes = plan.source.itemsize + plan.dtype.itemsize * (plan.split.channels if plan.split else 1)
        self._forms: dict[DType, Forms] = {}

    def __call__(self, array: Array) -> Array | None:
        """The result, or None if any pixel is rejected."""
        plan, size, out = self.plan, array.size, array
        if not self.idle:
            engine = engines.compiled or engines.engine_for(size)
            small = size * self.pixel_bytes < 2 * BYTES_PER_THREAD if engine is not numpy_engine else size <= 2**15
            if self.plain and small and (array.flags.forc or size * array.itemsize <= TILE_BYTES):
                order: Any = "F" if array.flags.fnc else "C"
                if plan.writes:
                    out = np.empty(array.shape, plan.dtype, order)
                flat = out.ravel(order) if plan.writes else None
                if not engine.look_up(array.ravel(order), flat, self.forms(array.dtype)):
                    return None
            elif (tiled := self._tiled(array, engine)) is None:
                return None
            else:
                out = tiled
        return out.reshape(plan.shape_for(array.shape)) if self.reshapes else out

    def forms(self, keys: DType) -> Forms:
        if (forms := self._forms.get(keys)) is None:
            forms = self._forms[keys] = Forms(self.plan.table, keys, self.plan.dtype if self.direct else None)
        return forms

    def _tiled(self, array: Array, engine: Any) -> Array | None:
        plan = self.plan
        space = [axis for axis in range(array.ndim) if not plan.merge or axis != plan.merge.axis]
        order = list(range(len(space)))
        if not array.flags.c_contiguous:
            order = memory_order([array.strides[axis] for axis in space])
        source = array.transpose([space[i] for i in order] + ([plan.merge.axis] if plan.merge else []))
        shape = source.shape[: len(space)]
        out, target = self._allocate(shape, order) if plan.writes else (array, None)
        if not array.size:
            return out

        def run(indices: list[tuple[slice, ...]]) -> bool:
            for index in indices:
                at = (*index, ...)
                if not self._tile(source[at], None if target is None else target[at], engine):
                    return False
            return True

        pixels = math.prod(shape)
        threads = pixels * self.pixel_bytes // BYTES_PER_THREAD
        threads = min(threads, engines.thread_count()) if threads > 1 else 1
        if engine is numpy_engine:
            limit = 2**17 if self.plain and plan.source == self.forms(plan.source).narrow == UINT8 else 2**14
        elif self.plain and source.flags.c_contiguous:
            limit = max(2**16, pixels // (8 * threads))
        else:
            limit = TILE_BYTES // (4 if plan.source.kind == "f" else plan.key_dtype.itemsize)
        tiles = list(blocks(shape, limit))
        if threads == 1:
            return out if run(tiles) else None
        share = -(-len(tiles) // threads)
        with ThreadPoolExecutor(threads) as pool:  # gone on return, so that no forked worker inherits it
            return out if all(pool.map(run, [tiles[i : i + share] for i in range(0, len(tiles), share)])) else None

    def _allocate(self, shape: tuple[int, ...], order: list[int]) -> tuple[Array, Array]:
        """The output, laid out like the input, and a view of it in memory order with any channels last."""
        plan = self.plan
        back = [order.index(axis) for axis in range(len(order))]
        if not plan.split:
            target = np.empty(shape, plan.dtype)
            return target.transpose(back), target
        axis = plan.split_axis
        at = axis if axis == len(shape) or back == sorted(back) else 0
        memory = np.empty((*shape[:at], plan.split.channels, *shape[at:]), plan.dtype)
        target = memory.transpose([*range(at), *range(at + 1, memory.ndim), at])
        return target.transpose([*back[:axis], len(shape), *back[axis:]]), target

    def _tile(self, tile: Array, target: Array | None, engine: Any) -> bool:
        keys = self._keys(tile, engine)
        if keys is None:
            return False
        forms = self.forms(keys.dtype)
        if target is None or self.direct:
            return bool(engine.look_up(keys, None if target is None else target.ravel(), forms))
        values = np.empty(len(keys), forms.narrow)
        if not engine.look_up(keys, values, forms):
            return False
        if self.plan.split:
            self._split(values, target, engine if _compiled(target.dtype) else numpy_engine)
        else:
            target.ravel()[:] = values
        return True

    def _keys(self, tile: Array, engine: Any) -> Array | None:
        """One whole number for each pixel."""
        plan = self.plan
        planar = plan.merge and not tile.flags.c_contiguous and tile.strides[-1] != tile.itemsize
        parts = []
        for part in [tile[..., channel] for channel in range(tile.shape[-1])] if planar else [tile]:
            if (numbers := self._numbers(part.ravel(), engine)) is None:
                return None
            parts.append(numbers)
        keys = parts[0]
        if plan.merge:
            dtype = np.result_type(*parts)
            keys = np.empty(tile.size // tile.shape[-1], plan.key_dtype if plan.merge.shifts else dtype)
            if not engine.merge([part.astype(dtype, copy=False) for part in parts], keys, plan.merge):
                return None
        return keys if plan.bits is None else masked(keys, plan.bits)

    def _numbers(self, values: Array, engine: Any) -> Array | None:
        plan = self.plan
        if values.dtype.kind != "f":
            return values if _compiled(values.dtype) else values.astype(native_integer(values.dtype))
        if not _compiled(values.dtype):
            values = values.astype("float32" if values.itemsize <= 4 else "float64")
        if plan.threshold is not None:
            return above(values, plan.threshold) if np.isfinite(values).all() else None
        for dtype in (UINT8, INT32):  # nearly all float labels are exact and small, and narrow keys are fastest
            if engine.exact(values, numbers := np.empty(len(values), dtype)):
                return numbers
        return numbers if engine.whole(values, numbers := np.empty(len(values), INT64), plan.tolerance) else None

    def _split(self, values: Array, target: Array, engine: Any) -> None:
        split = self.plan.split
        assert split is not None
        if split.mask == 255 and target.flags.c_contiguous:
            engine.interleave(values.astype(INT32, copy=False), target.ravel(), split.fields, split.mask)
            return
        least, most = bounds(values.dtype)
        for channel, number in enumerate(split.fields if split.valid is None else (*split.fields, split.valid)):
            plane = target[..., channel]
            flat, wanted = plane.ravel(), channel < len(split.fields)  # a copy, unless the plane is contiguous
            if wanted and split.mask and 1 << number <= most:
                engine.field(values, flat, number, split.mask)
            elif (wanted and split.mask) or not least <= number <= most:
                flat[:] = not wanted  # no value of this tile's dtype reaches the channel
            else:
                engine.equal(values, flat, number, wanted)
            if not plane.flags.c_contiguous:
                plane[...] = flat.reshape(plane.shape)


def native_integer(dtype: DType) -> DType:
    return UINT8 if dtype.kind == "b" else dtype.newbyteorder("=")


def above(values: Array, threshold: float) -> Array:
    return np.asarray(values >= values.dtype.type(threshold)).view(UINT8)


def masked(keys: Array, bits: int) -> Array:
    return keys & keys.dtype.type(bits) if bits <= bounds(keys.dtype)[1] else keys.astype(INT64) & bits
