"""Running passes on a Dask array, lazily."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from remaplabels.dtypes import Array, DType
from remaplabels.engine.axes import Channels, Shape
from remaplabels.engine.passes import Fused


def run_lazily(fused: Fused, array: Any, channels: Channels) -> Any:
    """Each chunk runs the plan that was made for the whole, as a chunk's own shape might look like channels."""
    whole = array.dtype, array.shape, channels
    for index, one in enumerate(fused.passes(*whole)):
        plan = one.plan
        if plan.merge:
            array = array.rechunk({plan.merge.axis: -1})
        lengths = plan.shape_for(array.shape)
        array = array.map_blocks(
            _Chunk(fused, whole, index),
            chunks=tuple(array.chunks[a] if a >= 0 else (n,) for a, n in zip(plan.axes, lengths, strict=True)),
            drop_axis=[axis for axis in range(array.ndim) if axis not in plan.axes],
            new_axis=[place for place, axis in enumerate(plan.axes) if axis < 0] or None,
            meta=np.empty((0,) * len(lengths), plan.dtype),
            dtype=plan.dtype,
        )
    return array


@dataclass
class _Chunk:
    fused: Fused
    whole: tuple[DType, Shape, Channels]
    index: int

    def __call__(self, chunk: Array, block_info: Any = None) -> Array:
        one = self.fused.passes(*self.whole)[self.index]
        chunk = np.asarray(chunk)
        result = one.cpu.run(chunk)
        if result is not None:
            return result
        start = tuple(int(low) for low, _ in block_info[0]["array-location"])
        return self.fused.recover(one, chunk, f"the chunk that starts at {start}", start)
