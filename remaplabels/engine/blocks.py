"""Walking an array in memory order, a bounded block at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from remaplabels.dtypes import Array

PIECE = 2**19  # the most pixels in a piece, so that it stays in the cache
STEP_MULTIPLE = 8  # blocks are cut at multiples of this where they can be, so that they hold whole machine words

# Where a part of a label starts in the whole, and its pixels, with any channels last.
Piece = tuple[tuple[int, ...], Array]


def memory_order(strides: Sequence[int]) -> list[int]:
    """The axes, from the one with the longest stride to the one with the shortest."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def blocks(shape: Sequence[int], limit: int, *, whole_rows: bool = False) -> Iterator[tuple[slice, ...]]:
    """Indices that cover ``shape`` in C order, each of at most ``limit`` pixels.

    With ``whole_rows``, the last axis is never cut, even if one row is over the limit.

    >>> [rows for rows, columns in blocks((5, 10), limit=30)]
    [slice(0, 3, None), slice(3, 5, None)]
    """
    is_one_whole_row = whole_rows and len(shape) == 1
    if math.prod(shape) <= limit or is_one_whole_row:
        yield tuple(slice(0, length) for length in shape)
        return

    # A block takes one index of each axis before the cut axis, a step along that one, and all of each axis after it.
    last_axis_to_cut = len(shape) - 1
    if whole_rows:
        last_axis_to_cut -= 1
    cut_axis = 0
    while cut_axis < last_axis_to_cut and math.prod(shape[cut_axis + 1 :]) > limit:
        cut_axis += 1
    outer_shape = shape[:cut_axis]
    cut_length = shape[cut_axis]
    inner_shape = shape[cut_axis + 1 :]

    step = max(1, limit // math.prod(inner_shape))
    if step > STEP_MULTIPLE:
        step -= step % STEP_MULTIPLE
    inner_slices = tuple(slice(0, length) for length in inner_shape)
    for outer_position in itertools.product(*map(range, outer_shape)):
        outer_slices = tuple(slice(index, index + 1) for index in outer_position)
        for start in range(0, cut_length, step):
            yield (*outer_slices, slice(start, min(start + step, cut_length)), *inner_slices)


def pieces(array: Array, channels: bool = False) -> Iterator[Piece]:
    """Views that cover ``array`` in memory order. With ``channels``, its last axis holds those, and is never cut."""
    space_ndim = array.ndim
    if channels:
        space_ndim -= 1
    if array.size <= PIECE:
        yield (0,) * space_ndim, array
        return
    axes_in_memory = memory_order(array.strides[:space_ndim])
    shape_in_memory = [array.shape[axis] for axis in axes_in_memory]
    for block in blocks(shape_in_memory, PIECE, whole_rows=space_ndim > 1):
        slices = tuple(block[axes_in_memory.index(axis)] for axis in range(space_ndim))
        start = tuple(span.start for span in slices)
        yield start, array[slices]


def region(start: Sequence[int], piece: Array) -> tuple[slice, ...]:
    """Where a piece lies in the whole. ``start`` may leave out the channels."""
    return tuple(slice(first, first + length) for first, length in zip(start, piece.shape, strict=False))
