"""Running passes on a Dask array, lazily."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.masked import fill_after, run_masked_pass
from remaplabels.engine.passes import Fused


def run_lazily(fused: Fused, array: Any, channels: Channels, name: str | None) -> Any:
    """Each chunk runs the plan that was made for the whole, as a chunk's own shape might look like channels."""
    whole = array.dtype, array.shape, channels
    for index, one in enumerate(fused.passes(*whole, name)):
        plan = one.plan
        if plan.merge:
            array = array.rechunk({plan.merge.axis: -1})
        lengths = plan.shape_for(array.shape)
        meta = np.empty((0,) * len(lengths), plan.dtype)
        if isinstance(array._meta, np.ma.MaskedArray):
            meta = np.ma.MaskedArray(meta, fill_value=fill_after(array._meta.fill_value.item(), one.parts))
        array = array.map_blocks(
            _Chunk(fused, whole, index, name),
            chunks=tuple(array.chunks[a] if a >= 0 else (n,) for a, n in zip(plan.axes, lengths, strict=True)),
            drop_axis=[axis for axis in range(array.ndim) if axis not in plan.axes],
            new_axis=[place for place, axis in enumerate(plan.axes) if axis < 0] or None,
            meta=meta,
            dtype=plan.dtype,
        )
    return array


@dataclass
class _Chunk:
    fused: Fused
    whole: tuple[DType, Shape, Channels]
    index: int
    name: str | None

    def __call__(self, chunk: Array, block_info: Any = None) -> Array:
        one = self.fused.passes(*self.whole)[self.index]
        start = tuple(int(low) for low, _ in block_info[0]["array-location"])
        name = f"the chunk that starts at {start}"
        if self.name:
            name = f"{self.name}, in {name}"
        if isinstance(chunk, np.ma.MaskedArray):
            return run_masked_pass(self.fused, one, chunk, name, start)
        chunk = np.asarray(chunk)
        result = one.cpu.run(chunk)
        return self.fused.recover(one, chunk, name, start) if result is None else result
