"""Walking an array in memory order, a bounded block at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from remaplabels.dtypes import Array

PIECE = 2**19  # pixels, so that a piece stays in cache
Piece = tuple[tuple[int, ...], Array]  # where it starts in the whole, and its pixels, any channels last


def memory_order(strides: Sequence[int]) -> list[int]:
    """The axes from the slowest to the fastest."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def blocks(shape: Sequence[int], limit: int, *, whole_rows: bool = False) -> Iterator[tuple[slice, ...]]:
    """Indices that cover ``shape`` in C order, each of about ``limit`` pixels at most."""
    if math.prod(shape) <= limit or (whole_rows and len(shape) == 1):
        yield tuple(slice(0, n) for n in shape)
        return
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= limit)
    axis = min(axis, len(shape) - 1 - whole_rows)
    step = max(1, limit // math.prod(shape[axis + 1 :]))
    step -= step % 8 * (step > 8)  # whole words suit the engines
    rest = tuple(slice(0, n) for n in shape[axis + 1 :])
    for outer in itertools.product(*map(range, shape[:axis])):
        lead = tuple(slice(i, i + 1) for i in outer)
        for start in range(0, shape[axis], step):
            yield (*lead, slice(start, min(start + step, shape[axis])), *rest)


def pieces(array: Array, channels: bool = False) -> Iterator[Piece]:
    """Views that cover ``array``. With ``channels``, its last axis is no axis of space."""
    if array.size <= PIECE:
        yield (0,) * (array.ndim - channels), array
        return
    order = memory_order(array.strides[: array.ndim - channels])
    for block in blocks([array.shape[a] for a in order], PIECE, whole_rows=array.ndim - channels > 1):
        index: Any = tuple(block[order.index(axis)] for axis in range(len(order)))
        yield tuple(part.start for part in index), array[(*index, ...)]


def region(start: Sequence[int], piece: Array) -> tuple[slice, ...]:
    """Where a piece lies in the whole. ``start`` may leave out the channels."""
    return tuple(slice(first, first + length) for first, length in zip(start, piece.shape, strict=False))
