"""What only the arrangement of a label's pixels shows, and a census cannot: padding, and layers."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from remaplabels.dtypes import Array
from remaplabels.engine.axes import Shape
from remaplabels.engine.blocks import Piece
from remaplabels.engine.census import Census
from remaplabels.explain.faults import spatial_dims
from remaplabels.inspection.record import Layers

MOST_TILE_PIXELS = 2**24  # a larger label is no tile, and is not read whole to look for padding
MOST_ONE_HOT_CLASSES = 256  # a longer axis is taken for space
MOST_REGIONS = 8  # so is a longer one than this, unless the label is one-hot along it


class Pixels(NamedTuple):
    """The ways to get at a label's pixels again."""

    space: Shape
    pieces: Callable[[], Iterable[Piece]]
    whole: Callable[[], Array]
    in_memory: bool  # if not, each of those calls reads the file again


def is_padded(census: Census, pixels: Pixels) -> bool:
    """Whether all but the highest value is one area with no dent, as a tile is after a pad, a rotation or a warp."""
    if len(census.values) == 1:
        return True
    most_boundaries = 2 * max(pixels.space)  # each row enters and leaves such an area at most once
    if len(census.values) == 2 and census.boundaries > most_boundaries:
        return False
    if math.prod(pixels.space) > MOST_TILE_PIXELS:
        return False

    label = pixels.whole()
    if label.ndim == 3:
        label = label[..., 0]
    highest = census.values[-1:].flat[0]  # in its first channel
    corners = label[0, 0], label[0, -1], label[-1, 0], label[-1, -1]
    if highest not in corners:  # padding would reach a corner
        return False

    inside = label != highest
    columns_reached = inside.any(axis=0)[np.newaxis]
    rows_reached = inside.any(axis=1)[np.newaxis]
    return all(map(_has_one_run_a_row, (inside, inside.T, columns_reached, rows_reached)))


def _has_one_run_a_row(inside: Array) -> bool:
    later_starts = np.count_nonzero(inside[:, 1:] > inside[:, :-1], axis=1)
    runs = later_starts + inside[:, 0]
    return bool(runs.max() <= 1)


def layers_of(census: Census, pixels: Pixels) -> Layers | None:
    """The first or last axis of a label of 0 and 1, if that seems to hold classes and not space."""
    space = pixels.space
    last_axis = len(space) - 1
    ones = int(census.counts[1])
    for axis in 0, last_axis:
        length = space[axis]
        count_fits = ones * length == math.prod(space)  # which spares most labels the reading
        if 1 < length <= MOST_ONE_HOT_CLASSES and count_fits and (pixels.whole().sum(axis) == 1).all():
            return Layers("one_hot", axis, length)

    if len(space) == spatial_dims(space) == 4:  # a volume has only three axes
        shorter_end = 0
        if space[last_axis] < space[0]:
            shorter_end = last_axis
        if space[shorter_end] <= MOST_REGIONS:
            return Layers("regions", shorter_end, space[shorter_end])
    return None
