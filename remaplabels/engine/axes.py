"""Deciding which axis holds channels. Only a shape and what its host said decide it, never the values.

In every function here, ``given`` is the axis that the user named, if any. ``channels`` is what the host said, or None
for a bare array:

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
    """Whether the first axis counts samples. A label of two axes is a single picture, whatever the host said."""
    return channels == "batch" and len(shape) > 2


def host_axis(shape: Shape, channels: Channels) -> int | None:
    """Where the host keeps channels, if it said."""
    if not shape:
        return None
    if channels in ("first", "bands"):
        return 0
    if channels == "last":
        return len(shape) - 1
    if channels == "batch" and len(shape) > 3:  # a batch of three axes is of pictures without channels
        return 1
    return None


def leading_axis(shape: Shape, channels: Channels, given: int | None) -> int:
    """Where a channel for each class or region lies, or is to go: first, but second in a batch."""
    if given is not None:
        return given
    if is_batch(shape, channels):
        return 1
    return 0


def stays_in_host(axis: int, channels: Channels) -> bool:
    """Whether channels that are read as one leave an axis of length 1. A channel-first host needs its first axis."""
    return channels == "first" and axis == 0


def color_axis(shape: Shape, channels: Channels, given: int | None = None) -> int | None:
    """The channel axis of a label that must be in colour, or None if no axis can hold colours.

    It is the first or the last or, in a batch, the second. If more than one could be, that is an error.
    """
    if given is not None:
        return axis_in(given, len(shape))
    usual_axis = host_axis(shape, channels)
    if usual_axis is not None and shape[usual_axis] in COLOR_COUNTS:
        return usual_axis

    possible_axes = {0, len(shape) - 1}
    if len(shape) > 3:
        possible_axes.add(1)
    if is_batch(shape, channels):
        possible_axes.remove(0)
    candidates = [axis for axis, length in enumerate(shape) if axis in possible_axes and length in COLOR_COUNTS]
    if not candidates:
        return None
    if len(candidates) > 1:
        raise _ambiguity_error(shape, candidates, "channel_axis")
    return candidates[0]


def grey_axis(
    shape: Shape, channels: Channels, given: int | None = None, *, single: bool = True, argument: str = "channel_axis"
) -> int | None:
    """The channel axis of a grey label that may have been stored with equal channels, or None if it has none.

    With ``single``, an axis of length 1 counts as a channel axis too. If more than one axis could be it, the error
    tells the user to choose with the keyword ``argument``.
    """
    if given is not None:
        return axis_in(given, len(shape))
    if len(shape) < 3 or channels == "none":
        return None

    usual_axis = host_axis(shape, channels)
    if usual_axis is not None:
        if shape[usual_axis] in COLOR_COUNTS:
            return usual_axis
        if shape[usual_axis] == 1 and single:
            return usual_axis
        if shape[usual_axis] == 1 or channels == "last":
            return None

    candidates = _possible_color_axes(shape)
    if single:
        candidates += [axis for axis in (0, 1, len(shape) - 1) if shape[axis] == 1]
    if is_batch(shape, channels):
        candidates = [axis for axis in candidates if axis != 0]
    if not candidates:
        return None

    # The choice does not matter among axes of length 1 that leave the same shape, as in (1, 1, 64, 64).
    remaining_shapes = {shape[:axis] + shape[axis + 1 :] for axis in candidates}
    color_candidates = [axis for axis in candidates if shape[axis] > 1]
    if len(remaining_shapes) > 1 or len(color_candidates) > 1:
        raise _ambiguity_error(shape, sorted(candidates), argument)
    return candidates[0]


def _possible_color_axes(shape: Shape) -> list[int]:
    """The axes that may hold colours, in a label of three or more axes that need not have any.

    RGBA is looked for only on the last axis. An earlier axis of length 4 is more likely to be a batch.
    """
    last_axis = len(shape) - 1
    candidates = []
    if shape[last_axis] in COLOR_COUNTS:
        candidates.append(last_axis)
    if len(shape) == 3:
        if shape[0] == RGB:
            return [0, *candidates]
        return candidates
    if shape[1] == RGB:
        return [1, *candidates]
    is_batch_with_channels = bool(candidates) or 1 in (shape[1], shape[last_axis])
    if shape[0] == RGB and not is_batch_with_channels:
        return [0]
    return candidates


def new_color_axis(shape: Shape, channels: Channels, given: int | None) -> int:
    """Where painted colours go. That is last, except for a channel-first host or a batch."""
    if given is not None or channels == "first" or is_batch(shape, channels):
        return leading_axis(shape, channels, given)
    return -1


def replaces_host_axis(shape: Shape, channels: Channels, new_axis: int) -> bool:
    """Whether new channels take the place of the single channel of a channel-first host or a batch."""
    if channels not in ("first", "batch"):
        return False
    return new_axis == host_axis(shape, channels) and shape[new_axis] == 1


def looks_like_color_picture(shape: Shape) -> bool:
    """Whether an array that nothing else describes has rows and columns, too long to be channels, and then colours."""
    return len(shape) == 3 and shape[2] in COLOR_COUNTS and min(shape[:2]) > MOST_PICTURE_CHANNELS


def may_be_picture_with_channels(shape: Shape) -> bool:
    """Whether the last axis could be the channels, if the array is written in a format for pictures."""
    return len(shape) == 3 and shape[2] <= MOST_PICTURE_CHANNELS


def adds_channels(shape: Shape, grid: Shape) -> bool:
    """Whether an array is a known grid with a picture's channels after it."""
    return shape[:-1] == grid and shape[-1] <= MOST_PICTURE_CHANNELS


def may_be_colors_first(shape: Shape) -> bool:
    """Whether an array could be an RGB picture with its channels first."""
    return len(shape) == 3 and shape[0] == RGB


def likely_channel_count(shape: Shape, *, is_label: bool) -> int | None:
    """How many channels a field of a sample from an unknown host seems to have, or None if it seems to have none.

    In a volume they are the first axis. In a picture they are the first or the last, whichever is shorter.
    """
    if len(shape) > 3:
        return shape[0]
    if len(shape) < 3:
        return None
    most_channels = MOST_IMAGE_CHANNELS
    if is_label:
        most_channels = MOST_PICTURE_CHANNELS
    shorter_end = min(shape[0], shape[-1])
    if shorter_end > most_channels:
        return None
    return shorter_end


def _ambiguity_error(shape: Shape, axes: list[int], argument: str) -> LabelShapeError:
    options = " or ".join(f"{argument}={axis}" for axis in axes)
    return LabelShapeError(f"more than one axis of shape {shape} could be the channels\nSay which: {options}.")
