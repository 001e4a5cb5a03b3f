"""Deciding which axis holds channels. Only a shape and what its host said decide it, never the values.

``channels`` is what the host said, or None for a bare array:

- ``"first"``: they are first, and that axis must stay, as in MONAI.
- ``"bands"``: they are first, and the axis may go, as in a raster.
- ``"last"``: they are last, if there are any.
- ``"batch"``: the first of three or more axes is the batch, and they belong after it.
- ``"none"``: there are none.
"""

from __future__ import annotations

from typing import Literal

from remaplabels.errors import LabelShapeError

Shape = tuple[int, ...]
Channels = Literal["first", "bands", "last", "batch", "none"] | None

RGB = 3
COLOR_COUNTS = (3, 4)  # RGB and RGBA
MOST_PICTURE_CHANNELS = 4
MOST_IMAGE_CHANNELS = 16  # of a multispectral picture or a stack of scans; a longer axis is one of space


def axis_in(axis: int, ndim: int) -> int:
    """An axis that the user gave, counted from the front."""
    if not -ndim <= axis < ndim:
        raise LabelShapeError(f"axis {axis} is out of range for {ndim} axes")
    return axis % ndim


def is_batch(shape: Shape, channels: Channels) -> bool:
    return channels == "batch" and len(shape) > 2


def host_axis(shape: Shape, channels: Channels) -> int | None:
    """Where the host keeps channels, if it said."""
    if shape and channels in ("first", "bands"):
        return 0
    if shape and channels == "last":
        return len(shape) - 1
    if channels == "batch" and len(shape) > 3:
        return 1
    return None


def leading_axis(shape: Shape, channels: Channels, given: int | None) -> int:
    """Where a channel for each class or region lies, or is to go: first, but second in a batch."""
    if given is not None:
        return given
    return 1 if is_batch(shape, channels) else 0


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
    if is_batch(shape, channels):
        places.remove(0)
    found = [axis for axis, length in enumerate(shape) if axis in places and length in COLOR_COUNTS]
    if len(found) > 1:
        raise _ambiguous(shape, found, "channel_axis")
    return found[0] if found else None


def grey_axis(
    shape: Shape, channels: Channels, given: int | None = None, *, single: bool = True, argument: str = "channel_axis"
) -> int | None:
    """The axis of a label that may have been stored with equal channels or, if ``single``, with one.

    ``argument`` is the one with which the user can give it.
    """
    if given is not None:
        return axis_in(given, len(shape))
    if len(shape) < 3 or channels == "none":
        return None
    usual = host_axis(shape, channels)
    if usual is not None and shape[usual] == 1:
        return usual if single else None
    if usual is not None and shape[usual] in COLOR_COUNTS:
        return usual
    if channels == "last":
        return None
    found = _color_axes(shape)
    if single:
        found += [axis for axis in (0, 1, len(shape) - 1) if shape[axis] == 1]
    if is_batch(shape, channels):
        found = [axis for axis in found if axis != 0]
    remainders = {shape[:axis] + shape[axis + 1 :] for axis in found}
    if len(remainders) > 1 or sum(shape[axis] > 1 for axis in found) > 1:
        raise _ambiguous(shape, sorted(found), argument)
    return found[0] if found else None


def _color_axes(shape: Shape) -> list[int]:
    """Those that may hold colours, in a label that need not have any. Four in front are taken for a batch."""
    last = len(shape) - 1
    found = [last] if shape[last] in COLOR_COUNTS else []
    if len(shape) == 3:
        return [0, *found] if shape[0] == RGB else found
    if shape[1] == RGB:
        return [1, *found]
    is_a_batch_with_channels = bool(found) or 1 in (shape[1], shape[last])
    if shape[0] == RGB and not is_a_batch_with_channels:
        return [0]
    return found


def new_color_axis(shape: Shape, channels: Channels, given: int | None) -> int:
    """Where painted colours go: last, but for a channel-first host or a batch."""
    if given is not None or channels == "first" or is_batch(shape, channels):
        return leading_axis(shape, channels, given)
    return -1


def replaces_host_axis(shape: Shape, channels: Channels, new_axis: int) -> bool:
    """Whether new channels take the place of the single one of a channel-first host or a batch."""
    return channels in ("first", "batch") and new_axis == host_axis(shape, channels) and shape[new_axis] == 1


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
