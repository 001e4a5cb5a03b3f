"""Deciding which axis holds channels. Only a shape and what its host said decide it, never the values.

``channels`` is where the host keeps them, or None for a bare array.
"""

from __future__ import annotations

from typing import Literal

from remaplabels.errors import LabelShapeError

Shape = tuple[int, ...]
Channels = Literal["first", "last"] | None

COLOR_COUNTS = (3, 4)  # RGB and RGBA
MOST_PICTURE_CHANNELS = 4
MOST_IMAGE_CHANNELS = 16  # of a multispectral picture or a stack of scans; a longer axis is one of space


def axis_in(axis: int, ndim: int) -> int:
    """An axis that the user gave, counted from the front."""
    if not -ndim <= axis < ndim:
        raise LabelShapeError(f"axis {axis} is out of range for {ndim} axes")
    return axis % ndim


def host_axis(shape: Shape, channels: Channels) -> int | None:
    """Where the host keeps channels, if it said."""
    if channels is None or not shape:
        return None
    if channels == "first":
        return 0
    return len(shape) - 1


def stays_in_host(axis: int, channels: Channels) -> bool:
    """Whether channels that are read as one leave an axis of length 1. A channel-first host needs its first axis."""
    return channels == "first" and axis == 0


def color_axis(shape: Shape, channels: Channels, given: int | None = None) -> int | None:
    """The axis of a label that must be in colour: first or last or, in a batch, second."""
    if given is not None:
        return axis_in(given, len(shape))
    usual = host_axis(shape, channels)
    if usual is not None and shape[usual] in COLOR_COUNTS:
        return usual
    places = {0, len(shape) - 1}
    if len(shape) > 3:
        places.add(1)
    found = [axis for axis, length in enumerate(shape) if axis in places and length in COLOR_COUNTS]
    if len(found) > 1:
        raise _ambiguous(shape, found, "channel_axis")
    return found[0] if found else None


def is_in_color(shape: Shape, channels: Channels, given: int | None = None) -> bool:
    """For a label that may hold either indices or colours."""
    if given is not None:
        return True
    if len(shape) < 3:
        return False
    if channels == "first":
        return shape[0] in COLOR_COUNTS
    return shape[-1] in COLOR_COUNTS


def grey_axis(shape: Shape, channels: Channels, given: int | None = None) -> int | None:
    """The axis of a label that may have been stored with one channel, or with equal ones."""
    if given is not None:
        return axis_in(given, len(shape))
    if len(shape) < 3:
        return None
    usual = host_axis(shape, channels)
    if usual is not None and shape[usual] in (1, *COLOR_COUNTS):
        return usual
    if channels == "last":
        return None
    last = len(shape) - 1
    found = [axis for axis in (0, 1, last) if shape[axis] == 1]
    if shape[last] in COLOR_COUNTS:
        found.append(last)
    remainders = {shape[:axis] + shape[axis + 1 :] for axis in found}
    if len(remainders) > 1:
        raise _ambiguous(shape, found, "axis")
    return found[0] if found else None


def new_color_axis(channels: Channels, given: int | None) -> int:
    """Where painted colours go: last, but for a channel-first host."""
    if given is not None:
        return given
    return 0 if channels == "first" else -1


def replaces_host_axis(shape: Shape, channels: Channels, new_axis: int) -> bool:
    """Whether new channels take the place of a channel-first host's single one."""
    return stays_in_host(new_axis, channels) and shape[:1] == (1,)


def looks_like_color_picture(shape: Shape) -> bool:
    """For an array that nothing else describes: rows and columns, both too long to be channels, and then colours."""
    return len(shape) == 3 and shape[2] in COLOR_COUNTS and min(shape[:2]) > MOST_PICTURE_CHANNELS


def may_be_picture_with_channels(shape: Shape) -> bool:
    """For an array that is to be written in a format for pictures."""
    return len(shape) == 3 and shape[2] <= MOST_PICTURE_CHANNELS


def adds_channels(shape: Shape, grid: Shape) -> bool:
    """Whether an array is a known grid with a picture's channels after it."""
    return shape[:-1] == grid and shape[-1] <= MOST_PICTURE_CHANNELS


def may_be_colors_first(shape: Shape) -> bool:
    return len(shape) == 3 and shape[0] == 3


def likely_channel_count(shape: Shape, *, is_label: bool) -> int | None:
    """For a field of a sample from an unknown host: the first axis of a volume, or the shorter end of a picture."""
    if len(shape) > 3:
        return shape[0]
    if len(shape) < 3:
        return None
    shorter_end = min(shape[0], shape[-1])
    most = MOST_PICTURE_CHANNELS if is_label else MOST_IMAGE_CHANNELS
    return shorter_end if shorter_end <= most else None


def _ambiguous(shape: Shape, axes: list[int], argument: str) -> LabelShapeError:
    options = " or ".join(f"{argument}={axis}" for axis in axes)
    return LabelShapeError(f"more than one axis of shape {shape} could be the channels\nSay which: {options}.")
