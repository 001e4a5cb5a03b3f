"""Running passes on a Dask array, lazily."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from remaplabels import private_api
from remaplabels.dtypes import Array, DType
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.masked import fill_after, run_masked_pass
from remaplabels.engine.passes import Fused, Pass
from remaplabels.engine.plan import Plan

if TYPE_CHECKING:
    import dask.array


def run_lazily(fused: Fused, array: dask.array.Array, channels: Channels, name: str | None) -> dask.array.Array:
    """Each chunk runs the plan that was made for the whole, as a chunk's own shape might look like channels."""
    whole = array.dtype, array.shape, channels
    for index, this_pass in enumerate(fused.passes(array.dtype, array.shape, channels, name)):
        plan = this_pass.plan
        if plan.merge:
            array = array.rechunk({plan.merge.axis: -1})  # so that one chunk has all the channels of a pixel
        dropped_axes = [axis for axis in range(array.ndim) if axis not in plan.axes]
        new_axes = [output_axis for output_axis, input_axis in enumerate(plan.axes) if input_axis < 0]
        array = array.map_blocks(
            _Chunk(fused, whole, index, name),
            chunks=_output_chunks(plan, array),
            drop_axis=dropped_axes,
            new_axis=new_axes,
            meta=_empty_output(this_pass, array),
            dtype=plan.dtype,
        )
    return array


def _output_chunks(plan: Plan, array: dask.array.Array) -> tuple[Shape, ...]:
    """The lengths of the chunks along each axis of the output. A new axis is one chunk."""
    chunks = []
    for input_axis, length in zip(plan.axes, plan.shape_for(array.shape), strict=True):
        if input_axis >= 0:
            chunks.append(array.chunks[input_axis])
        else:
            chunks.append((length,))
    return tuple(chunks)


def _empty_output(this_pass: Pass, array: dask.array.Array) -> Array:
    """An array without pixels, from which Dask learns what type of array the output's chunks will be."""
    plan = this_pass.plan
    empty = np.empty((0,) * len(plan.axes), plan.dtype)
    empty_input = private_api.empty_chunk(array)
    if isinstance(empty_input, np.ma.MaskedArray):
        return np.ma.MaskedArray(empty, fill_value=fill_after(empty_input.fill_value.item(), this_pass.parts))
    return empty


@dataclass
class _Chunk:
    """Runs one pass on a chunk. A pass cannot be pickled, so this holds what a worker needs to find it again."""

    fused: Fused
    whole: tuple[DType, Shape, Channels]  # the arguments of ``Fused.passes`` for the whole label
    index: int  # which of those passes to run
    name: str | None  # of the label, for errors

    def __call__(self, chunk: Array, block_info: Any = None) -> Array:
        """Dask fills in ``block_info``, which says where the chunk lies in the whole."""
        this_pass = self.fused.passes(*self.whole)[self.index]
        start = tuple(int(first) for first, _ in block_info[0]["array-location"])
        name = f"the chunk that starts at {start}"
        if self.name:
            name = f"{self.name}, in {name}"
        if isinstance(chunk, np.ma.MaskedArray):
            return run_masked_pass(self.fused, this_pass, chunk, name, start)
        chunk = np.asarray(chunk)
        result = this_pass.cpu.run(chunk)
        if result is None:
            return self.fused.recover(this_pass, chunk, name, start)
        return result
